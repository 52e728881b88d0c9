"""Two signals of tampering, each from the classifier's view of one reconstruction."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from eigentilt.vision.classifier import Classifier
from eigentilt.vision.reconstruction import reconstruct_patches, reconstruct_rows
from eigentilt.vision.tails import Tail, combined_score
from eigentilt.vision.tensors import margins


@dataclass(frozen=True)
class Probes:
    """A weak attack loses its margin as soon as the last row components go: the light probe.

    A strong one survives that, but has pushed the true class far down. The heavy probe, a few patch
    components, brings that class back and so diverges from the full image.
    """

    row_rank: int
    patch_rank: int = 12
    patch_size: int = 8
    patch_stride: int = 4

    @classmethod
    def for_height(cls, height: int) -> "Probes":
        return cls(row_rank=max(round(height * 96 / 224), 1))

    def signals(self, model: Classifier, images: Tensor) -> Tensor:
        """N × 2, higher when more suspicious. Gradients flow through them."""
        light, heavy = self._pictures(images)
        return _signals(model(images), model(light), model(heavy))

    @torch.no_grad()
    def measure(self, model: Classifier, image: Tensor) -> tuple[int, Tensor]:
        """One image's float32 label and its signals, on the fast paths.

        Batches would be a tenth faster, but then rounding could make a verdict depend on its neighbours.
        """
        full = model.logits(image[None])
        light, heavy = model.rough_logits(torch.cat(self._pictures(image[None]))).split(1)
        return int(full.argmax()), _signals(full, light, heavy)[0]

    def _pictures(self, images: Tensor) -> tuple[Tensor, Tensor]:
        heavy = reconstruct_patches(images, self.patch_rank, self.patch_size, self.patch_stride)
        return reconstruct_rows(images, self.row_rank), heavy


@dataclass(frozen=True)
class ProbeScorer:
    """The default detector's score."""

    kind: Literal["probes"]
    probes: Probes
    tails: tuple[Tail, Tail]

    def measure(self, model: Classifier, image: Tensor) -> tuple[int, float]:
        label, signals = self.probes.measure(model, image)
        return label, float(combined_score(self.tails, signals[None]))

    def scores(self, model: Classifier, images: Tensor) -> Tensor:
        signals = [self.probes.signals(model, batch) for batch in images.split(8)]
        return combined_score(self.tails, torch.cat(signals)).float()


def _signals(full: Tensor, light: Tensor, heavy: Tensor) -> Tensor:
    log_full, log_heavy = full.double().log_softmax(dim=1), heavy.double().log_softmax(dim=1)
    divergence = (log_heavy.exp() * (log_heavy - log_full)).sum(dim=1)
    return torch.stack([-margins(light, full.argmax(dim=1)).double(), divergence], dim=1)
