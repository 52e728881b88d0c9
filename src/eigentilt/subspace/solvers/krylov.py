"""The leading spectrum from products with the matrix: block Golub–Kahan with thick restarts.

It never squares the matrix, so small singular values keep their digits. A block as wide as the request
finds every copy of a repeated value, which a single vector would miss.
"""

from collections.abc import Callable

import numpy as np

from eigentilt.matrices.arrays import Array
from eigentilt.subspace.solvers.spectrum import Spectrum, SpectrumRequest, rounding_error

Product = Callable[[Array], Array]
MOST_BLOCKS = 8


def block_width(request: SpectrumRequest) -> int:
    """At least one spare vector, rounded up to a width that BLAS kernels like."""
    return 4 * (request.count // 4 + 1)


def solve_krylov(
    to_long: Product,
    to_short: Product,
    shape: tuple[int, int],
    request: SpectrumRequest,
    start: Array | None = None,
    most_steps: int | None = None,
) -> Spectrum | None:
    """The spectrum of a tall matrix A, or None after `most_steps`.

    By default it gives up once the Gram matrix would have been cheaper.
    """
    long_side, short_side = shape
    width = block_width(request)
    capacity = min(MOST_BLOCKS * width, short_side // 4)  # at most a quarter of the matrix's own memory
    random = np.random.default_rng(0)
    left = np.empty((capacity, long_side))
    right, images = np.empty((2, capacity, short_side))  # images = Aᵀ left
    block = random.standard_normal((width, short_side)) if start is None else start
    size = 0

    for _ in range(most_steps or short_side // (2 * width)):
        new = slice(size, size + width)
        right[new] = _extension(right[:size], block, random)
        left[new] = _extension(left[:size], to_long(right[new]), random)
        images[new] = to_short(left[new])
        size += width

        left_mix, values, right_mix = np.linalg.svd(images[:size] @ right[:size].T)
        vectors = right_mix[:width] @ right[:size]
        block = left_mix.T[:width] @ images[:size] - values[:width, None] * vectors
        if _converged(values, np.linalg.norm(block, axis=1), request, long_side):
            return Spectrum(values[:width], vectors)

        if size + width > capacity:
            kept = capacity // 2
            for basis, mix in ((left, left_mix.T), (images, left_mix.T), (right, right_mix)):
                basis[:kept] = mix[:kept] @ basis[:size]
            size = kept
    return None


def _converged(values: Array, residuals: Array, request: SpectrumRequest, length: int) -> bool:
    """A value is within its residual r of the truth, and within r² / gap where there is a gap."""
    gaps = values[: request.count] - (values[len(residuals) - 1] + residuals[-1])
    errors = residuals = residuals[: request.count]
    if not request.vectors:
        errors = residuals * np.divide(residuals, gaps, out=np.ones_like(gaps), where=gaps > residuals)
    only_rounding = residuals <= rounding_error(values[0], length)
    return bool((only_rounding | (errors <= request.allowed_errors(values))).all())


def _extension(basis: Array, block: Array, random: np.random.Generator) -> Array:
    """Orthonormal rows, orthogonal to `basis`, that span `block` together with it."""
    while True:
        # The second round removes what the first one's rounding left behind.
        for _ in range(2):
            block, lengths = _orthonormalised(block - (block @ basis.T) @ basis if len(basis) else block)
        lost = lengths < 0.5
        if not lost.any():
            return block
        block[lost] = random.standard_normal((lost.sum(), block.shape[1]))


def _orthonormalised(block: Array) -> tuple[Array, Array]:
    """Gram–Schmidt on the rows, and the length that each had left."""
    gram = block @ block.T
    sizes = np.sqrt(gram.diagonal())
    # Cholesky is ten times faster on long rows, and safe while they are far from dependent.
    if sizes.min() > 0 and np.linalg.eigvalsh(correlation := gram / np.outer(sizes, sizes))[0] > 1e-4:
        factor = np.linalg.cholesky(correlation)
        return (np.linalg.inv(factor) / sizes) @ block, factor.diagonal() * sizes
    orthonormal, triangle = np.linalg.qr(block.T)
    return orthonormal.T, np.abs(triangle.diagonal())
