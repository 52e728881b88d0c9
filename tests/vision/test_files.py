"""The calls for files, which do what the commands do."""

import io
import json
import pickle

import joblib
import pytest
import torch
from PIL import Image
from toys import linear_network, pictures, residual_network

from eigentilt import InputError, vision
from eigentilt.results import Result

NAMES = ["<b>ant", "<b>bee", "<b>cat", "<b>dog", "<b>emu"]
MODEL = vision.Classifier(linear_network(), preprocessing=vision.Preprocessing((24, 24)), class_names=NAMES)
DETECTOR = vision.calibrate(MODEL, pictures(30, seed=1))
IMAGES = pictures(30)  # those in `clean`


def test_every_kind_of_item_gets_the_same_verdict(clean):
    path = clean / "3.png"
    contents = path.read_bytes()
    (stream := io.BytesIO(contents)).seek(5)
    with path.open("rb") as file, Image.open(path) as image:
        items = [path, str(path), contents, bytearray(contents), stream, file, image]
        results = list(DETECTOR.scan_files(items))
        alone = [result.score for item in items for result in DETECTOR.scan_files(item)]
    probability, label = linear_network()(IMAGES[3:4]).softmax(dim=1)[0].max(dim=0)
    assert alone == [each.score for each in results] == [DETECTOR.scan(IMAGES[3:4])[0].score] * len(items)
    assert {(each.label, each.label_name) for each in results} == {(label.item(), NAMES[label])}
    assert results[0].probability == pytest.approx(probability.item(), abs=1e-5)
    assert [each.file for each in results] == [
        *[str(path)] * 2,
        "item 2",
        "item 3",
        "item 4",
        *[str(path)] * 2,
    ]
    assert stream.tell() == 5


def test_what_cannot_be_read_gets_an_error_in_its_place_and_never_looks_unflagged(clean):
    (closed := io.BytesIO()).close()
    items = [clean / "none.png", b"", clean, io.StringIO("text"), closed, None]
    results = list(DETECTOR.scan_files(items))
    assert [each.verdict == "error" for each in results] == [True] * 2 + [False] * 30 + [True] * 3
    assert results[0].to_dict() == {
        "file": str(items[0]),
        "verdict": "error",
        "error": f"{items[0]}: there is no such file.",
    }
    assert not hasattr(results[0], "flagged")
    with pytest.raises(InputError, match="takes files"):
        DETECTOR.scan_files(IMAGES)


def test_a_stream_of_files_is_read_as_it_comes(clean):
    def endless():
        while True:
            with (clean / "0.png").open("rb") as file:
                yield file

    results = DETECTOR.scan_files(endless())
    assert {next(results).error for _ in range(40)} == {None}


def test_uploads_with_one_name_are_all_in_the_report(clean, tmp_path):
    uploads = [io.BytesIO((clean / f"{number}.png").read_bytes()) for number in range(3)]
    for upload in uploads:
        upload.name = "<i>.png"
    list(DETECTOR.scan_files(uploads, report=tmp_path / "scan.html"))
    page = (tmp_path / "scan.html").read_text()
    assert (page.count("<h3>&lt;i&gt;.png"), page.count('alt="As screened"')) == (3, 3)


def test_from_calibration_to_evaluation_without_a_command(clean, tmp_path):
    errors = []
    vision.calibrate_files(MODEL, [clean, b"broken"], tmp_path / "d.json", on_error=errors.append)
    detector = vision.load_detector(tmp_path / "d.json", MODEL)
    assert detector.calibration.scores == vision.calibrate(MODEL, IMAGES).calibration.scores
    assert [error.file for error in errors] == ["item 1"]

    (upload := io.BytesIO((clean / "0.png").read_bytes())).name = "../outside.png"
    outcomes = vision.attack_files(MODEL, [upload, b"broken"], tmp_path / "a", "deepfool")
    manifest = json.loads((tmp_path / "a" / "manifest.json").read_text())
    assert [each.to_dict() for each in outcomes] == manifest["images"]
    assert [(each.success, each.file) for each in outcomes] == [(True, "0.png"), (False, None)]

    found = vision.evaluate_files(
        MODEL, clean, tmp_path / "e", {"ours": DETECTOR}, attacks={}, attacked={"a": tmp_path / "a"}
    )
    assert found.attacks["a"].success.value == 1
    assert found.to_dict() == json.loads((tmp_path / "e" / "results.json").read_text())


