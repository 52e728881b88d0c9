"""Which number of components to use."""

import numpy as np

from eigentilt.matrices.arrays import Matrix
from eigentilt.subspace.fit import count_directions, fit_pca
from eigentilt.subspace.solvers.goal import Goal

MOST_COMPONENTS = 100


def recommend_n_components(values: Matrix, *, center: bool, scale: bool) -> tuple[int, str]:
    """A k, and the rule that chose it.

    The widest gap alone would nearly always say k = 1, so the choice is among the k that the usual
    rule of thumb allows.
    """
    most = min(MOST_COMPONENTS, count_directions(values, center), max(values.shape[1] - 1, 1))
    fit = fit_pca(values, most, Goal(most + 1, rough=True), center=center, scale=scale)
    squares = np.cumsum(fit.spectrum.values[:most] ** 2)
    first, last = (int(np.searchsorted(squares, share * fit.data.norm**2)) + 1 for share in (0.7, 0.9))
    if first > most:
        first, among = 1, f"k = 1 to {most}, none of which explains 70% of the variance"
    elif first == min(last, most):
        return first, "the fewest components that explain 70% of the variance"
    elif last > most:
        among = f"k = {first} to {most}, which explain 70% of the variance or more"
    else:
        among = f"k = {first} to {last}, the fewest that explain 70% and 90% of the variance"
    gaps = {k: fit.with_components(k).gap for k in range(first, min(last, most) + 1)}
    return max(gaps, key=lambda k: gaps[k].kept - gaps[k].dropped), f"the hardest to tilt among {among}"
