"""A classifier with a calibration: verdicts at a chosen false-alarm rate."""

from dataclasses import dataclass

import torch
from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.vision import conformal
from eigentilt.vision.classifier import Classifier, ready
from eigentilt.vision.identity import Identity
from eigentilt.vision.probes import Probes
from eigentilt.vision.tails import Tail, combined_score
from eigentilt.vision.tensors import as_images


@dataclass(frozen=True)
class Verdict:
    label: int
    """The float32 model's class for the very pixels that were screened."""
    score: float
    """Higher is more suspicious."""
    p_value: float
    flagged: bool


@dataclass(frozen=True)
class Calibration:
    """All that a detector file holds."""

    description: str
    """What the clean images were. The false-alarm rate holds for images like them."""
    n_images: int
    n_duplicates: int
    image_shape: tuple[int, int, int]
    model: Identity
    probes: Probes
    tails: tuple[Tail, Tail]
    scores: tuple[float, ...]
    """Of the clean images that the tails were not fitted on, rising."""

    def __post_init__(self) -> None:
        ranked = self.n_images - conformal.count_fitted(self.n_images)
        if len(self.scores) != ranked or list(self.scores) != sorted(self.scores):
            raise InputError(f"A calibration on {self.n_images} images must have {ranked} rising scores.")

    def rate_interval(self, false_alarm_rate: float = 0.05) -> tuple[float, float]:
        """The 95% interval that the sample's size leaves for this calibration's true rate."""
        conformal.check_rate(false_alarm_rate, self.n_images)
        return conformal.rate_interval(false_alarm_rate, len(self.scores))


@dataclass(frozen=True)
class Detector:
    """Made by `calibrate` or `load_detector`. It refuses any classifier but the calibration's own."""

    model: Classifier
    calibration: Calibration

    def __post_init__(self) -> None:
        self._require_same_model()

    def scan(self, images: Tensor, false_alarm_rate: float = 0.05) -> list[Verdict]:
        """A verdict per image. On average over calibrations, at most that share of clean ones is flagged."""
        calibration = self.calibration
        conformal.check_rate(false_alarm_rate, calibration.n_images)
        verdicts = []
        for image in self._admitted(images):
            label, signals = calibration.probes.measure(self.model, image)
            score = float(combined_score(calibration.tails, signals[None]))
            p_value = conformal.p_value(score, calibration.scores)
            verdicts.append(Verdict(label, score, p_value, bool(p_value <= false_alarm_rate)))
        return verdicts

    def score(self, images: Tensor) -> Tensor:
        """The scores of `scan` in float32 throughout, with gradients, so that others can attack them."""
        images = self._admitted(images)
        signals = [self.calibration.probes.signals(self.model, batch) for batch in images.split(8)]
        return combined_score(self.calibration.tails, torch.cat(signals)).float()

    def _admitted(self, images: Tensor) -> Tensor:
        images, shape = as_images(images), self.calibration.image_shape
        if images.shape[1:] != shape:
            raise InputError(
                f"The detector was calibrated on images of shape {shape}, not {tuple(images.shape[1:])}. "
                "Pre-process these the same way."
            )
        self._require_same_model()
        return images

    def _require_same_model(self) -> None:
        self.calibration.model.require_same(ready(self.model).identity(self.calibration.image_shape))
