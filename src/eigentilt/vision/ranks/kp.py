"""The (k, p) point: Algorithm 1 of Jere et al., with its forward passes made cheap."""

from dataclasses import dataclass, field
from itertools import islice

import torch
from torch import Tensor

from eigentilt.vision.networks.classifier import Classifier, ready
from eigentilt.vision.ranks.cascade import BATCH, Cascade
from eigentilt.vision.reconstruction import falling_ranks, reconstruct_rows
from eigentilt.vision.results import ImageResult, described
from eigentilt.vision.tensors import as_images


@dataclass(frozen=True, repr=False)
class KPPoint(ImageResult):
    """The (k, p) point of one image.

    Attributes
    ----------
    label, label_name
        The class of the full image, and its name if it has one.
    k
        The largest rank whose prediction differs from the full image's, or 0 if none does.
    p
        The probability of the class that wins at rank k. At k = 0 the image is its mean row.
    p_original
        The probability of `label` there.
    label_at_k
        The class that wins there.

    Examples
    --------
    >>> point = vision.kp_points(model, images)[0]
    >>> point.p >= point.p_original
    True
    """

    label: int
    k: int
    p: float
    p_original: float
    label_at_k: int
    label_name: str | None = None
    name_at_k: str | None = field(default=None, repr=False)

    @staticmethod
    def at(model: Classifier, label: int, k: int, logits: Tensor) -> "KPPoint":
        shares, winner = logits.softmax(dim=0), int(logits.argmax())
        names = map(model.class_name, (label, winner))
        return KPPoint(label, k, float(shares.max()), float(shares[label]), winner, *names)

    def _line(self, subject: str = "") -> str:
        change = (
            f"turns into {described(self.label_at_k, self.name_at_k)}" if self.k else "holds at every rank"
        )
        return (
            f"k = {self.k:<3}  p = {self.p:.3f}  {subject}{described(self.label, self.label_name)} {change}"
        )


@torch.no_grad()
def kp_points(model: Classifier, images: Tensor) -> list[KPPoint]:
    """Find each image's (k, p) point. k is that of the float32 model, and every rank above it is tried.

    Parameters
    ----------
    model
        The classifier.
    images
        N × C × H × W in [0, 1].

    Returns
    -------
    list of KPPoint

    Examples
    --------
    >>> [point.k < 24 for point in vision.kp_points(model, images[:2])]
    [True, True]
    """
    model = ready(model)
    return [_kp_point(model, image) for image in as_images(images)]


def _kp_point(model: Classifier, image: Tensor) -> KPPoint:
    cascade = Cascade(model, image)
    k, logits = _first_change(cascade, image) or (0, model.logits(reconstruct_rows(image[None], 0))[0])
    return KPPoint.at(model, cascade.label, k, logits)


def _first_change(cascade: Cascade, image: Tensor) -> tuple[int, Tensor] | None:
    """Going down from the top, since predictions flip back and forth and bisection would miss that."""
    candidates = falling_ranks(image)
    while batch := list(islice(candidates, BATCH)):
        ranks, images = zip(*batch, strict=True)
        if change := cascade.first_change(images, ranks[-1]):
            return ranks[change[0]], change[1]
    return None
