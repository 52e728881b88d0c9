"""Rebuild each image from its own leading principal components."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from eigentilt.errors import InputError
from eigentilt.vision.tensors import as_images


def reconstruct_rows(images: Tensor, rank: int) -> Tensor:
    """Row PCA as in Jere et al.: rows are the samples, the mean row is removed, the result is clipped."""
    images = as_images(images)
    mean, centred = _centred_rows(images)
    kept = _Projector.apply(centred @ centred.mT, _checked_rank(rank)) @ centred
    return _as_pixels(kept + mean, images.shape[1])


def falling_ranks(image: Tensor) -> Iterator[tuple[int, Tensor]]:
    """Every row reconstruction of one image, from all components but one down to a single one."""
    mean, centred = (part[0] for part in _centred_rows(image[None]))
    patterns = torch.linalg.eigh(centred @ centred.T).eigenvectors.T.flip(0)[: min(centred.shape)]
    weights, rows = patterns @ centred, mean + centred
    for rank in range(len(patterns) - 1, 0, -1):
        rows.addr_(patterns[rank], weights[rank], alpha=-1)
        yield rank, _as_pixels(rows[None], len(image))[0]


def reconstruct_patches(images: Tensor, rank: int, size: int = 8, stride: int = 4) -> Tensor:
    """PCA over the image's own square patches, with overlaps averaged and the result clipped."""
    images = as_images(images)
    height, width = images.shape[2:]
    if not 1 <= stride <= size <= min(height, width):
        raise InputError(f"Patches of {size} pixels, every {stride}, do not fit {height} × {width} images.")
    padded = functional.pad(
        images, (0, (size - width) % stride, 0, (size - height) % stride), mode="replicate"
    )
    windows = padded.unfold(2, size, stride).unfold(3, size, stride)
    patches = windows.permute(0, 1, 4, 5, 2, 3).flatten(1, 3).flatten(2)  # one in each column
    mean = patches.mean(dim=2, keepdim=True)
    centred = patches - mean
    projector = _Projector.apply((centred @ centred.mT).double(), _checked_rank(rank)).float()
    rebuilt, canvas = torch.baddbmm(mean, projector, centred), tuple(padded.shape[2:])
    overlaps = functional.fold(torch.ones_like(patches[:1, : size * size]), canvas, size, stride=stride)
    return (functional.fold(rebuilt, canvas, size, stride=stride) / overlaps)[..., :height, :width].clamp(
        0, 1
    )


class _Projector(torch.autograd.Function):
    """The projector onto a Gram matrix's leading eigenvectors.

    The gradient of `eigh` itself divides by every gap, and flat regions of a picture make many of them
    zero. The projector's needs only the gaps across the cut.
    """

    @staticmethod
    def forward(context: Any, gram: Tensor, rank: int) -> Tensor:
        values, vectors = torch.linalg.eigh(gram)
        context.save_for_backward(values, vectors)
        context.cut = max(gram.shape[-1] - rank, 0)
        kept: Tensor = vectors[..., context.cut :]
        return kept @ kept.mT

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, None]:
        (values, vectors), cut = context.saved_tensors, context.cut
        dropped, kept = vectors[..., :cut], vectors[..., cut:]
        gaps = values[..., None, cut:] - values[..., :cut, None]
        inverse_gaps = torch.where(gaps > 1e-12 * values[..., -1:, None].abs(), 1 / gaps, 0)
        across: Tensor = dropped.mT @ (upstream + upstream.mT) @ kept
        return dropped @ (across * inverse_gaps) @ kept.mT, None


def _centred_rows(images: Tensor) -> tuple[Tensor, Tensor]:
    """In float64, since the Gram matrix squares the range of the singular values."""
    rows = images.permute(0, 2, 3, 1).flatten(2).double()
    mean = rows.mean(dim=1, keepdim=True)
    return mean, rows - mean


def _as_pixels(rows: Tensor, channels: int) -> Tensor:
    return torch.unflatten(rows.float().clamp(0, 1), 2, (-1, channels)).permute(0, 3, 1, 2)


def _checked_rank(rank: object) -> int:
    if not isinstance(rank, Integral) or int(rank) < 0:
        raise InputError(f"A rank must be a whole number, 0 or more, not {rank!r}.")
    return int(rank)
