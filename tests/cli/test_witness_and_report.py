import json
import re
import shutil
import sys

import pytest
from toys import pictures

from eigentilt.io.images import write_png

MODEL, WITNESS = "--model own_models:described", "--witness own_models:witness"


@pytest.fixture
def command(eigentilt, clean, monkeypatch):
    """With d.json calibrated, and eight other pictures in new/."""
    monkeypatch.chdir(clean.parent)
    monkeypatch.setattr(sys, "path", [*sys.path])
    for number, image in enumerate(pictures(8, seed=1)):
        write_png(clean.parent / "new" / f"{number}.png", image)
    made = eigentilt(*f"calibrate clean --out d.json {MODEL} {WITNESS}".split())
    assert "Witness: witness() (24 × 24 pixels, mean 0, std 1)." in made.words
    return lambda line: eigentilt(*line.split())


def records(result):
    return [json.loads(line) for line in result.out.splitlines()]


def test_a_witness_that_is_code_must_be_named_again(command):
    assert "Give --witness" in command(f"scan new --detector d.json {MODEL}").err
    assert (
        "has other weights" in command(f"scan new --detector d.json {MODEL} --witness own_models:linear").err
    )
    assert command(f"scan new --detector d.json {MODEL} {WITNESS}").status == 0


def test_witness_options_that_would_do_nothing_are_refused(command):
    assert "--witness mobilenet" in command(f"calibrate clean --out alone.json {MODEL}").words
    for line, message in {
        f"scan new --detector alone.json {MODEL} {WITNESS}": "calibrated without a witness",
        f"evaluate new --out e --detector alone.json --detector ./alone.json {MODEL} {WITNESS}": "without a",
        f"calibrate clean --out e.json {MODEL} --witness-size 24": "Name the network",
        f"calibrate clean --out e.json {MODEL} {WITNESS} --method kp": "uses no witness",
        f"attack new --out a {MODEL} {WITNESS}": "Only --method adaptive",
    }.items():
        result = command(line)
        assert (result.status, message in result.err) == (2, True), result.err


@pytest.mark.parametrize("stand_in", ["", "--stand-in own_models:linear"])
def test_the_adaptive_attack_reports_the_p_value_that_scan_gives(command, stand_in):
    screen = f"--detector d.json {MODEL} {WITNESS} --json"
    entries = records(command(f"attack new --method adaptive --budget 24/255 --out a {screen} {stand_in}"))
    verdicts = records(command(f"scan a {screen}"))
    assert len(verdicts) == 8
    assert [(each["label"], each["p_value"]) for each in verdicts] == [
        (each["label"], each["p_value"]) for each in entries
    ]


def test_evaluate_compares_detectors_with_and_without_a_witness(command):
    command(f"calibrate clean --out alone.json {MODEL}")
    options = "--detector d.json --detector alone.json --suite none --adaptive 3 --out e --json"
    found = json.loads(command(f"evaluate new {MODEL} {WITNESS} {options}").out)["adaptive"]
    assert [(each["detector"], each["setting"], each["through"]["count"]) for each in found] == [
        ("d.json", "private", 3),
        ("d.json", "known", 3),
        ("alone.json", "known", 3),
    ]


def test_the_report_has_flagged_images_first_and_names_stay_text(command, tmp_path):
    command(f"attack new --method deepfool --out z {MODEL}")
    shutil.move("z/0.png", "z/<b>.png")
    (tmp_path / "z" / "<i>.png").write_text("no picture")
    result = command(
        f"scan new z --detector d.json {MODEL} {WITNESS} --false-alarm-rate 0.3 --report r.html --json"
    )
    verdicts = sorted((each for each in records(result) if "score" in each), key=lambda each: -each["score"])
    flagged, page = [each for each in verdicts if each["flagged"]], (tmp_path / "r.html").read_text()
    assert 0 < len(flagged) < len(verdicts)

    names = [each["file"].replace("<b>", "&lt;b&gt;") for each in verdicts]
    assert re.findall("<h3>(.*)</h3>", page) == names
    assert re.findall(r"p = ([\d.]+)", page) == [f"{each['p_value']:.3f}" for each in verdicts]
    assert re.findall(r"point to: <b>(\w)", page) == [each["suggested_label_name"] for each in flagged]
    assert (page.count("Witness: "), page.count("Model: ")) == (len(names), 3 * len(names))
    assert "z/&lt;i&gt;.png: it is not an image" in page
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:", "#erro"}
