"""A classifier with a calibration: verdicts at a chosen false-alarm rate."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from eigentilt.errors import InputError, ModelError
from eigentilt.vision.copies import SKETCH_SIZE, Sources
from eigentilt.vision.detection import conformal
from eigentilt.vision.detection.matching import require_same, with_outputs_of, with_steps_of
from eigentilt.vision.detection.verdict import Scored, Verdict
from eigentilt.vision.detection.views import shape_for
from eigentilt.vision.networks.classifier import Classifier, preprocessing_of, ready
from eigentilt.vision.networks.identity import Identity
from eigentilt.vision.preprocessing import require_input_size
from eigentilt.vision.preprocessing.readings import Readings
from eigentilt.vision.scorers.kp import KPScorer
from eigentilt.vision.scorers.probes import ProbeScorer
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
    turned_scores: tuple[float, ...] = field(default=(), repr=False)
    """For files that are read with and without a rotation: each of those images' higher score, upright or
    on its side, rising. A model is less sure of such an image, so `scores` would raise false alarms."""

    def __post_init__(self) -> None:
        require_input_size(self.image_shape[1:])
        if self.image_shape[0] not in (1, 3):
            raise InputError(f"Images have 1 or 3 channels, not {self.image_shape[0]}.")
        n_scores = self.n_images - conformal.training_size(self.n_images)
        may_turn = self.model.preprocessing is not None and self.model.preprocessing.exif_rotation is None
        for scores in (self.scores, self.turned_scores) if may_turn else (self.scores,):
            if len(scores) != n_scores or list(scores) != sorted(scores):
                raise InputError(
                    f"A calibration on {self.n_images} images must have {n_scores} rising scores."
                )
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
    """It refuses any classifier and any witness but the calibration's own.

    What the classifier leaves open is taken from the calibration, so `model` may be a copy of the one given.
    """

    model: Classifier
    calibration: Calibration
    witness: Classifier | None = None

    def __post_init__(self) -> None:
        calibration, shape = self.calibration, self.calibration.image_shape
        model = with_steps_of(ready(self.model), calibration.model.preprocessing)
        object.__setattr__(self, "model", with_outputs_of(model, calibration.model, shape))
        if calibration.witness and isinstance(self.witness, Classifier):
            witness = with_outputs_of(self.witness, calibration.witness, shape_for(self.witness, shape))
            object.__setattr__(self, "witness", witness)
        self._require_same_networks()

    @property
    def outdated(self) -> str | None:
        """Advice, if it is from format version 3 and screens other pixels than the model publishes."""
        own, published = self.model.preprocessing, self.model.published
        if not own or not published or own.library != "pillow-box":
            return None
        if replace(own, library="pillow").resizes_like(published):
            return None
        return (
            f"This detector keeps its own pre-processing, {own}, which is not the model's published one, "
            f"{published}. If your deployment uses the published one, attacks on it can pass. Run eigentilt "
            "calibrate again on your clean images, with the same model, to screen those pixels."
        )

    def scan(self, images: Tensor | Iterable[Image.Image], false_alarm_rate: float = 0.05) -> list[Verdict]:
        """A verdict per image. On average over calibrations, at most that share of clean ones is flagged.

        Parameters
        ----------
        images
            The model's own pixels, as one tensor. Or images as `PIL.Image.open` gives them, which are
            pre-processed as files are, and pass only if every usual reading of them does.
        false_alarm_rate
            The share of clean images that may be flagged.

        Examples
        --------
        >>> verdicts = detector.scan([Image.open("upload.jpg")])  # doctest: +SKIP
        """
        if hasattr(images, "shape") or not isinstance(images, Iterable):
            return self.scan_readings(
                [Readings({None: each}) for each in self.admitted(images)], false_alarm_rate
            )
        return self.scan_readings(list(map(self._readings_of, images)), false_alarm_rate)

    def scan_readings(self, files: Sequence[Readings], false_alarm_rate: float) -> list[Verdict]:
        calibration = self.calibration
        conformal.check_rate(false_alarm_rate, calibration.n_images)
        images = [image for file in files for image in file.images.values()]
        found, verdicts = iter(self.read(torch.stack(images)) if images else ()), []
        for file in files:
            scored = {reading: next(found) for reading in file.images}
            reading, (_, score, suggestion) = max(scored.items(), key=lambda pair: pair[1].score)
            clean_scores = calibration.turned_scores if file.turned else calibration.scores
            p_value = conformal.p_value(score, clean_scores, file.colourings)
            flagged = bool(p_value <= false_alarm_rate)
            suggested = suggestion if flagged else None
            verdicts.append(Verdict(scored[None].label, score, p_value, flagged, suggested, reading))
        return verdicts

    def read(self, images: Tensor) -> list[Scored]:
        """What each verdict rests on."""
        return self.calibration.scorer.read(self.model, self.witness, self.admitted(images))

    def score(self, images: Tensor) -> Tensor:
        """The scores of `scan` in float32 throughout, with gradients, so that others can attack them."""
        return self.calibration.scorer.scores(self.model, self.witness, self.admitted(images))

    def admitted(self, images: object) -> Tensor:
        """`images`, checked, on the model's device."""
        batch, shape = as_images(images), self.calibration.image_shape
        if batch.shape[1:] != shape:
            raise InputError(
                f"The detector was calibrated on images of shape {shape}, not {tuple(batch.shape[1:])}. "
                "Pre-process these the same way."
            )
        self._require_same_networks()
        return batch.to(self.model.device)

    def _readings_of(self, pil_image: object) -> Readings:
        if not isinstance(pil_image, Image.Image):
            raise InputError(
                f"Images must be one tensor or PIL images, not several of {type(pil_image).__name__}."
            )
        return Readings.of(pil_image, preprocessing_of(self.model))

    def _require_same_networks(self) -> None:
        calibration = self.calibration
        require_same("classifier", calibration.model, self.model, calibration.image_shape)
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
                given = self.witness.identity(shape)
                recorded = replace(recorded, preprocessing=given.preprocessing, transform=given.transform)
            require_same("witness", recorded, self.witness, shape)
