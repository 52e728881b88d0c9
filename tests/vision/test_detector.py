import json

import numpy as np
import pytest
import torch
from scipy.stats import beta
from toys import linear_network, pictures

from eigentilt import InputError, vision
from eigentilt.io.detectors import load_detector, save_detector, shipped_detector
from eigentilt.io.images import load_images

CLEAN = pictures(60)


@pytest.fixture
def detector():
    return vision.calibrate(vision.Classifier(linear_network()), CLEAN)


def test_on_average_over_calibrations_the_chosen_share_of_clean_images_is_flagged():
    """28 images leave 19 to rank, so the share is exactly 5% or 20% if p-values are right."""
    model, p_values = vision.Classifier(linear_network(8, channels=1)), []
    for seed in range(300):
        images = pictures(28 + 20, 8, seed, channels=1)
        p_values.append(
            [verdict.p_value for verdict in vision.calibrate(model, images[:28]).scan(images[28:])]
        )
    for rate in (0.05, 0.2):
        shares = (np.array(p_values) <= rate).mean(axis=1)
        assert shares.mean() == pytest.approx(rate, abs=3 * shares.std() / len(shares) ** 0.5)


def test_the_interval_is_that_of_an_order_statistic(detector):
    assert detector.calibration.rate_interval(0.1) == pytest.approx(beta(4, 37).interval(0.95))


def test_a_rate_too_small_for_the_sample_is_refused_with_the_size_that_it_needs():
    model = vision.Classifier(linear_network())
    with pytest.raises(InputError, match="at least 28 distinct"):
        vision.calibrate(model, CLEAN[:27]).scan(CLEAN[:1])
    assert len(vision.calibrate(model, CLEAN[:28]).scan(CLEAN[:1])) == 1
    with pytest.raises(InputError, match="at least 148 distinct"):
        vision.calibrate(model, CLEAN).scan(CLEAN[:1], 0.01)


def test_duplicates_and_order_change_nothing(detector):
    again = vision.calibrate(detector.model, [CLEAN.flip(0), CLEAN[:7]]).calibration
    assert (again.n_images, again.n_duplicates, again.scores) == (60, 7, detector.calibration.scores)
    nearly = (CLEAN[:5] + 1 / 255).clamp(0, 1)
    assert vision.calibrate(detector.model, [CLEAN, nearly]).calibration.n_images == 60


def test_copies_are_dropped_when_they_are_most_of_the_set(detector):
    copies = CLEAN[:1] + (pictures(40, seed=5) > 0.5) * (CLEAN[:1] < 1) / 255
    assert vision.calibrate(detector.model, [copies, CLEAN[1:10]]).calibration.n_images == 10


def test_a_mean_is_the_same_as_a_list_and_as_a_tensor():
    mean = [0.485, 0.456, 0.406]
    detector = vision.calibrate(vision.Classifier(linear_network(), mean=mean), CLEAN)
    again = vision.Detector(
        vision.Classifier(linear_network(), mean=torch.tensor(mean)), detector.calibration
    )
    assert again.scan(CLEAN[:2]) == detector.scan(CLEAN[:2])


def test_images_that_are_all_alike_are_not_duplicates(detector):
    assert vision.calibrate(detector.model, CLEAN[:1] * 0.99 + CLEAN * 0.01).calibration.n_images == 60


def test_scores_are_the_verdicts_and_gradients_lower_them(detector):
    images = (0.1 + 0.8 * pictures(10, seed=1)).requires_grad_()
    scores = detector.score(images)
    assert scores.tolist() == pytest.approx([verdict.score for verdict in detector.scan(images)], abs=1e-3)
    (gradient,) = torch.autograd.grad(scores.sum(), images)
    assert (detector.score(images - 1e-4 * gradient.sign()) < scores).all()


def test_a_blank_image_gets_a_verdict_and_no_images_get_none(detector):
    assert np.isfinite(detector.scan(torch.zeros(1, 3, 24, 24))[0].score)
    assert detector.scan(CLEAN[:0]) == []


