"""The (k, p) point: Algorithm 1 of Jere et al., with its forward passes made cheap."""

from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor

from eigentilt.vision.networks.classifier import Classifier, ready
from eigentilt.vision.ranks.cascade import BATCH, Cascade
from eigentilt.vision.reconstruction import falling_ranks, reconstruct_rows
from eigentilt.vision.tensors import as_images


@dataclass(frozen=True)
class KPPoint:
    label: int
    """The class of the full image."""
    k: int
    """The largest rank whose prediction differs from the full image's, or 0 if none does."""
    p: float
    """The probability of the class that wins at rank k. At k = 0 the image is its mean row."""
    p_original: float
    """The probability of `label` there."""
    label_at_k: int

    @classmethod
    def at(cls, label: int, k: int, logits: Tensor) -> "KPPoint":
        probabilities = logits.softmax(dim=0)
        return cls(label, k, float(probabilities.max()), float(probabilities[label]), int(logits.argmax()))


@torch.no_grad()
def kp_points(model: Classifier, images: Tensor) -> list[KPPoint]:
    """One point for each image. k is that of the float32 model: every rank above it is tried."""
    model = ready(model)
    return [_kp_point(model, image) for image in as_images(images)]


def _kp_point(model: Classifier, image: Tensor) -> KPPoint:
    cascade = Cascade(model, image)
    k, logits = _first_change(cascade, image) or (0, model.logits(reconstruct_rows(image[None], 0))[0])
    return KPPoint.at(cascade.label, k, logits)


def _first_change(cascade: Cascade, image: Tensor) -> tuple[int, Tensor] | None:
    """Going down from the top, since predictions flip back and forth and bisection would miss that."""
    candidates = falling_ranks(image)
    while batch := list(islice(candidates, BATCH)):
        ranks, images = zip(*batch, strict=True)
        if change := cascade.first_change(images, ranks[-1]):
            return ranks[change[0]], change[1]
    return None
