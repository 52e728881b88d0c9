import json
import os
import shutil
import subprocess
import sys

import pytest
from PIL import Image
from toys import pictures

from eigentilt import vision
from eigentilt.io.images import load_images


def records(result):
    return [json.loads(line) for line in result.out.splitlines()]


def test_attacked_photographs_fool_the_model_as_saved_and_are_flagged(
    eigentilt, resnet50, photographs, tmp_path
):
    assert eigentilt("attack", *photographs, "--method", "pgd", "--out", tmp_path).status == 0
    entries = json.loads((tmp_path / "manifest.json").read_text())["images"]
    for entry, source in zip(entries, photographs, strict=True):
        before, after = load_images([source, tmp_path / entry["file"]], resnet50)
        assert resnet50(before[None]).argmax() == entry["original_label"]
        assert resnet50(after[None]).argmax() == entry["label"] != entry["original_label"]
        assert ((after - before) * 255).round().abs().max() == 4

    result = eigentilt("scan", *photographs, tmp_path, "--json", "--fail-on-flag")
    assert [record["verdict"] for record in records(result)] == ["passed"] * 3 + ["flagged"] * 3
    assert result.status == 1
    assert "shipped for resnet50.tv_in1k" in result.err
    assert "manifest.json" in result.err


@pytest.mark.usefixtures("toy_model")
def test_calibrate_then_scan_with_a_broken_file(eigentilt, clean, tmp_path):
    shutil.copy(clean / "0.png", clean / "copy.png")
    made = eigentilt("calibrate", clean, "--out", tmp_path / "d.json")
    assert made.status == 0
    for fact in ("from 30 clean images", "Dropped 1 duplicate", "between 0.13% and 17%", "training images"):
        assert fact in made.words

    (clean / "broken.png").write_text("no picture")
    result = eigentilt("scan", clean, "--detector", tmp_path / "d.json", "--json")
    assert result.status == 2
    assert [record["file"] for record in records(result) if "error" in record] == [str(clean / "broken.png")]
    assert sum(record["verdict"] in ("passed", "flagged") for record in records(result)) == 31
    assert (
        f"Calibration: {tmp_path / 'd.json'}"
        in eigentilt("scan", clean, "--detector", tmp_path / "d.json").out
    )


@pytest.mark.usefixtures("toy_model")
def test_blank_images_get_verdicts_and_names_stay_text(eigentilt, clean, tmp_path):
    eigentilt("calibrate", clean, "--out", tmp_path / "d.json")
    (blank := tmp_path / "blank").mkdir()
    names = {"\x1b[2J.png": "black", "a\npassed.png": "white", os.fsdecode(b"caf\xe9.png"): "grey"}
    for name, colour in names.items():
        Image.new("RGB", (40, 30), colour).save(blank / name)
    scan = ["scan", blank, "--detector", tmp_path / "d.json"]
    verdicts = records(eigentilt(*scan, "--json"))
    assert [record["file"] for record in verdicts] == [str(blank / name) for name in names]
    assert all(0 < record["p_value"] <= 1 and abs(record["score"]) < 1e9 for record in verdicts)
    for command in (scan, ["kp", blank], ["attack", blank, "--out", tmp_path / "out"]):
        result = eigentilt(*command)
        assert result.status == 0
        assert all(name in result.out for name in (r"\x1b[2J.png", r"a\npassed.png", r"caf\udce9.png"))


def test_kp_gives_the_python_result(eigentilt, toy_model, clean):
    (record,) = records(eigentilt("kp", clean / "3.png", "--json"))
    (point,) = vision.kp_points(toy_model, pictures(30)[3:4])
    assert [record[key] for key in ("label", "k", "p", "p_original")] == [
        point.label,
        point.k,
        point.p,
        point.p_original,
    ]


def test_the_kp_report_shows_each_image_and_keeps_names_as_text(eigentilt, toy_model, clean, tmp_path):
    toy_model.class_names = [f"<b>${number}^" for number in range(5)]
    source = (clean / "3.png").rename(clean / "<script>.png")
    (record,) = records(eigentilt("kp", source, "--report", tmp_path / "kp.html", "--json"))
    assert record == pytest.approx(records(eigentilt("kp", source, "--json"))[0], abs=1e-5)
    page = (tmp_path / "kp.html").read_text()
    assert f"Rank {record['k']} = k" in page
    assert "&lt;script&gt;.png" in page
    assert "<script>" not in page
    assert "<b>$" not in page


