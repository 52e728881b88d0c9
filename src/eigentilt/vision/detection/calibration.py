"""Make a detector from clean images alone."""

from statistics import fmean

import torch
from torch import Tensor

from eigentilt.errors import ModelError
from eigentilt.vision.detection.clean_sample import CleanSample, Images
from eigentilt.vision.detection.detector import Detector
from eigentilt.vision.detection.probe import Probe
from eigentilt.vision.detection.tails import Tail
from eigentilt.vision.networks.classifier import Classifier, ready
from eigentilt.vision.networks.identity import fixed_pattern
from eigentilt.vision.scorers.probes import ProbeScorer, looks

LEAST_AGREEMENT = 0.25  # of the way from guessing to always agreeing


def calibrate(
    model: Classifier,
    clean_images: Images,
    *,
    witness: Classifier | None = None,
    description: str = "the user's own images",
) -> Detector:
    """Calibrate on one tensor of clean images, on batches of them, or on PIL images. Duplicates are dropped.

    They must be like the images to be screened, and not the training images of the model or the witness,
    which are surer of those: new clean images would then raise more alarms than the chosen rate.
    `witness` is a second classifier with the same classes. With one, more attacks are caught.
    """
    model, witness = ready(model), None if witness is None else ready(witness)
    if witness:
        _require_same_order(model, witness)

    def signals_of(images: Tensor) -> list[Tensor]:
        seen = looks(Probe.for_shape(images.shape[1:]), model, witness, images)
        return [views.signals(label)[0].cpu() for views, label in seen]

    clean = CleanSample(model, clean_images, signals_of)
    if witness:
        classes = model.logits(fixed_pattern(clean.shape)).shape[1]
        _require_agreement(witness, clean.every, classes)
    tails = tuple(map(Tail.fit, torch.stack(clean.training).T))
    scorer = ProbeScorer("probes", Probe.for_shape(clean.shape), tails)
    return clean.detector(scorer, lambda each: float(scorer.score(each[None])), description, witness=witness)


def _require_same_order(model: Classifier, witness: Classifier) -> None:
    own, other = list(model.class_names or ()), list(witness.class_names or ())
    if own != other and sorted(own) == sorted(other):
        raise ModelError(f'The witness "{witness.name}" has the model\'s classes in another order.')


def _require_agreement(witness: Classifier, signals: list[Tensor], classes: int) -> None:
    """A wrong setting would give a detector that catches little, and no sign of why."""
    agreement, guessing = fmean(float(tolerance) <= 0 for *_, tolerance in signals), 1 / classes
    if agreement < guessing + LEAST_AGREEMENT * (1 - guessing):
        raise ModelError(
            f'The witness "{witness.name}" agrees with the model on {agreement:.0%} of the clean images, '
            f"where guessing gives {guessing:.1%}. Check its size, mean and std ({witness.settings}) "
            "and the order of its classes, or calibrate without it."
        )
