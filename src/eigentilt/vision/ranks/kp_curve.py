"""The curve behind a (k, p) point: what the classifier answers at every rank."""

from dataclasses import dataclass, field
from itertools import islice

import torch
from torch import Tensor

from eigentilt.vision.networks.classifier import Classifier, ready
from eigentilt.vision.ranks.cascade import BATCH
from eigentilt.vision.ranks.kp import KPPoint
from eigentilt.vision.reconstruction import falling_ranks, reconstruct_rows
from eigentilt.vision.tensors import as_images


@dataclass(frozen=True, eq=False)
class KPCurve:
    point: KPPoint
    probabilities: Tensor = field(repr=False)
    """Ranks × classes, from the mean row alone at rank 0 to the full image."""


@torch.no_grad()
def kp_curves(model: Classifier, images: Tensor) -> list[KPCurve]:
    """In float32 at every rank, so it takes longer than `kp_points`."""
    model = ready(model)
    return [_kp_curve(model, image) for image in as_images(images)]


def _kp_curve(model: Classifier, image: Tensor) -> KPCurve:
    falling, images = [model.logits(image[None])], (rebuilt for _, rebuilt in falling_ranks(image))
    while batch := list(islice(images, BATCH)):
        falling.append(model.logits(torch.stack(batch)))
    logits = torch.cat([*falling, model.logits(reconstruct_rows(image[None], 0))]).flip(0)
    labels = logits.argmax(dim=1).tolist()
    k = max((rank for rank, label in enumerate(labels) if label != labels[-1]), default=0)
    return KPCurve(KPPoint.at(labels[-1], k, logits[k]), logits.softmax(dim=1))
