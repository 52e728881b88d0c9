"""A classifier with a calibration: verdicts at a chosen false-alarm rate."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from eigentilt.errors import InputError, ModelError
from eigentilt.vision.copies import SKETCH_SIZE, Sources
from eigentilt.vision.detection import conformal
from eigentilt.vision.detection.kp_score import KPScorer
from eigentilt.vision.detection.probe_score import ProbeScorer
from eigentilt.vision.detection.verdict import Reading, Verdict
from eigentilt.vision.detection.views import shape_for
from eigentilt.vision.networks.classifier import Classifier, ready
from eigentilt.vision.networks.identity import Identity
from eigentilt.vision.preprocessing import require_input_size
from eigentilt.vision.tensors import as_images

Scorer = ProbeScorer | KPScorer


@dataclass(frozen=True)
class Calibration:
    """All that a detector file holds."""

    description: str
    """What the clean images were. The false-alarm rate holds for images like them."""
    n_images: int
    n_duplicates: int
    image_shape: tuple[int, int, int]
    model: Identity
    witness: Identity | None
    scorer: Scorer = field(metadata={"discriminator": "kind"})
    scores: tuple[float, ...]
    """Of the clean images that the scorer was not fitted on, rising."""
    sketches: bytes = field(repr=False)
    """Of every image that it has seen, in little-endian float32, so that an evaluation can leave them out."""

    def __post_init__(self) -> None:
        require_input_size(self.image_shape[1:])
        if self.image_shape[0] not in (1, 3):
            raise InputError(f"Images have 1 or 3 channels, not {self.image_shape[0]}.")
        ranked = self.n_images - conformal.count_fitted(self.n_images)
        if len(self.scores) != ranked or list(self.scores) != sorted(self.scores):
            raise InputError(f"A calibration on {self.n_images} images must have {ranked} rising scores.")
        if len(self.sketches) % (4 * SKETCH_SIZE) or len(self.sketches) < 4 * SKETCH_SIZE * self.n_images:
            raise InputError(f"A calibration on {self.n_images} images must have a sketch of each.")
        if self.scorer.needs_witness != (self.witness is not None):
            raise InputError("A calibration must record a witness exactly when its score uses one.")

    def sources(self) -> Sources:
        return Sources(torch.tensor(np.frombuffer(self.sketches, "<f4").tolist()).view(-1, SKETCH_SIZE))

    def p_value(self, score: float) -> float:
        return conformal.p_value(score, self.scores)

    def rate_interval(self, false_alarm_rate: float = 0.05) -> tuple[float, float]:
        """The 95% interval that the sample's size leaves for this calibration's true rate."""
        conformal.check_rate(false_alarm_rate, self.n_images)
        return conformal.rate_interval(false_alarm_rate, len(self.scores))


@dataclass(frozen=True)
class Detector:
    """It refuses any classifier and any witness but the calibration's own."""

    model: Classifier
    calibration: Calibration
    witness: Classifier | None = None

    def __post_init__(self) -> None:
        self._require_same_networks()

    def scan(self, images: Tensor, false_alarm_rate: float = 0.05) -> list[Verdict]:
        """A verdict per image. On average over calibrations, at most that share of clean ones is flagged."""
        calibration = self.calibration
        conformal.check_rate(false_alarm_rate, calibration.n_images)
        verdicts = []
        for label, score, suggestion in self.read(images):
            p_value = calibration.p_value(score)
            flagged = bool(p_value <= false_alarm_rate)
            verdicts.append(Verdict(label, score, p_value, flagged, suggestion if flagged else None))
        return verdicts

    def read(self, images: Tensor) -> list[Reading]:
        """What each verdict rests on."""
        return self.calibration.scorer.read(self.model, self.witness, self.admitted(images))

    def score(self, images: Tensor) -> Tensor:
        """The scores of `scan` in float32 throughout, with gradients, so that others can attack them."""
        return self.calibration.scorer.scores(self.model, self.witness, self.admitted(images))

    def admitted(self, images: Tensor) -> Tensor:
        """`images`, checked, on the model's device."""
        images, shape = as_images(images), self.calibration.image_shape
        if images.shape[1:] != shape:
            raise InputError(
                f"The detector was calibrated on images of shape {shape}, not {tuple(images.shape[1:])}. "
                "Pre-process these the same way."
            )
        self._require_same_networks()
        return images.to(self.model.device)

    def _require_same_networks(self) -> None:
        calibration = self.calibration
        _require_same("classifier", calibration.model, self.model, calibration.image_shape)
        if calibration.witness is None:
            if self.witness is not None:
                raise ModelError("The detector was calibrated without a witness. Calibrate again to use one.")
        elif not isinstance(self.witness, Classifier):
            raise ModelError(
                f'The detector needs its witness, "{calibration.witness.name}", as a Classifier.'
            )
        else:
            recorded, shape = calibration.witness, shape_for(self.witness, calibration.image_shape)
            # A witness reads no files, so of its pre-processing only the shape counts.
            if shape == shape_for(recorded, calibration.image_shape):
                recorded = replace(recorded, preprocessing=self.witness.preprocessing)
            _require_same("witness", recorded, self.witness, shape)


def _require_same(role: str, recorded: Identity, network: Classifier, shape: tuple[int, ...]) -> None:
    given = ready(network).identity(shape)
    if difference := recorded.difference(given):
        raise ModelError(
            f'The detector was calibrated with "{recorded.name}", but this {role} ("{given.name}") '
            f"has {difference}. Use the same one, or calibrate again."
        )