@pytest.mark.parametrize(
    "options", ["deepfool", "cw --confidence 2", "jsma --theta 1/5", "fgsm --budget 8/255", "pgd --norm l2"]
)
def test_each_method_writes_files_that_the_manifest_describes(eigentilt, toy_model, clean, tmp_path, options):
    assert eigentilt("attack", clean, "--out", tmp_path / "out", "--method", *options.split()).status == 0
    manifest = json.loads((tmp_path / "out" / "manifest.json").read_text())
    assert manifest["attack"]["method"] == options.split()[0]
    for entry in manifest["images"]:
        before, after = load_images([entry["source"], tmp_path / "out" / entry["file"]], toy_model)
        probabilities, change = toy_model.module(after[None]).detach().softmax(dim=1)[0], after - before
        assert probabilities.argmax() == entry["label"] != entry["original_label"]
        measured = [probabilities.max(), change.any(dim=0).sum(), change.norm(), change.abs().max()]
        assert [entry[key] for key in ("confidence", "l0", "l2", "linf")] == pytest.approx(
            list(map(float, measured)), abs=1e-4
        )


@pytest.mark.usefixtures("toy_model")
def test_the_papers_detector_is_trained_and_used_like_any_other(eigentilt, clean, tmp_path):
    eigentilt("attack", clean, "--out", tmp_path / "attacked", "--method", "deepfool")
    training = ["--method", "kp", "--attacked", tmp_path / "attacked"]
    assert eigentilt("calibrate", clean, "--out", tmp_path / "d.json", *training).status == 0
    assert json.loads((tmp_path / "d.json").read_text())["calibration"]["scorer"]["kind"] == "kp"
    scan = ["--detector", tmp_path / "d.json", "--json", "--false-alarm-rate", "0.2"]
    flags = [
        sum(record["flagged"] for record in records(eigentilt("scan", folder, *scan)))
        for folder in (clean, tmp_path / "attacked")
    ]
    assert flags[0] < 10 < flags[1]


@pytest.mark.usefixtures("toy_model")
def test_attack_overwrites_nothing_and_writes_no_failure(eigentilt, clean, tmp_path):
    other = shutil.copytree(clean, tmp_path / "other")
    Image.open(clean / "0.png").save(clean / "0.bmp")
    entries = records(
        eigentilt("attack", clean, other, "--out", tmp_path / "out", "--budget", "1/255", "--json")
    )
    fooled = [entry["file"] for entry in entries if entry["success"]]
    assert 0 < len(fooled) < len(entries) == 61
    assert sorted(fooled) == sorted(path.name for path in (tmp_path / "out").glob("*.png"))
    assert "nothing is overwritten" in eigentilt("attack", clean, "--out", clean).err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("scan", "No images"),
        ("scan nowhere", "no such file"),
        ("scan empty", "has no images"),
        ("scan clean --model test_resnet", "No calibration ships"),
        ("scan clean --detector clean/0.png", "not a detector file"),
        ("calibrate clean --out d.json --false-alarm-rate 0.01", "at least 148"),
        ("calibrate clean --out d.json --false-alarm-rate 5", "between 0 and 1"),
        ("calibrate clean --out clean/0.png", "not a detector file"),
        ("calibrate clean --out clean/0.png/d.json", "not a writable folder"),
        ("attack clean --out out --budget lots", "4/255"),
        ("attack clean --out out --budget 4", "4/255"),
        ("attack clean --out out --target 99", "0 to 4"),
        ("attack clean --out out --method magic", "pgd"),
        ("attack clean --out out --method deepfool --target 1", "deepfool takes no target"),
        ("attack clean --out out --method cw --budget 1", "cw takes no budget"),
        ("calibrate clean --out d.json --attacked other", "uses no attacked images"),
        ("kp clean --report clean/0.png", "must end in .html"),
        ("evaluate clean --out out --suite magic", "cw-10, deepfool"),
        ("evaluate clean --detector mine.json --out clean", "other than an evaluation"),
        ("evaluate clean --detector mine.json --attacked clean --out out", "clean ones are needed"),
    ],
)
def test_unusable_input_gets_one_line_and_status_2(
    eigentilt, toy_model, clean, monkeypatch, command, message
):
    monkeypatch.chdir(clean.parent)
    shutil.copytree(clean, "other")
    vision.calibrate_files(toy_model, clean, "mine.json")
    (clean.parent / "empty").mkdir()
    result = eigentilt(*command.split())
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err


def run_apart(arguments, **environment):
    command = [sys.executable, "-m", "eigentilt", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)


@pytest.mark.parametrize("absent", ["torch", "timm", "PIL", "pydantic"])
def test_without_the_extra_an_image_command_says_so_and_an_audit_runs(photographs, tmp_path, absent):
    (tmp_path / f"{absent}.py").write_text(f"raise ModuleNotFoundError('No module named {absent}')")
    result = run_apart(["scan", photographs[0]], PYTHONPATH=str(tmp_path))
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "vision extra" in result.stderr
    (tmp_path / "t.csv").write_text("1,5\n4,2\n2,9\n")
    assert run_apart(["audit", tmp_path / "t.csv"], PYTHONPATH=str(tmp_path)).returncode == 0


def test_weights_that_cannot_be_downloaded(photographs, tmp_path):
    result = run_apart(["scan", photographs[0]], HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path))
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "could not be downloaded" in result.stderr
