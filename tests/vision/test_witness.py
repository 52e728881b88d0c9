import numpy as np
import pytest
import torch
from scipy.special import softmax
from scipy.stats import entropy
from toys import linear_network, pictures, witness_network

from eigentilt import InputError, vision
from eigentilt.io.detectors import load_detector, save_detector, shipped_detector
from eigentilt.io.images import load_images

MODEL, WITNESS = vision.Classifier(linear_network()), vision.Classifier(witness_network(), name="second")
CLEAN, IMAGES = pictures(90), pictures(20, seed=1)
DETECTOR = vision.calibrate(MODEL, CLEAN, witness=WITNESS)


def as_documented(image, tails):
    """The score, by the formulas of docs/screening.md."""
    mirrored = (2 * vision.reconstruct_patches(image[None], 48)[0] - image).clamp(0, 1).numpy()
    probe = torch.tensor(np.pad(mirrored, ((0, 0), (1, 0), (1, 0)), mode="reflect")[:, :-1, :-1])
    own, probed, other = (
        network(picture[None])[0].detach().double().numpy()
        for network, picture in ((MODEL, image), (MODEL, probe), (WITNESS, image))
    )
    label, a, b = own.argmax(), own - own.mean(), probed - probed.mean()
    signals = [
        np.delete(probed, label).max() - probed[label],
        np.linalg.norm(a - b) / (np.linalg.norm(a) + np.linalg.norm(b)),
        entropy(softmax(own), softmax(other)) + entropy(softmax(other), softmax(own)),
        np.delete(other, label).max() - other[label],
    ]
    lost, drift, divergence, doubt = (
        float(tail(torch.tensor([signal]))) for tail, signal in zip(tails, signals, strict=True)
    )
    return max(lost, drift, 0.75 * divergence) + doubt


def test_the_score_is_the_documented_one():
    expected = [as_documented(image, DETECTOR.calibration.scorer.tails) for image in IMAGES]
    assert [verdict.score for verdict in DETECTOR.scan(IMAGES)] == pytest.approx(expected, abs=1e-3)
    assert DETECTOR.score(IMAGES).tolist() == pytest.approx(expected, abs=1e-3)


def test_a_saved_detector_needs_the_same_witness(tmp_path):
    save_detector(DETECTOR, path := tmp_path / "d.json")
    assert load_detector(path, MODEL, WITNESS).scan(IMAGES) == DETECTOR.scan(IMAGES)
    with pytest.raises(InputError, match='witness "second" is not one of timm'):
        load_detector(path, MODEL)
    with pytest.raises(InputError, match=r"this witness .* has other weights"):
        load_detector(path, MODEL, MODEL)
    with pytest.raises(InputError, match="needs its witness"):
        vision.Detector(MODEL, DETECTOR.calibration)
    with pytest.raises(InputError, match="calibrated without a witness"):
        vision.Detector(MODEL, vision.calibrate(MODEL, CLEAN).calibration, WITNESS)


def test_of_a_witnesss_preprocessing_only_the_shape_counts():
    def with_size(size):
        witness = vision.Classifier(WITNESS.module, preprocessing=vision.Preprocessing(size, "bicubic"))
        return vision.Detector(MODEL, DETECTOR.calibration, witness)

    assert with_size(CLEAN.shape[2:]).scan(IMAGES) == DETECTOR.scan(IMAGES)
    with pytest.raises(InputError):
        with_size((CLEAN.shape[2] + 1, CLEAN.shape[3] + 1))


@pytest.mark.parametrize(
    ("witness", "message"),
    [
        (vision.Classifier(linear_network(classes=4)), "has 4 classes and the model has 5"),
        (vision.Classifier(lambda images: WITNESS(images).roll(1, dims=1)), "the order of its classes"),
        (witness_network(), "Wrap the Sequential"),
    ],
)
def test_an_unfit_witness_is_refused(witness, message):
    with pytest.raises(InputError, match=message):
        vision.calibrate(MODEL, CLEAN, witness=witness)


def test_with_two_classes_a_witness_must_beat_guessing():
    model = vision.Classifier(linear_network(classes=2), class_names=["cat", "dog"])
    constant = vision.Classifier(lambda images: torch.tensor([[2.0, -1.0]]).expand(len(images), 2))
    share = (model(CLEAN).argmax(dim=1) == 0).double().mean()
    with pytest.raises(InputError, match=f"on {share:.0%} of the clean images, where guessing gives 50"):
        vision.calibrate(model, CLEAN, witness=constant)
    with pytest.raises(InputError, match="in another order"):
        vision.calibrate(model, CLEAN, witness=vision.Classifier(model.module, class_names=["dog", "cat"]))


def test_a_witness_is_shown_the_pixels_at_its_own_size_and_channels():
    shapes, grey = set(), linear_network(channels=1)

    def larger_and_in_colour(images):
        shapes.add(images.shape[1:])
        return grey(torch.nn.functional.avg_pool2d(images[:, 2:], 2))

    witness = vision.Classifier(larger_and_in_colour, preprocessing=vision.Preprocessing((48, 48)))
    images = pictures(40, channels=1)
    assert len(vision.calibrate(vision.Classifier(grey), images, witness=witness).scan(images[:2])) == 2
    assert shapes == {(3, 48, 48)}


def test_flagged_photographs_point_to_their_true_class(resnet50, photographs):
    detector, images = shipped_detector(resnet50), load_images(photographs[1:], resnet50)
    assert [verdict.suggested_label for verdict in detector.scan(images)] == [None, None]
    outcomes = vision.attacks.cw(resnet50, images[:1], confidence=10)
    (verdict,) = detector.scan(outcomes[0].image[None])
    assert (verdict.label, verdict.suggested_label) == (outcomes[0].label, outcomes[0].original_label)
