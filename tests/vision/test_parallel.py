"""Scanning large networks: one image on each core, and mostly in reduced precision."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from toys import pictures, residual_network

from eigentilt import vision

CLEAN, IMAGES = pictures(30, 32), pictures(12, 32, seed=1)


@pytest.fixture(scope="module")
def detector():
    return vision.calibrate(vision.Classifier(residual_network(10)), CLEAN)


def test_a_verdict_depends_on_neither_its_neighbours_nor_the_cores_and_threads_stay_as_they_were(detector):
    assert detector.model.suits_threads((3, 32, 32))
    before, together = torch.get_num_threads(), detector.scan(IMAGES)
    try:
        torch.set_num_threads(3)
        assert [detector.scan(image[None])[0] for image in IMAGES] == together
        with ThreadPoolExecutor(1) as later:
            assert (torch.get_num_threads(), later.submit(torch.get_num_threads).result()) == (3, 3)
    finally:
        torch.set_num_threads(before)


def test_labels_on_the_decision_boundary_are_those_of_float32(detector):
    images = torch.stack([outcome.image for outcome in vision.attacks.deepfool(detector.model, IMAGES)])
    expected = [int(detector.model.module(image[None]).argmax()) for image in images]
    assert [verdict.label for verdict in detector.scan(images)] == expected


class Stateful(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.network = residual_network(10)

    def forward(self, images):
        self.logits = self.network(images) if len(images) else None  # the branch defeats tracing
        time.sleep(0.002)
        return self.logits


def test_a_module_that_keeps_state_never_mixes_up_images():
    network = Stateful().eval()
    detector = vision.calibrate(vision.Classifier(network), CLEAN)
    assert not detector.model.suits_threads((3, 32, 32))
    assert [verdict.label for verdict in detector.scan(IMAGES)] == network(IMAGES).argmax(dim=1).tolist()


def test_threads_that_start_together_get_the_same_logits(detector):
    fresh = vision.Classifier(detector.model.module)
    with ThreadPoolExecutor(3) as threads:
        first = list(threads.map(fresh.rough_logits, [IMAGES[:1]] * 3))
        later = threads.submit(fresh.rough_logits, IMAGES[:1]).result()
    assert all(torch.equal(logits, later) for logits in first)


def test_calibration_scores_are_scans_own_even_from_a_loader_that_reuses_its_memory(detector):
    buffer = torch.empty(1, 3, 32, 32)
    again = vision.calibrate(detector.model, (buffer.copy_(image) for image in CLEAN))
    assert again.calibration == detector.calibration
    assert set(detector.calibration.scores) < {verdict.score for verdict in detector.scan(CLEAN)}
