"""The (k, p) point: Algorithm 1 of Jere et al., with its forward passes made cheap."""

from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor

from eigentilt.vision.classifier import Classifier, ready
from eigentilt.vision.fast_path import fastest_dtype
from eigentilt.vision.reconstruction import falling_ranks, reconstruct_rows
from eigentilt.vision.tensors import as_images, margins

BATCH = 4  # as fast per image as larger ones, and less is wasted past k
# A rough margin is trusted beyond this many RMS errors. docs/benchmarks.md has the largest one seen.
ERRORS_OF_DOUBT = 14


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


@torch.no_grad()
def kp_points(model: Classifier, images: Tensor) -> list[KPPoint]:
    """One point for each image. k is that of the float32 model: every rank above it is tried."""
    model = ready(model)
    return [_kp_point(model, image) for image in as_images(images)]


def _kp_point(model: Classifier, image: Tensor) -> KPPoint:
    full = model.logits(image[None])[0]
    label = int(full.argmax())
    k, logits = _first_change(model, image, full) or (0, model.logits(reconstruct_rows(image[None], 0))[0])
    probabilities = logits.softmax(dim=0)
    return KPPoint(label, k, float(probabilities.max()), float(probabilities[label]), int(logits.argmax()))


def _first_change(model: Classifier, image: Tensor, full: Tensor) -> tuple[int, Tensor] | None:
    """Going down from the top, since predictions flip back and forth and bisection would miss that."""
    label, doubt = full.argmax(), None
    # The image itself rides in the first batch, where it shows the rough path's error.
    candidates, batch = falling_ranks(image), [(image.shape[1], image)]
    while batch := batch + list(islice(candidates, BATCH - len(batch))):
        pictures = [picture for _, picture in batch]
        rough = model.rough_logits(torch.stack(pictures + pictures[-1:] * (BATCH - len(batch))))
        if doubt is None:
            doubt = _doubt(model, image, rough[0], full)
        for (rank, picture), logits, margin in zip(
            batch, rough, margins(rough, label.expand(BATCH)), strict=False
        ):
            if margin > doubt or picture is image:
                continue
            exact = model.logits(picture[None])[0]
            if exact.argmax() != label:
                return rank, exact
            doubt = max(doubt, _doubt_from(logits[None], exact[None]))
        batch = []
    return None


def _doubt(model: Classifier, image: Tensor, rough: Tensor, exact: Tensor) -> float:
    """The rough margin below which a prediction for this image must be checked in float32."""
    doubt = _doubt_from(rough[None], exact[None])
    if len(exact) >= 100:
        return doubt
    # Few classes are too small a sample of the error, so it is measured on more pictures.
    ranks = [round(image.shape[1] * 0.7**step) for step in range(1, 2 * BATCH + 1)]
    batches = torch.cat([reconstruct_rows(image[None], rank) for rank in ranks]).split(BATCH)
    return max(doubt, *(_doubt_from(model.rough_logits(batch), model.logits(batch)) for batch in batches))


def _doubt_from(rough: Tensor, exact: Tensor) -> float:
    # The largest logits are also rounded the most, and they are the ones that decide.
    rounding = max(torch.finfo(fastest_dtype()).eps / 2, 1e-4) * exact.abs().max()
    return float(ERRORS_OF_DOUBT * (rough - exact).var(dim=1).mean().sqrt() + rounding)