def test_every_result_is_short_is_data_is_a_page_and_survives_pickle(clean, tmp_path):
    files = [clean / "0.png", b"broken"]
    for result in [
        DETECTOR,
        *DETECTOR.scan(IMAGES[:1]),
        *DETECTOR.scan_files(files),
        *vision.kp_points(MODEL, IMAGES[:1]),
        *vision.kp_curves(MODEL, IMAGES[:1]),
        *vision.kp_files(MODEL, files),
        *vision.attacks.pgd(MODEL, IMAGES[:1]),
        *vision.attack_files(MODEL, files, tmp_path / "out"),
        vision.evaluate(
            MODEL, IMAGES[:4], {"<b>": DETECTOR}, attacks={"fgsm": vision.Attack("fgsm")}, adaptive=0
        ),
    ]:
        assert isinstance(result, Result)
        assert repr(result) == str(result)
        assert len(str(result)) < 1000
        assert "tensor" not in str(result)
        assert "<b>" not in result._repr_html_()
        assert "<b>ant" not in result.to_html()
        assert json.loads(json.dumps(result.to_dict())) == pickle.loads(pickle.dumps(result)).to_dict()


def test_an_accelerated_detector_survives_joblib(tmp_path):
    detector = vision.calibrate(vision.Classifier(residual_network(10)), pictures(28, 32))
    images = pictures(3, 32, seed=1)
    joblib.dump(detector, tmp_path / "detector.joblib")
    assert joblib.load(tmp_path / "detector.joblib").scan(images) == detector.scan(images)


def brightness(images):
    return images.mean(dim=(1, 2, 3))


def test_a_score_of_ones_own_is_ranked_among_the_clean_scores():
    detector, new = vision.calibrate(MODEL, IMAGES, score=brightness), pictures(20, seed=2)
    clean_scores = torch.tensor(detector.calibration.scores)
    assert len(clean_scores) == 20
    assert torch.isclose(clean_scores[:, None], brightness(IMAGES)).any(dim=1).all()
    expected = (1 + (clean_scores >= brightness(new)[:, None]).sum(dim=1)) / 21
    assert [each.p_value for each in detector.scan(new)] == pytest.approx(expected.tolist())
    assert detector.scan(torch.ones(1, 3, 24, 24))[0].flagged
    assert detector.score(new.requires_grad_()).requires_grad


def test_its_file_names_no_code_and_takes_only_that_score_back(tmp_path):
    detector, path = vision.calibrate(MODEL, IMAGES, score=brightness), tmp_path / "d.json"
    vision.save_detector(detector, path)
    assert set(json.loads(path.read_text())["calibration"]["scorer"]) == {"kind", "response"}
    assert vision.load_detector(path, MODEL, score=brightness).scan(IMAGES) == detector.scan(IMAGES)
    for score, message in (
        (None, "load it with score="),
        (lambda images: -brightness(images), "another score"),
    ):
        with pytest.raises(InputError, match=message):
            vision.load_detector(path, MODEL, score=score)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": lambda images: images.mean(dim=(2, 3))}, "gave 3 scores for 1"),
        ({"score": lambda images: brightness(images) / 0}, "not finite"),
        ({"score": "brightness"}, "must be a function"),
        ({"score": brightness, "witness": MODEL}, "uses no witness"),
        ({"method": "magic"}, "Choose from probes"),
    ],
)
def test_a_score_that_cannot_be_used_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        vision.calibrate(MODEL, IMAGES, **options)
