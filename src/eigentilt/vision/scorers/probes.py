"""The default detector's score: how rare an image's signals are among clean ones."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.vision.acceleration.parallel import parallel_map
from eigentilt.vision.detection.probe import Probe
from eigentilt.vision.detection.tails import Tail
from eigentilt.vision.detection.verdict import Scored
from eigentilt.vision.detection.views import Views, shape_for
from eigentilt.vision.networks.classifier import Classifier

OVERLAP = 0.75  # the witness's two signals partly say the same, so its divergence counts a little less


def looks(
    probe: Probe, model: Classifier, witness: Classifier | None, images: Tensor
) -> list[tuple[Views, Tensor]]:
    """Each image's views on the fast paths, and its float32 label.

    Images go one at a time, since in batches rounding could make a verdict depend on its neighbours.
    """

    @torch.no_grad()
    def look(image: Tensor) -> tuple[Views, Tensor]:
        views = Views.of(probe, model, witness, image[None])
        return views, model.labels(image[None], views.image)

    shape = images.shape[1:]
    if model.suits_threads(shape) and (witness is None or witness.suits_threads(shape_for(witness, shape))):
        return parallel_map(look, images)
    return list(map(look, images))


@dataclass(frozen=True)
class ProbeScorer:
    kind: Literal["probes"]
    probe: Probe
    tails: tuple[Tail, ...]
    """One for each signal."""

    def __post_init__(self) -> None:
        if len(self.tails) not in (2, 4):
            raise InputError("A score has two tails, or four with a witness.")

    @property
    def needs_witness(self) -> bool:
        return len(self.tails) == 4

    def score(self, signals: Tensor, softness: float = 0.0) -> Tensor:
        """The rarest of the first three signals, since one is enough, plus the witness's doubt.

        An attack asks for a soft maximum, to feel all the signals at once.
        """
        surprises = torch.stack([tail(column) for tail, column in zip(self.tails, signals.T, strict=True)])
        rivals = torch.cat([surprises[:2], OVERLAP * surprises[2:3]])
        rarest = softness * (rivals / softness).logsumexp(dim=0) if softness else rivals.amax(dim=0)
        return rarest + surprises[3:].sum(dim=0)

    def read(self, model: Classifier, witness: Classifier | None, images: Tensor) -> list[Scored]:
        return [
            Scored(int(label), float(self.score(views.signals(label))), int(views.suggestions(label)))
            for views, label in looks(self.probe, model, witness, images)
        ]

    def scores(self, model: Classifier, witness: Classifier | None, images: Tensor) -> Tensor:
        views = (Views.of(self.probe, model, witness, each, Classifier.__call__) for each in images.split(4))
        return torch.cat([self.score(each.signals(each.image.argmax(dim=1))) for each in views]).float()

    def reconstructions(self, image: Tensor) -> dict[str, Tensor]:
        """The reconstructions that a report shows."""
        rebuilt, probed = self.probe.reconstruction(image[None])[0], self.probe(image[None])[0]
        return {f"{self.probe.rank} patch components": rebuilt, "The probe": probed}
