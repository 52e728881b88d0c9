"""The curve behind a (k, p) point: what the classifier answers at every rank."""

from dataclasses import dataclass, field
from itertools import islice

import torch
from torch import Tensor

from eigentilt.vision.networks.classifier import Classifier, ready
from eigentilt.vision.ranks.cascade import BATCH
from eigentilt.vision.ranks.kp import KPPoint
from eigentilt.vision.reconstruction import falling_ranks, reconstruct_rows
from eigentilt.vision.results import ImageResult
from eigentilt.vision.tensors import as_images


@dataclass(frozen=True, eq=False, repr=False)
class KPCurve(ImageResult):
    """What the classifier answers at every rank of one image.

    Attributes
    ----------
    point
        The image's `KPPoint`.
    probabilities
        Ranks × classes, from the mean row alone at rank 0 to the full image. `to_dict` leaves them out.

    Examples
    --------
    >>> vision.kp_curves(model, images)[0].probabilities.shape
    torch.Size([25, 5])
    """

    point: KPPoint
    probabilities: Tensor = field(repr=False)

    def _line(self) -> str:
        return f"{self.point}; with the probabilities at {len(self.probabilities)} ranks"


@torch.no_grad()
def kp_curves(model: Classifier, images: Tensor) -> list[KPCurve]:
    """Find each image's class probabilities at every rank. All is in float32, so `kp_points` is faster.

    Parameters
    ----------
    model
        The classifier.
    images
        N × C × H × W in [0, 1].

    Returns
    -------
    list of KPCurve

    Examples
    --------
    >>> vision.kp_curves(model, images)[0].point.k == vision.kp_points(model, images)[0].k
    True
    """
    model = ready(model)
    return [_kp_curve(model, image) for image in as_images(images)]


def _kp_curve(model: Classifier, image: Tensor) -> KPCurve:
    falling, images = [model.logits(image[None])], (rebuilt for _, rebuilt in falling_ranks(image))
    while batch := list(islice(images, BATCH)):
        falling.append(model.logits(torch.stack(batch)))
    logits = torch.cat([*falling, model.logits(reconstruct_rows(image[None], 0))]).flip(0)
    labels = logits.argmax(dim=1).tolist()
    k = max((rank for rank, label in enumerate(labels) if label != labels[-1]), default=0)
    return KPCurve(KPPoint.at(model, labels[-1], k, logits[k]), logits.softmax(dim=1))
