"""Detectors, baselines and users' scoring functions, behind one interface."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.vision.copies import digest
from eigentilt.vision.detection.detector import Calibration, Detector
from eigentilt.vision.evaluation import baselines
from eigentilt.vision.evaluation.store import EvaluationStore
from eigentilt.vision.networks.classifier import Classifier
from eigentilt.vision.scorers.custom import CustomScorer, ScoringFunction, checked_scores

BASELINES = {"margin": baselines.margin, "feature squeezing": baselines.feature_squeezing}


@dataclass(frozen=True)
class NamedDetector:
    name: str
    function: ScoringFunction
    key: str | None = None
    """What its scores are kept under. A user's function has none, since an edit to it could not be seen."""
    detector: Detector | None = None

    @property
    def calibration(self) -> Calibration | None:
        return self.detector.calibration if self.detector else None

    def scores(self, images: list[Tensor], store: EvaluationStore) -> list[float]:
        if self.key is None:
            return self._checked_scores(images)
        by_key = dict(zip(keys := [f"{self.key} {digest(image)}" for image in images], images, strict=True))
        known = store.scores(by_key)
        missing = [key for key in by_key if key not in known]
        fresh = dict(zip(missing, self._checked_scores([by_key[key] for key in missing]), strict=True))
        store.keep_scores(fresh)
        return list(map((known | fresh).__getitem__, keys))

    def _checked_scores(self, images: list[Tensor]) -> list[float]:
        return checked_scores(self.function, torch.stack(images), self.name).tolist() if images else []


def named_detectors(
    model: Classifier, detectors: Mapping[str, Detector | ScoringFunction], with_baselines: bool
) -> list[NamedDetector]:
    if not isinstance(detectors, Mapping):
        raise InputError('Give each detector a name: detectors={"mine": detector}.')
    if taken := detectors.keys() & BASELINES.keys():
        raise InputError(f'"{min(taken)}" is the name of a baseline. Give the detector another.')
    own = [_named(name, detector) for name, detector in detectors.items()]
    others = [NamedDetector(name, partial(baseline, model), name) for name, baseline in BASELINES.items()]
    return own + others if with_baselines else own


def _named(name: str, detector: Detector | ScoringFunction) -> NamedDetector:
    if isinstance(detector, Detector):
        calibration = detector.calibration
        settings = repr((calibration.model, calibration.witness, calibration.scorer))
        is_custom = isinstance(calibration.scorer, CustomScorer)
        key = None if is_custom else hashlib.sha256(settings.encode()).hexdigest()
        return NamedDetector(
            name, lambda images: [each.score for each in detector.assess(images)], key, detector
        )
    if not callable(detector):
        raise InputError(f'"{name}" is a {type(detector).__name__}, not a detector or a scoring function.')
    return NamedDetector(name, detector)
