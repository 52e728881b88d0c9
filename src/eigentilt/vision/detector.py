"""A classifier with a calibration: verdicts at a chosen false-alarm rate."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from eigentilt.errors import InputError, ModelError
from eigentilt.vision import conformal
from eigentilt.vision.boosting import KPScorer
from eigentilt.vision.classifier import Classifier, ready
from eigentilt.vision.copies import SKETCH_SIZE, Sources
from eigentilt.vision.identity import Identity
from eigentilt.vision.probes import ProbeScorer
from eigentilt.vision.tensors import as_images

Scorer = ProbeScorer | KPScorer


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
    scorer: Scorer = field(metadata={"discriminator": "kind"})
    scores: tuple[float, ...]
    """Of the clean images that the scorer was not fitted on, rising."""
    sketches: bytes = field(repr=False)
    """Of every image that it has seen, in little-endian float32, so that an evaluation can leave them out."""

    def __post_init__(self) -> None:
        ranked = self.n_images - conformal.count_fitted(self.n_images)
        if len(self.scores) != ranked or list(self.scores) != sorted(self.scores):
            raise InputError(f"A calibration on {self.n_images} images must have {ranked} rising scores.")
        if len(self.sketches) % (4 * SKETCH_SIZE) or len(self.sketches) < 4 * SKETCH_SIZE * self.n_images:
            raise InputError(f"A calibration on {self.n_images} images must have a sketch of each.")

    def sources(self) -> Sources:
        return Sources(torch.tensor(np.frombuffer(self.sketches, "<f4").tolist()).view(-1, SKETCH_SIZE))

    def rate_interval(self, false_alarm_rate: float = 0.05) -> tuple[float, float]:
        """The 95% interval that the sample's size leaves for this calibration's true rate."""
        conformal.check_rate(false_alarm_rate, self.n_images)
        return conformal.rate_interval(false_alarm_rate, len(self.scores))


@dataclass(frozen=True)
class Detector:
    """It refuses any classifier but the calibration's own."""

    model: Classifier
    calibration: Calibration

    def __post_init__(self) -> None:
        self._require_same_model()

    def scan(self, images: Tensor, false_alarm_rate: float = 0.05) -> list[Verdict]:
        """A verdict per image. On average over calibrations, at most that share of clean ones is flagged."""
        calibration = self.calibration
        conformal.check_rate(false_alarm_rate, calibration.n_images)
        verdicts = []
        for label, score in self.measure(images):
            p_value = conformal.p_value(score, calibration.scores)
            verdicts.append(Verdict(label, score, p_value, bool(p_value <= false_alarm_rate)))
        return verdicts

    def measure(self, images: Tensor) -> list[tuple[int, float]]:
        """The label and score that each verdict rests on."""
        return [self.calibration.scorer.measure(self.model, image) for image in self._admitted(images)]

    def score(self, images: Tensor) -> Tensor:
        """The scores of `scan` in float32 throughout, with gradients, so that others can attack them."""
        return self.calibration.scorer.scores(self.model, self._admitted(images))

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
        recorded, given = self.calibration.model, ready(self.model).identity(self.calibration.image_shape)
        if difference := recorded.difference(given):
            raise ModelError(
                f'The detector was calibrated with "{recorded.name}", but this classifier ("{given.name}") '
                f"has {difference}. Use the same one, or calibrate again."
            )
