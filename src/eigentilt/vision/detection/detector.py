"""A classifier with a calibration: verdicts at a chosen false-alarm rate."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from eigentilt.errors import InputError, ModelError
from eigentilt.formatting import Section, counted
from eigentilt.results import Result
from eigentilt.vision.copies import SKETCH_SIZE, Sources
from eigentilt.vision.detection import conformal
from eigentilt.vision.detection.matching import require_same, with_outputs_of, with_steps_of
from eigentilt.vision.detection.scorer import Assessment, Scorer
from eigentilt.vision.detection.verdict import FileVerdict, Verdict
from eigentilt.vision.detection.views import shape_for
from eigentilt.vision.networks.classifier import Classifier, preprocessing_of, ready
from eigentilt.vision.networks.identity import Identity
from eigentilt.vision.preprocessing import require_input_size
from eigentilt.vision.preprocessing.readings import Readings
from eigentilt.vision.progress import Progress, no_progress
from eigentilt.vision.results import FileError
from eigentilt.vision.tensors import as_images

SHIPPED_SOURCE = "shipped"


@dataclass(frozen=True)
class Calibration:
    """All that a detector file holds.

    Attributes
    ----------
    description
        What the clean images were. The false-alarm rate holds for images like them.
    n_images, n_duplicates, image_shape
        How many distinct images there were, how many copies were dropped, and their C, H and W.
    model, witness
        What identifies each network: its name, a hash of its weights and its pre-processing.
    scorer
        The method's numbers.
    scores
        The rising scores of the clean images that the method was not trained on.

    Examples
    --------
    >>> detector.calibration.image_shape
    (3, 24, 24)
    """

    description: str
    n_images: int
    n_duplicates: int
    image_shape: tuple[int, int, int]
    model: Identity
    witness: Identity | None
    scorer: Scorer
    scores: tuple[float, ...] = field(repr=False)
    sketches: bytes = field(repr=False)
    """A sketch of every image seen, in little-endian float32, so that an evaluation can leave those out."""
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
        """The 95% interval that the sample's size leaves for this calibration's true false-alarm rate.

        Parameters
        ----------
        false_alarm_rate
            The chosen rate.

        Returns
        -------
        tuple of float
            The low and the high end.

        Examples
        --------
        >>> [round(end, 3) for end in detector.calibration.rate_interval(0.05)]
        [0.001, 0.168]
        """
        conformal.check_rate(false_alarm_rate, self.n_images)
        return conformal.rate_interval(false_alarm_rate, len(self.scores))


@dataclass(frozen=True, repr=False)
class Detector(Result):
    """A classifier with a calibration, which gives verdicts at a chosen false-alarm rate.

    Get one from `calibrate`, `calibrate_files` or `load_detector`. It refuses any classifier and any witness
    but the calibration's own.

    Attributes
    ----------
    model
        The classifier. It may be a copy of the one given, completed from the calibration.
    calibration
        All that a detector file holds.
    witness
        The second classifier, if there is one.
    source
        The file that it was loaded from, `"shipped"` or `"unsaved"`.

    Examples
    --------
    >>> detector = vision.calibrate(model, clean_images)
    >>> len(detector.scan(images))
    4
    """

    model: Classifier
    calibration: Calibration
    witness: Classifier | None = None
    source: str = field(default="unsaved", compare=False)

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
        """Give each image a verdict.

        Parameters
        ----------
        images
            The model's own pixels, as one N × C × H × W tensor in [0, 1]. Or PIL images, which are
            pre-processed as files are, and pass only if every usual reading of them does.
        false_alarm_rate
            On average over calibrations, at most this share of clean images is flagged.

        Returns
        -------
        list of Verdict
            In the order of the images.

        Examples
        --------
        >>> [verdict.flagged for verdict in detector.scan(images[:2])]
        [False, False]
        """
        if hasattr(images, "shape") or not isinstance(images, Iterable):
            return self.scan_readings(
                [Readings({None: each}) for each in self.checked(images)], false_alarm_rate
            )
        return self.scan_readings(list(map(self._readings_of, images)), false_alarm_rate)

    def scan_files(
        self,
        items: Any,
        false_alarm_rate: float = 0.05,
        *,
        report: str | Path | None = None,
        scheduler: str | None = None,
        progress: Progress = no_progress,
    ) -> Generator[FileVerdict | FileError, None, None]:
        """Screen files, as `eigentilt scan` does. The work is done as the results are taken.

        Parameters
        ----------
        items
            A path, a folder, bytes, a binary file object or a PIL image, or any iterable of those.
        false_alarm_rate
            On average over calibrations, at most this share of clean images is flagged.
        report
            An HTML file to write once the results have been taken, with the flagged images first.
        scheduler
            The address of a Dask scheduler, whose workers then do the work. The items must be paths.
        progress
            Called with what is being done, the count finished and the total.

        Yields
        ------
        FileVerdict or FileError
            One for each file, in order. Its `verdict` is `"passed"`, `"flagged"` or `"error"`.

        Examples
        --------
        >>> [result.verdict for result in detector.scan_files(["uploads/0.png", b"no image"])]
        ['passed', 'error']
        """
        from eigentilt.workflows.scan import scan_files

        return scan_files(self, items, false_alarm_rate, report, scheduler, progress)

    def scan_readings(self, files: Sequence[Readings], false_alarm_rate: float) -> list[Verdict]:
        calibration, name_of = self.calibration, self.model.class_name
        conformal.check_rate(false_alarm_rate, calibration.n_images)
        images = [image for file in files for image in file.images.values()]
        found, verdicts = iter(self.assess(torch.stack(images)) if images else ()), []
        for file in files:
            assessed = {reading: next(found) for reading in file.images}
            reading, (_, score, suggested) = max(assessed.items(), key=lambda pair: pair[1].score)
            clean_scores = calibration.turned_scores if file.turned else calibration.scores
            p_value = conformal.p_value(score, clean_scores, file.colourings)
            flagged, logits = bool(p_value <= false_alarm_rate), assessed[None].logits
            label, suggested = int(logits.argmax()), suggested if flagged else None
            names = name_of(label), None if suggested is None else name_of(suggested)
            probability = float(logits.softmax(dim=0)[label])
            verdicts.append(Verdict(label, score, p_value, flagged, suggested, reading, *names, probability))
        return verdicts

    def assess(self, images: Tensor) -> list[Assessment]:
        return self.calibration.scorer.assess(self.model, self.witness, self.checked(images))

    def to_dict(self) -> dict[str, Any]:
        """The main facts. `save_detector` writes everything."""
        facts = {
            name: getattr(self.calibration, name) for name in ("description", "n_images", "n_duplicates")
        }
        return {"model": self.model.name, "witness": self.witness and self.witness.name, **facts}

    def _summary(self) -> list[Section]:
        count, networks = self.calibration.n_images, {"Model": self.model, "Witness": self.witness}
        sample = (
            f"A detector from {count:,} clean images ({self.calibration.description}): "
            f"{conformal.training_size(count):,} are for training and {len(self.calibration.scores):,} set "
            f"the p-values. Dropped {counted(self.calibration.n_duplicates, 'duplicate')}."
        )
        return [[sample, *(f"{role}: {it.name} ({it.settings})." for role, it in networks.items() if it)]]

    def score(self, images: Tensor) -> Tensor:
        """The scores of `scan` as a tensor, in float32 throughout, so that others can attack them.

        Parameters
        ----------
        images
            N × C × H × W in [0, 1].

        Returns
        -------
        Tensor
            N scores, higher when more suspicious. Gradients flow through them, except for the method "kp".

        Examples
        --------
        >>> detector.score(images.clone().requires_grad_()).requires_grad
        True
        """
        return self.calibration.scorer.scores(self.model, self.witness, self.checked(images))

    def checked(self, images: object) -> Tensor:
        """Check the images and the networks against the calibration, and move the images to the model."""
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
