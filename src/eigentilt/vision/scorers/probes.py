"""The default detector's score: how rare an image's signals are among clean ones."""

from dataclasses import dataclass
from statistics import fmean
from typing import Literal, Self

import torch
from torch import Tensor

from eigentilt.errors import InputError, ModelError
from eigentilt.vision.acceleration.parallel import parallel_map
from eigentilt.vision.detection.clean_sample import CleanSample, CleanScores
from eigentilt.vision.detection.probe import Probe
from eigentilt.vision.detection.scorer import Assessment, CalibrationInputs, Scorer
from eigentilt.vision.detection.tails import Tail
from eigentilt.vision.detection.views import Views, shape_for
from eigentilt.vision.networks.classifier import Classifier

OVERLAP = 0.75  # the witness's two signals partly say the same, so its divergence counts a little less

LEAST_AGREEMENT = 0.25  # of a witness with the model, as a share of the way from guessing to always agreeing


@dataclass(frozen=True)
class ProbeScorer(Scorer):
    kind: Literal["probes"]
    probe: Probe
    tails: tuple[Tail, ...]
    """One for each signal."""
    uses = ("witness",)

    def __post_init__(self) -> None:
        if len(self.tails) not in (2, 4):
            raise InputError("A score has two tails, or four with a witness.")

    @property
    def needs_witness(self) -> bool:
        return len(self.tails) == 4

    @classmethod
    def calibrated(cls, inputs: CalibrationInputs) -> tuple[Self, CleanScores]:
        model, clean_images, witness, *_ = inputs
        if witness:
            _require_same_order(model, witness)

        def signals_of(images: Tensor) -> list[Tensor]:
            seen = _views_and_logits(Probe.for_shape(images.shape[1:]), model, witness, images)
            return [views.signals(logits.argmax(dim=1))[0].cpu() for views, logits in seen]

        clean = CleanSample(model, clean_images, signals_of)
        if witness:
            _require_agreement(witness, clean.every, len(model.response(clean.shape)))
        tails = tuple(map(Tail.fit, torch.stack(clean.training).T))
        scorer = cls("probes", Probe.for_shape(clean.shape), tails)
        return scorer, clean.scores(lambda signals: float(scorer.score(signals[None])))

    def score(self, signals: Tensor, softness: float = 0.0) -> Tensor:
        """The rarest of the first three signals, since one is enough, plus the margin lost on the witness.

        An attack asks for a soft maximum, to feel all the signals at once.
        """
        surprises = torch.stack([tail(column) for tail, column in zip(self.tails, signals.T, strict=True)])
        rivals = torch.cat([surprises[:2], OVERLAP * surprises[2:3]])
        rarest = softness * (rivals / softness).logsumexp(dim=0) if softness else rivals.amax(dim=0)
        return rarest + surprises[3:].sum(dim=0)

    def assess(self, model: Classifier, witness: Classifier | None, images: Tensor) -> list[Assessment]:
        found = []
        for views, logits in _views_and_logits(self.probe, model, witness, images):
            score = self.score(views.signals(label := logits.argmax(dim=1)))
            found.append(Assessment(logits[0], float(score), int(views.suggestions(label))))
        return found

    def scores(self, model: Classifier, witness: Classifier | None, images: Tensor) -> Tensor:
        views = (Views.of(self.probe, model, witness, each, Classifier.__call__) for each in images.split(4))
        return torch.cat([self.score(each.signals(each.image.argmax(dim=1))) for each in views]).float()

    def reconstructions(self, image: Tensor) -> dict[str, Tensor]:
        rebuilt, probed = self.probe.reconstruction(image[None])[0], self.probe(image[None])[0]
        return {f"{self.probe.rank} patch components": rebuilt, "The probe": probed}


def _views_and_logits(
    probe: Probe, model: Classifier, witness: Classifier | None, images: Tensor
) -> list[tuple[Views, Tensor]]:
    """Each image's views on the fast paths, and logits that give its float32 label."""

    @torch.no_grad()
    def look(image: Tensor) -> tuple[Views, Tensor]:
        views = Views.of(probe, model, witness, image[None])
        return views, model.checked_logits(image[None], views.image)

    shape = images.shape[1:]
    if model.suits_threads(shape) and (witness is None or witness.suits_threads(shape_for(witness, shape))):
        return parallel_map(look, images)
    return list(map(look, images))


def _require_same_order(model: Classifier, witness: Classifier) -> None:
    own, other = list(model.class_names or ()), list(witness.class_names or ())
    if own != other and sorted(own) == sorted(other):
        raise ModelError(f'The witness "{witness.name}" has the model\'s classes in another order.')


def _require_agreement(witness: Classifier, signals: list[Tensor], classes: int) -> None:
    """A wrong setting would give a detector that catches little, and no sign of why."""
    agreement, guessing = fmean(float(lost_margin) <= 0 for *_, lost_margin in signals), 1 / classes
    if agreement < guessing + LEAST_AGREEMENT * (1 - guessing):
        raise ModelError(
            f'The witness "{witness.name}" agrees with the model on {agreement:.0%} of the clean images, '
            f"where guessing gives {guessing:.1%}. Check its size, mean and std ({witness.settings}) "
            "and the order of its classes, or calibrate without it."
        )
