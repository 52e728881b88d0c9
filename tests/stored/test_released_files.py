"""Files that release 0.1.0 wrote, in detector format 3, manifest format 1 and evaluation format 1."""

import hashlib
import json
import pkgutil
import shutil
import sqlite3
from contextlib import closing
from importlib import import_module
from pathlib import Path

import pytest
import torch
from PIL import Image
from torchvision import transforms
from toys import linear_network

from eigentilt import vision
from eigentilt.io import evaluations
from eigentilt.io.detectors import load_detector, save_detector
from eigentilt.io.images import load_images

RELEASED = Path(__file__).parent / "released-0.1.0"
VERDICTS = json.loads((RELEASED / "verdicts.json").read_text())
LINEAR = ["--model", "own_models:linear"]


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "released"))


def assert_as_released(result, expected, tolerance):
    for line, then in zip(result.out.splitlines(), expected, strict=True):
        now = json.loads(line)
        assert (Path(now["file"]).name, now["label"], now["verdict"]) == (
            then["file"],
            then["label"],
            then["verdict"],
        )
        assert now["score"] == pytest.approx(then["score"], abs=tolerance)


def test_a_detector_gives_the_verdicts_that_it_gave_also_once_saved_again(eigentilt):
    model = vision.Classifier(linear_network(), preprocessing=vision.Preprocessing((24, 24)))
    with pytest.warns(UserWarning, match="detector.model"):
        save_detector(load_detector("linear.json", model), "again.json")
    for file in ("linear.json", "again.json"):
        result = eigentilt("scan", "uploads", "awkward", "--detector", file, *LINEAR, "--json")
        assert_as_released(result, VERDICTS["linear"], 0.02)  # eigenvectors differ between builds
        assert "calibrate again" not in result.err


@pytest.mark.filterwarnings("ignore:This detector resizes")
def test_a_detector_keeps_its_very_pixels():
    model = vision.Classifier(linear_network(), preprocessing=vision.Preprocessing((24, 24)))
    picture = Image.open("uploads/1.png")  # 37 × 29, which resizes to 30 × 24
    then = transforms.ToTensor()(picture.resize((24, 24), Image.Resampling.BILINEAR, (3.7, 0, 33.3, 29)))
    assert load_images("uploads/1.png", load_detector("linear.json", model).model)[0].equal(then)


def test_a_detector_whose_pixels_are_not_the_published_ones_says_so(eigentilt, resnet50, photographs):
    result = eigentilt("scan", *photographs, "--detector", "resnet50.json", "--json")
    assert_as_released(result, VERDICTS["resnet50"], 0.3)  # bfloat16 differs between processors
    assert "not the model's published one, shorter side to 256" in result.err
    assert "Run eigentilt calibrate again" in result.err

    with pytest.warns(UserWarning, match="calibrate again"):
        detector = load_detector("resnet50.json", resnet50)
    scores = [verdict.score for verdict in detector.scan(load_images(photographs, detector.model))]
    assert scores == [json.loads(line)["score"] for line in result.out.splitlines()]
    assert resnet50.preprocessing.resize == 256


def test_a_folder_of_attacks_is_still_known_as_one(eigentilt):
    assert "attacked ones" in eigentilt("calibrate", "attacks", "--out", "d.json", *LINEAR, "--size", 24).err


def test_an_evaluation_folder_loses_nothing_and_lends_no_stale_attack(eigentilt, clean):
    def contents():
        with closing(sqlite3.connect("evaluation/work.sqlite")) as database:
            rows = set(database.execute("SELECT * FROM work WHERE key != 'format'"))
        return rows, {path: path.read_bytes() for path in Path("evaluation/attacked").rglob("*.png")}

    rows, files = contents()
    eigentilt("calibrate", clean, "--out", "new.json", *LINEAR, "--size", 24, "--resize", 28)
    options = ["uploads", *LINEAR, "--suite", "pgd-16", "--adaptive", 0, "--out", "evaluation", "--json"]
    assert eigentilt("evaluate", *options, "--detector", "new.json").status == 0
    new_rows, new_files = contents()
    assert rows < new_rows
    assert files.items() < new_files.items()
    for name in ("results.json", "scores.csv", "report.html"):
        assert (
            Path("evaluation/earlier/1", name).read_bytes() == (RELEASED / "evaluation" / name).read_bytes()
        )

    deployed = transforms.Compose([transforms.Resize(28), transforms.CenterCrop(24), transforms.ToTensor()])
    fresh = new_files.keys() - files.keys()
    assert len(fresh) == 3
    for path in fresh:
        pair = [deployed(Image.open(each)) for each in (path, f"uploads/{path.name[0]}.png")]
        assert len(linear_network()(torch.stack(pair)).argmax(dim=1).unique()) == 2

    again = json.loads(eigentilt("evaluate", *options, "--detector", "linear.json").out)
    released = json.loads((RELEASED / "evaluation" / "results.json").read_text())
    assert again["attacks"]["pgd-16"]["success"] == released["attacks"]["pgd-16"]["success"]
    assert again["detectors"]["linear.json"]["caught"] == released["detectors"]["linear.json"]["caught"]


def test_work_under_another_version_of_the_methods_is_done_again(monkeypatch):
    model = vision.Classifier(linear_network(), preprocessing=vision.Preprocessing((24, 24)))

    def files():
        images = {path.name: Image.open(path) for path in sorted(Path("uploads").iterdir())}
        attacks = {"pgd": vision.STANDARD_SUITE["pgd-16"]}
        found = vision.evaluate(model, images, attacks=attacks, store=evaluations.EvaluationFolder("new"))
        return {record.file for record in found.records if record.file}

    first = files()
    assert first == files() != set()
    monkeypatch.setattr(evaluations, "METHODS_VERSION", evaluations.METHODS_VERSION + 1)
    assert not first & files()


def test_a_changed_constant_comes_with_a_new_version_of_the_methods():
    """If this fails, raise METHODS_VERSION, and then put both new values here."""
    methods = ("deepfool", "cw", "jsma", "fgsm", "pgd", "adaptive")  # a new one has no stored work
    shared = (f"common.{each.name}" for each in pkgutil.iter_modules(vision.attacks.common.__path__))
    names = [f"attacks.{name}" for name in (*methods, *shared)]
    names += ["scorers.probes", "scorers.kp", "evaluation.baselines"]
    constants = sorted(
        {
            f"{key} {value}"
            for name in names
            for key, value in vars(import_module(f"eigentilt.vision.{name}")).items()
            if key.isupper() and isinstance(value, int | float)
        }
    )
    assert (evaluations.METHODS_VERSION, hashlib.sha256(str(constants).encode()).hexdigest()[:8]) == (
        2,
        "3dbe906e",
    )
