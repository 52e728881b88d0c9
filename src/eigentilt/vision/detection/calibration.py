"""Make a detector from clean images alone."""

from statistics import fmean

import torch
from torch import Tensor

from eigentilt.errors import ModelError
from eigentilt.vision.detection.clean_sample import CleanSample, Images
from eigentilt.vision.detection.detector import Detector
from eigentilt.vision.detection.probe import Probe
from eigentilt.vision.detection.probe_score import ProbeScorer, look
from eigentilt.vision.detection.tails import Tail
from eigentilt.vision.networks.classifier import Classifier, ready

LEAST_AGREEMENT = 0.25


def calibrate(
    model: Classifier,
    clean_images: Images,
    *,
    witness: Classifier | None = None,
    description: str = "the user's own images",
) -> Detector:
    """Calibrate on one tensor of clean images, or on batches of them. Duplicates are dropped.

    They must be like the images to be screened, and not the training images of the model or the witness,
    which are surer of those: new clean images would then raise more alarms than the chosen rate.
    `witness` is a second classifier with the same classes. With one, more attacks are caught.
    """
    model, witness = ready(model), None if witness is None else ready(witness)

    def signals_of(image: Tensor) -> Tensor:
        views, label = look(Probe.for_shape(image.shape), model, witness, image.to(model.device))
        return views.signals(label)[0].cpu()

    clean = CleanSample(clean_images, signals_of)
    if witness:
        _require_agreement(witness, [*clean.fitted, *clean.ranked])
    tails = tuple(map(Tail.fit, torch.stack(clean.fitted).T))
    scorer = ProbeScorer("probes", Probe.for_shape(clean.shape), tails)
    scores = scorer.score(torch.stack(clean.ranked)).tolist()
    return clean.detector(model, scorer, scores, description, witness=witness)


def _require_agreement(witness: Classifier, signals: list[Tensor]) -> None:
    """Classes in another order would give a detector that catches little, and no sign of why."""
    if (agreement := fmean(float(doubt) <= 0 for *_, doubt in signals)) < LEAST_AGREEMENT:
        raise ModelError(
            f'The witness "{witness.name}" agrees with the model on {agreement:.0%} of the clean images. '
            "Check its mean, its std and the order of its classes, or calibrate without it."
        )
