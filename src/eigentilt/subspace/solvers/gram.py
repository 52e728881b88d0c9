"""The spectrum from the Gram matrix AᵀA: one pass, and a second only where squaring lost digits."""

import numpy as np

from eigentilt.matrices.arrays import EPSILON, Array
from eigentilt.matrices.standardised import Standardised
from eigentilt.subspace.solvers.spectrum import Spectrum, SpectrumRequest


def solve_gram(data: Standardised, request: SpectrumRequest) -> Spectrum:
    gram, cancelled = _gram(data)
    eigenvalues, vectors = eigenpairs(gram)
    values = np.sqrt(eigenvalues)

    noise = 4 * EPSILON * (values[0] ** 2 + cancelled)
    allowed_in_squares = 2 * values[: request.count] * request.allowed_errors(values)
    if not request.rough and noise > allowed_in_squares.min():
        width = _width_to_polish(values, request, noise, allowed_in_squares)
        values[:width], vectors[:width] = _polish(data, vectors[:width])
    return Spectrum(values, vectors)


def eigenpairs(gram: Array) -> tuple[Array, Array]:
    """A Gram matrix's eigenvalues, largest first and none below 0, and its eigenvectors in rows."""
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    return np.maximum(eigenvalues[::-1], 0), eigenvectors.T[::-1].copy()


def _gram(data: Standardised) -> tuple[Array, float]:
    """AᵀA, and the size of what cancelled on the way to it."""
    moments = data.moments
    if moments.scatter is None:
        return data.gram(), float((moments.cancelled / data.unit**2).sum()) * data.is_sparse
    gram = moments.scatter / np.outer(data.unit, data.unit) if data.scale else moments.scatter
    if not data.center:
        gram = gram + np.outer(data.mean_norms, data.mean_norms)
    return gram, float((moments.cancelled / data.unit**2).sum())


def _width_to_polish(values: Array, request: SpectrumRequest, noise: float, allowed_in_squares: Array) -> int:
    """How many of the Gram matrix's eigenvectors it takes to span the wanted ones well enough.

    Eigenvector i leaks into those from j on by noise / (λ_i − λ_j), which costs λ_i that times noise.
    """
    for width in range(request.count, len(values)):
        distances = values[: request.count] ** 2 - values[width] ** 2
        if distances[-1] <= noise:
            continue
        leaks = noise / distances
        if (leaks * noise <= allowed_in_squares).all() and (
            not request.vectors or leaks[-1] <= request.accuracy
        ):
            return width
    return len(values)


def _polish(data: Standardised, basis: Array) -> Spectrum:
    """The SVD of A within `basis`, as accurate as a direct one.

    Scores in a nearly right basis are nearly uncorrelated. So their correlation matrix is well
    conditioned however much their sizes differ, and its square root loses nothing.
    """
    gram = data.gram(basis)
    sizes = np.sqrt(gram.diagonal())
    divisors = np.where(sizes > 0, sizes, 1.0)
    eigenvalues, eigenvectors = eigenpairs(gram / np.outer(divisors, divisors))
    factor = np.sqrt(eigenvalues)[:, None] * eigenvectors * sizes
    _, values, rotation = np.linalg.svd(factor)
    return Spectrum(values, rotation @ basis)
