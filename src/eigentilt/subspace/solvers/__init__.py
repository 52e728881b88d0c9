"""Leading singular values and vectors, by whichever solver suits the shape. All are equally accurate."""

from dataclasses import replace

import numpy as np

from eigentilt.subspace.arrays import Array, Matrix
from eigentilt.subspace.blocks import cores_for_blocks
from eigentilt.subspace.moments import column_moments
from eigentilt.subspace.solvers.goal import Goal, Spectrum
from eigentilt.subspace.solvers.gram import solve_gram
from eigentilt.subspace.solvers.krylov import basis_size, block_width, solve_krylov
from eigentilt.subspace.standardised import Standardised

# Lengths of the short side, from timings on two cores.
KRYLOV_FROM = 400
HEAD_START_UP_TO = 1600


def solve(values: Matrix, goal: Goal, *, center: bool, scale: bool) -> tuple[Standardised, Spectrum]:
    n_samples, n_features = values.shape
    short_side = min(n_samples, n_features)
    iterate = short_side >= KRYLOV_FROM and basis_size(goal, short_side) >= 4 * block_width(goal)
    moments = column_moments(values, with_scatter=n_samples >= n_features and not iterate)
    data = Standardised(values, moments, center, scale)
    spectrum = None
    if iterate:
        shape = (data.long_side, short_side)
        with cores_for_blocks():
            spectrum = solve_krylov(data.to_long, data.to_short, shape, goal, _head_start(data, goal))
    return data, spectrum or solve_gram(data, goal)


def _head_start(data: Standardised, goal: Goal) -> Array | None:
    """Eigenvectors of a float32 Gram matrix, which leave the float64 solver one step in place of ten."""
    fits_float32 = 1e-12 < data.norm < 1e12 and np.abs(np.log10(data.unit)).max() < 24
    if data.short_side > HEAD_START_UP_TO or not fits_float32:
        return None
    gram = data.gram(dtype=np.float32)
    precise = replace(goal, vectors=True)
    found = solve_krylov(lambda rows: rows @ gram, lambda rows: rows @ gram, gram.shape, precise)
    # Below float32's noise the eigenvectors could lead the solver to the wrong invariant subspace.
    if found is None or found.values[goal.count - 1] < 1e-5 * found.values[0]:
        return None
    return found.vectors
