"""Leading singular values and vectors, by whichever solver suits the shape. All are equally accurate."""

import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import numpy as np

from eigentilt.errors import InputError
from eigentilt.matrices.arrays import Matrix
from eigentilt.matrices.blocks import CELLS_PER_BLOCK, cores_for_blocks
from eigentilt.matrices.moments import column_moments
from eigentilt.matrices.standardised import Standardised
from eigentilt.subspace.solvers.gram import eigenpairs, solve_gram
from eigentilt.subspace.solvers.krylov import block_width, solve_krylov
from eigentilt.subspace.solvers.spectrum import Spectrum, SpectrumRequest

# Lengths of the short side, from timings on two cores.
FLOAT32_FROM = 500
KRYLOV_FROM = 1600
MOST_TO_DECOMPOSE = 10_000  # a Gram matrix of 0.8 GB, and several times that to work in


def solve(
    values: Matrix, request: SpectrumRequest, *, center: bool, scale: bool
) -> tuple[Standardised, Spectrum]:
    short_side = min(values.shape)
    blocks = 0 if request.complete else short_side / block_width(request)
    shortcut = None
    if short_side >= KRYLOV_FROM and blocks >= 16:
        shortcut = _from_random_start
    elif short_side >= FLOAT32_FROM and blocks >= 40 and not request.vectors:
        shortcut = _from_float32_gram
    if not shortcut:
        _require_decomposable(values)

    with cores_for(values) if math.prod(values.shape) > CELLS_PER_BLOCK else nullcontext():
        moments = column_moments(values, with_scatter=not shortcut and values.shape[1] == short_side)
        data = Standardised(values, moments, center, scale)
        spectrum = None
        if shortcut:
            with cores_for_blocks():
                spectrum = shortcut(data, request)
        if not spectrum:
            _require_decomposable(values)
        return data, spectrum or solve_gram(data, request)


def cores_for(values: Matrix) -> AbstractContextManager[object]:
    """A small eigenproblem gains nothing from BLAS threads. On a busy machine they slow it twentyfold."""
    return cores_for_blocks() if min(values.shape) < FLOAT32_FROM else nullcontext()


def _require_decomposable(values: Matrix) -> None:
    if min(values.shape) > MOST_TO_DECOMPOSE:
        raise InputError(
            f"This needs every component of {values.shape[0]:,} rows × {values.shape[1]:,} columns, and the "
            f"limit for that is {MOST_TO_DECOMPOSE:,} on the shorter side. With few components, the "
            "audit and the threats RankOne and AnyRank have no such limit."
        )


def _from_random_start(data: Standardised, request: SpectrumRequest) -> Spectrum | None:
    return solve_krylov(data.to_long, data.to_short, (data.long_side, data.short_side), request)


def _from_float32_gram(data: Standardised, request: SpectrumRequest) -> Spectrum | None:
    """A float32 Gram matrix costs half, and one float64 step from its eigenvectors restores the digits."""
    if not (1e-12 < data.norm < 1e12 and np.abs(np.log10(data.unit)).max() < 24):  # float32's range
        return None
    gram = data.gram(dtype=np.float32)
    tighter = replace(request, accuracy=request.accuracy / 100)
    found = solve_krylov(lambda rows: rows @ gram, lambda rows: rows @ gram, gram.shape, tighter)
    eigenvalues, vectors = found or eigenpairs(gram)
    # Where float32 can't tell the wanted values from the spare ones, it may lead to the wrong subspace.
    width = block_width(request)
    resolved = eigenvalues[request.count - 1] - eigenvalues[width - 1] >= 1e-5 * eigenvalues[0]
    start = vectors[:width] if resolved else None
    shape = (data.long_side, data.short_side)
    return solve_krylov(data.to_long, data.to_short, shape, request, start, most_steps=4)
