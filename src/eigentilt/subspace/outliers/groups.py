"""Groups of rows that stand apart: whether there is one, and whether it looks like real data."""

import numpy as np

from eigentilt.matrices.arrays import Array, Positions
from eigentilt.matrices.passes import ALL
from eigentilt.matrices.views import Without
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.outliers.directions import LEAST_LEVELS, Candidates

LEAST_ROWS, LEAST_GROUP, LEAST_CATEGORY = 12, 8, 3
LEAST_SEPARATION = 2.2  # SDs from the cut to each side's mean; a uniform spread has 1.7, and a sine wave 2.1

ROWS_COMPARED, CELLS_COMPARED = 512, 2**21
# A group's steps between nearest neighbours, as a multiple of the other rows'.
TIGHT, VERY_TIGHT, SCATTERED = 0.55, 0.1, 30
LARGE_GROUP = 0.12  # of the rows; so many, or very few, are often tight by nature
BANDS = 10  # of components, from the largest to the least


def second_group(fit: Fit) -> Positions:
    """The smaller side of the clearest split of the rows along a leading direction, if there is one."""
    if fit.data.n_samples < 2 * LEAST_GROUP + 4:
        return np.arange(0)
    candidates = fit.derived(Candidates)
    places = np.union1d(np.arange(min(fit.n_components + 1, candidates.n_components)), candidates.crowded)
    scores = np.sort(candidates.sample[places])
    cuts, sizes = (scores[:, 1:] + scores[:, :-1]) / 2, np.arange(1, scores.shape[1])
    separations = np.minimum(
        _separations(scores, cuts), _separations(-scores[:, ::-1], -cuts[:, ::-1])[:, ::-1]
    )
    smaller = np.minimum(sizes, sizes[::-1])
    # A side of few rows looks tight by chance.
    margins = np.where(smaller >= LEAST_GROUP, separations - LEAST_SEPARATION - 3 / np.sqrt(smaller), -1)
    if margins.max() <= 0:
        return np.arange(0)
    at, cut = np.unravel_index(margins.argmax(), margins.shape)
    limits = (cuts[at, cut], np.inf) if 2 * sizes[cut] < scores.shape[1] else (-np.inf, cuts[at, cut])
    return candidates.chosen(places[[at]]).rows_beyond(*limits)


def _separations(ordered: Array, cuts: Array) -> Array:
    """How many of their own SDs the values below each cut are from it."""
    sizes, shifted = np.arange(1, ordered.shape[1]), ordered - ordered[:, :1]
    means, squares = (each[:, :-1].cumsum(axis=1) / sizes for each in (shifted, shifted**2))
    spreads = np.sqrt(np.maximum(squares - means**2, 0)) + 1e-6 * shifted[:, -1:] + 1e-300
    return np.asarray((cuts - ordered[:, :1] - means) / spreads)


def is_a_category(fit: Fit, rows: Positions) -> bool:
    """Whether these rows are most of those that have some level of a column of small whole numbers."""
    if len(rows) < LEAST_CATEGORY:
        return False
    values, rest = fit.data.values, Without(fit.data.values, rows)
    count = min(ROWS_COMPARED, max(CELLS_COMPARED // fit.data.n_features, 32))
    group = values[rows[:: len(rows) // count + 1], ALL]
    levels = group[0]
    is_shared = (group == levels).all(axis=0) & (levels == levels.round()) & (np.abs(levels) <= LEAST_LEVELS)
    if not is_shared.any():
        return False
    others = rest[np.arange(0, rest.shape[0], rest.shape[0] // count + 1), ALL][:, is_shared]
    is_code = ((others == others.round()) & (np.abs(others) <= LEAST_LEVELS)).all(axis=0)
    return bool((is_code & ((others == levels[is_shared]).mean(axis=0) * rest.shape[0] <= len(rows))).any())


def looks_made_up(fit: Fit, rows: Positions, *, is_apart: bool) -> bool:
    """Whether these rows are too alike, wildly unlike, or blind to the ties between the columns.

    Each is judged by the steps from rows to their nearest neighbours, which don't depend on where a group is.
    """
    data, random = fit.data, np.random.default_rng(0)
    rest = Without(data.values, rows)
    # Both are thinned alike, so that neighbours in time are as likely in each.
    rate = min(min(ROWS_COMPARED, max(CELLS_COMPARED // data.n_features, 32)) / rest.shape[0], 1)
    of_group, of_rest = (
        np.sort(random.choice(count, min(count, max(round(rate * count), LEAST_GROUP)), replace=False))
        for count in (len(rows), rest.shape[0])
    )
    group, others = (
        each.astype(np.float64) for each in (data.values[rows[of_group], ALL], rest[of_rest, ALL])
    )
    mean, std = others.mean(axis=0), others.std(axis=0)
    varies = std > 1e-12 * np.abs(mean)
    own, usual = (_steps((each - mean) / np.where(varies, std, np.inf)) for each in (group, others))
    length = np.median(np.linalg.norm(own, axis=1))
    close, typical = np.quantile(np.linalg.norm(usual, axis=1), [0.1, 0.5])
    is_middling = LEAST_GROUP <= len(rows) <= LARGE_GROUP * data.n_samples
    if length < (TIGHT if is_middling else VERY_TIGHT) * close or (
        is_apart and length > SCATTERED * typical > 0
    ):
        return True
    return len(rows) >= LEAST_GROUP and _is_independent_noise(
        fit, own * std / data.unit, usual * std / data.unit
    )


def _steps(rows: Array) -> Array:
    """From each row to the nearest other, less the part that only lengthens the row."""
    centred = rows - np.median(rows, axis=0)
    products = centred @ centred.T
    distances = products.diagonal() - 2 * products
    np.fill_diagonal(distances, np.inf)
    steps = centred[distances.argmin(axis=1)] - centred
    return np.asarray(steps - rows * ((steps * rows).sum(axis=1) / ((rows**2).sum(axis=1) + 1e-300))[:, None])


def _is_independent_noise(fit: Fit, own: Array, usual: Array) -> bool:
    """Whether a group varies alike along all components, where the other rows hardly do along the least."""
    vectors = fit.spectrum.vectors
    if not fit.data.is_tall or len(vectors) < max(fit.data.n_features, BANDS):
        return False

    def shares(steps: Array) -> Array:
        """Of each band, where 1 is an even share."""
        squares = (steps @ vectors.T) ** 2
        squares = (squares / (squares.mean(axis=1, keepdims=True) + 1e-300)).mean(axis=0)
        return np.array([band.mean() for band in np.array_split(squares, BANDS)])

    in_group = shares(own)
    is_even = in_group.min() > 1 / 4 and in_group.max() < 3
    return bool(is_even and in_group[-1] > 10 * shares(usual)[-1])
