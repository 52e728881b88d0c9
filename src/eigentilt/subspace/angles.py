"""The distance between two subspaces."""

import math

import numpy as np
from numpy.typing import ArrayLike

from eigentilt.errors import InputError
from eigentilt.matrices.arrays import EPSILON, Array, as_matrix

RIGHT_ANGLE = math.pi / 2


def subspace_distance(A: ArrayLike, B: ArrayLike) -> float:
    """The largest principal angle (Asimov distance) between two subspaces, in radians.

    Parameters
    ----------
    A, B
        Each subspace as independent vectors in rows, like scikit-learn's `components_`.

    Examples
    --------
    >>> import math, eigentilt as et
    >>> round(math.degrees(et.subspace_distance([[1, 0, 0]], [[1, 1, 0]])))
    45
    """
    first, second = _basis(A, "A"), _basis(B, "B")
    if first.shape != second.shape:
        raise InputError(f"A and B must have the same shape, but have {first.shape} and {second.shape}.")
    return largest_angle(first, second)


def largest_angle(first: Array, second: Array) -> float:
    return float(principal_angles(first, second)[0])


def principal_angles(first: Array, second: Array) -> Array:
    """For orthonormal rows, the largest first. A cosine alone loses small angles, and a sine large ones."""
    overlap = first @ second.T
    sines = np.linalg.svd(first - overlap @ second, compute_uv=False)
    return np.asarray(np.arctan2(sines, np.linalg.svd(overlap, compute_uv=False)[::-1]))


def _basis(vectors: ArrayLike, name: str) -> Array:
    rows = as_matrix(vectors, name, vector_is_row=True).astype(np.float64)
    if rows.shape[0] > rows.shape[1]:
        raise InputError(
            f"{name} has {rows.shape[0]} vectors of length {rows.shape[1]}. Vectors go in rows, "
            f"like components_: pass {name}.T."
        )
    if not np.isfinite(rows).all():
        raise InputError(f"{name} has missing or infinite values.")
    sizes = np.abs(rows).max(axis=1, keepdims=True)
    _, values, basis = np.linalg.svd(rows / np.where(sizes > 0, sizes, 1), full_matrices=False)
    if values[-1] <= values[0] * rows.shape[1] * EPSILON:
        raise InputError(f"The rows of {name} are not independent. Drop those that the others span.")
    return np.asarray(basis)
