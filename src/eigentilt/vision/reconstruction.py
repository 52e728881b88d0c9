"""Rebuild each image from its own leading principal components."""

from collections.abc import Iterator
from contextlib import suppress
from numbers import Integral
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from eigentilt.errors import InputError
from eigentilt.vision.host import full_precision
from eigentilt.vision.tensors import as_images

STRIP = 64  # rows of a Gram matrix that are computed together


def reconstruct_rows(images: Tensor, rank: int) -> Tensor:
    """Rebuild each image from the leading principal components of its own rows, as in Jere et al.

    Parameters
    ----------
    images
        N × C × H × W in [0, 1].
    rank
        The number of components to keep.

    Returns
    -------
    Tensor
        Images of the same shape, clipped to [0, 1]. Gradients flow through them.

    Examples
    --------
    >>> torch.allclose(vision.reconstruct_rows(images, 24), images, atol=1e-5)
    True
    """
    images = as_images(images)
    mean, centred = _centred_rows(images)
    kept = _Projection.apply(centred, _checked_rank(rank))
    return _as_pixels(kept + mean, images.shape[1])


def falling_ranks(image: Tensor) -> Iterator[tuple[int, Tensor]]:
    """Every row reconstruction of one image, from all components but one down to a single one."""
    mean, centred = (part[0] for part in _centred_rows(image[None]))
    patterns = torch.linalg.eigh(centred @ centred.T).eigenvectors.T.flip(0)[: min(centred.shape)]
    weights, rows = patterns @ centred, mean + centred
    for rank in range(len(patterns) - 1, 0, -1):
        rows.addr_(patterns[rank], weights[rank], alpha=-1)
        yield rank, _as_pixels(rows[None], len(image))[0]


@full_precision()
def reconstruct_patches(images: Tensor, rank: int, size: int = 8, stride: int = 4) -> Tensor:
    """Rebuild each image from the leading principal components of its own square patches.

    Parameters
    ----------
    images
        N × C × H × W in [0, 1].
    rank
        The number of components to keep.
    size, stride
        The side of a patch and the step between two, in pixels. Overlaps are averaged.

    Returns
    -------
    Tensor
        Images of the same shape, clipped to [0, 1]. Gradients flow through them.

    Examples
    --------
    >>> vision.reconstruct_patches(images, 12).shape
    torch.Size([4, 3, 24, 24])
    """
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
    rebuilt = _Projection.apply(patches - mean, _checked_rank(rank)).add_(mean)
    sums = functional.fold(rebuilt, tuple(padded.shape[2:]), size, stride=stride)
    down, across = (_overlaps(side, size, stride).to(sums) for side in padded.shape[2:])
    return (sums / down.outer(across))[..., :height, :width].clamp(0, 1)


def _overlaps(length: int, size: int, stride: int) -> Tensor:
    """How many patches cover each place along one side."""
    return torch.arange(length).unfold(0, size, stride).flatten().bincount()


class _Projection(torch.autograd.Function):
    """Columns, projected onto the leading eigenvectors of the rows' Gram matrix.

    The gradient of `eigh` itself divides by every gap, and flat regions of an image make many of them
    zero. The projector's needs only the gaps across the cut.
    """

    @staticmethod
    def forward(context: Any, centred: Tensor, rank: int) -> Tensor:
        values, vectors = _eigenpairs(_gram(centred))
        context.save_for_backward(centred, values, vectors)
        context.cut = max(centred.shape[1] - rank, 0)
        kept: Tensor = vectors[..., context.cut :]
        return kept @ (kept.mT @ centred)

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, None]:
        (centred, values, vectors), cut = context.saved_tensors, context.cut
        dropped, kept = vectors[..., :cut], vectors[..., cut:]
        gaps = values[..., None, cut:] - values[..., :cut, None]
        resolved = gaps > torch.finfo(gaps.dtype).eps * values[..., -1:, None].abs()
        at_projector = upstream @ centred.mT
        across = dropped.mT @ (at_projector + at_projector.mT) @ kept
        at_gram = dropped @ torch.where(resolved, across / gaps, 0) @ kept.mT
        return kept @ (kept.mT @ upstream) + (at_gram + at_gram.mT) @ centred, None


def _eigenpairs(gram: Tensor) -> tuple[Tensor, Tensor]:
    """For a blank image with a speck on it, float32 underflows: the solver fails, or gives NaN."""
    with suppress(RuntimeError):
        values, vectors = torch.linalg.eigh(gram)
        if vectors.isfinite().all():
            return values, vectors
    values, vectors = torch.linalg.eigh(gram.double())
    return values.to(gram), vectors.to(gram)


def _gram(rows: Tensor) -> Tensor:
    """The Gram matrix's lower triangle, which is all that `eigh` reads."""
    gram = rows.new_zeros(len(rows), rows.shape[1], rows.shape[1])
    for start in range(0, rows.shape[1], STRIP):
        end = start + STRIP
        gram[:, start:end, :end] = rows[:, start:end] @ rows[:, :end].mT
    return gram


def _centred_rows(images: Tensor) -> tuple[Tensor, Tensor]:
    """The mean row and the rest. They are in float64, since the Gram matrix squares their range."""
    rows = images.permute(0, 2, 3, 1).flatten(2).double()
    mean = rows.mean(dim=1, keepdim=True)
    return mean, rows - mean


def _as_pixels(rows: Tensor, channels: int) -> Tensor:
    return torch.unflatten(rows.float().clamp(0, 1), 2, (-1, channels)).permute(0, 3, 1, 2)


def _checked_rank(rank: object) -> int:
    if not isinstance(rank, Integral) or int(rank) < 0:
        raise InputError(f"A rank must be a whole number, 0 or more, not {rank!r}.")
    return int(rank)
