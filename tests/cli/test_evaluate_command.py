import csv
import json
import re
import shutil

import pytest
from toys import pictures

from eigentilt import vision
from eigentilt.io.detectors import save_detector
from eigentilt.io.images import load_images


@pytest.fixture
def evaluate(eigentilt, toy_model, clean, monkeypatch):
    """`a.json` has seen five of the clean pictures, and `b.json` none."""
    monkeypatch.chdir(clean.parent)
    save_detector(vision.calibrate(toy_model, [pictures(30)[:5], pictures(40, seed=1)]), "a.json")
    save_detector(vision.calibrate(toy_model, pictures(40, seed=2), description="<i>b"), "b.json")
    return lambda options: eigentilt("evaluate", *options.split())


def scores_in(folder):
    with (folder / "scores.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_suite_takes_any_method_with_its_defaults(evaluate, tmp_path):
    found = json.loads(
        evaluate("clean --detector b.json --suite fgsm,jsma --adaptive 0 --out out --json").out
    )
    assert found["attacks"]["fgsm"]["attack"]["settings"] == {"budget": 4 / 255, "target": None}
    page = (tmp_path / "out" / "report.html").read_text()
    assert "fgsm, budget 4/255" in page
    assert "jsma, budget 0.1," in page


def test_it_writes_every_score_with_its_settings_and_one_page(evaluate, eigentilt, toy_model, tmp_path):
    result = evaluate("clean --detector a.json --out out")
    assert result.status == 0
    assert 'Left out 5 images: "a.json" was calibrated on' in result.words
    rows = scores_in(tmp_path / "out")
    assert len(rows) == 25 * 11 + 24
    adaptive = [row for row in rows if row["kind"] == "adaptive-known"]
    through = sum(row["success"] == "True" and row["flagged a.json"] == "False" for row in adaptive)
    assert f"who knows everything: {through / 24:.0%} of 24 images fool the model and pass" in result.words
    assert {row["method"] for row in adaptive} == {"adaptive"}
    row = next(row for row in rows if row["kind"] == "cw-10")
    assert (row["method"], json.loads(row["settings"])["confidence"]) == ("cw", 10)
    scanned = json.loads(eigentilt("scan", f"out/{row['file']}", "--detector", "a.json", "--json").out)
    assert (float(row["score a.json"]), row["flagged a.json"]) == (scanned["score"], str(scanned["flagged"]))
    assert toy_model(load_images(row["source"], toy_model)).argmax() == int(row["original_label"])

    sources = re.findall(r'(?:src|href)="(.{5})', (tmp_path / "out" / "report.html").read_text())
    assert sorted(sources) == ["#left"] + ["data:"] * 8


def test_true_labels_as_names_in_a_file_or_as_folders(evaluate, toy_model, clean, tmp_path):
    toy_model.class_names = ["ant", "Bee", "sea lion", "dog", "émeu"]
    predicted = toy_model.module(pictures(30)).argmax(dim=1).tolist()
    true = [(label + (number < 4)) % 5 for number, label in enumerate(predicted)]
    rows = ["file,label"]
    for number, label in enumerate(true):
        name = toy_model.class_names[label]
        rows.append(f"{number}.png,{name.upper()}")
        (folder := tmp_path / "sorted" / name.replace(" ", "_")).mkdir(parents=True, exist_ok=True)
        shutil.copy(clean / f"{number}.png", folder)
    (tmp_path / "labels.csv").write_text("\n".join(rows), "utf-8")
    for options in ("clean --labels labels.csv", "sorted --labels sorted"):
        result = evaluate(f"{options} --detector b.json --suite none --out out --json")
        assert json.loads(result.out)["n_misclassified"] == 4
    assert "names the columns" in evaluate("clean --labels clean/0.png --detector b.json --out out").err


def test_another_detectors_results_do_not_replace_the_first(evaluate, tmp_path):
    first = json.loads(evaluate("clean --detector a.json --out clean/out --suite fgsm-4 --json").out)
    assert json.loads(evaluate("clean --detector a.json --out clean/out --suite fgsm-4 --json").out) == first
    assert "earlier" in evaluate("clean --detector a.json --detector b.json --out clean/out --suite jsma").err
    out = tmp_path / "clean" / "out"
    assert [json.loads(path.read_text()) for path in out.glob("earlier/*/results.json")] == [first]
    assert list(json.loads((out / "results.json").read_text())["detectors"])[:2] == ["a.json", "b.json"]


def test_folders_from_elsewhere_broken_files_and_awkward_names(evaluate, eigentilt, clean, tmp_path):
    eigentilt("attack", "clean", "--method", "deepfool", "--out", "=1+<u>")
    (clean / "broken.png").write_text("no picture")
    result = evaluate("clean --detector b.json --attacked =1+<u> --suite none --out out")
    assert result.status == 2
    assert "Left out clean/broken.png" in result.err
    theirs = [row for row in scores_in(tmp_path / "out") if row["kind"] == "'=1+<u>"]
    assert len(theirs) == 30
    assert all(row["file"] == row["source"].replace("clean", "'=1+<u>") for row in theirs)
    page = (tmp_path / "out" / "report.html").read_text()
    assert "=1+&lt;u&gt;" in page
    assert not re.search("<u>|<i>b", page)


def test_attacked_images_below_the_clean_folder_are_not_taken_for_clean(evaluate, eigentilt, clean):
    eigentilt("attack", "clean", "--budget", "40/255", "--out", "ours")
    shutil.copytree("ours", "clean/theirs", ignore=shutil.ignore_patterns("*.json"))
    shutil.move("ours", clean)
    for out in ("clean/first", "clean/second"):
        result = evaluate(
            f"clean --detector b.json --attacked clean/theirs --suite pgd-16 --out {out} --json"
        )
        figures = json.loads(result.out)
        assert (figures["n_photographs"], figures["attacks"]["theirs"]["n_on_trust"]) == (30, 0)