def test_a_blank_image_with_a_speck_is_rebuilt():
    """Its covariance underflows in float32."""
    for place in range(0, 220, 11):
        image = torch.ones(1, 3, 224, 224)
        image[..., place : place + 2, 131:133] = torch.tensor([[0.57, 0.81], [0.9, 0.96]])
        torch.testing.assert_close(vision.reconstruct_patches(image, 48), image, atol=1e-4, rtol=0)


def test_a_saved_detector_gives_the_same_verdicts(detector, tmp_path):
    save_detector(detector, tmp_path / "d.json")
    loaded = load_detector(tmp_path / "d.json", vision.Classifier(linear_network()))
    assert loaded.scan(pictures(9, seed=1)) == detector.scan(pictures(9, seed=1))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (vision.Classifier(linear_network(seed=1)), "other weights"),
        (vision.Classifier(linear_network(), mean=0.5), "mean"),
        (vision.Classifier(linear_network(), preprocessing=vision.Preprocessing((24, 24))), "pre-processing"),
        (vision.Classifier(linear_network().append(torch.nn.Tanh())), "test pattern"),
    ],
)
def test_another_classifier_is_refused(detector, model, message, tmp_path):
    save_detector(detector, tmp_path / "d.json")
    with pytest.raises(InputError, match=message):
        load_detector(tmp_path / "d.json", model)


@pytest.mark.parametrize("wrap", [lambda network: network, lambda network: network.forward])
def test_weights_that_change_after_calibration_are_refused(wrap):
    network = linear_network()
    detector = vision.calibrate(vision.Classifier(wrap(network)), CLEAN)
    network[1].weight.data[0] *= 1.5
    with pytest.raises(InputError, match="other weights"):
        detector.scan(CLEAN[:1])


def test_another_image_size_is_refused(detector):
    with pytest.raises(InputError, match="calibrated on images of shape"):
        detector.scan(pictures(1, 32))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.update(version=5), "format version"),
        (lambda file: file["calibration"].update(sketches="AAAA"), "a sketch of each"),
        (lambda file: file.pop("format"), "not a detector file"),
        (lambda file: file["calibration"]["scores"].pop(), "40 rising scores"),
        (lambda file: file["calibration"]["scores"].append(float("nan")), "damaged at calibration.scores"),
        (lambda file: file["calibration"]["scorer"]["tails"][0]["knots"].reverse(), "rising knots"),
        (lambda file: file["calibration"].update(witness=file["calibration"]["model"]), "record a witness"),
        (lambda file: file["calibration"]["scorer"]["tails"].pop(), "two tails"),
        (lambda file: file["calibration"]["scorer"]["probe"].update(size=24), "at most 16 pixels"),
        (lambda file: file["calibration"]["scorer"]["probe"].update(stride=1), "1 to 4 strides"),
        (lambda file: file["calibration"].update(image_shape=[3, 10**6, 10**6]), "from 2 to 4096"),
        (lambda file: file["calibration"].update(image_shape=[10**9, 24, 24]), "1 or 3 channels"),
        (lambda file: file["calibration"]["model"].update(preprocessing={"size": [9, 10**9]}), "to 4096"),
        (lambda file: file["calibration"].pop("scorer"), "damaged at calibration.scorer"),
    ],
)
def test_a_damaged_file_is_refused(detector, damage, message, tmp_path):
    path = tmp_path / "d.json"
    save_detector(detector, path)
    contents = json.loads(path.read_text())
    damage(contents)
    path.write_text(json.dumps(contents))
    with pytest.raises(InputError, match=message):
        load_detector(path, detector.model)


def test_the_shipped_calibration_holds_on_other_photographs(resnet50, shared_data):
    rows = (shared_data / "photos.csv").read_text(encoding="utf-8").splitlines()[301:381]
    images = load_images([shared_data / "photos" / row.split(",")[0] for row in rows], resnet50)
    detector = shipped_detector(resnet50)
    verdicts = detector.scan(images)
    assert sum(verdict.flagged for verdict in verdicts) <= 10
    assert 0.4 < np.mean([verdict.p_value for verdict in verdicts]) < 0.6
    assert detector.scan(images[5:6]) == verdicts[5:6]
