"""What a histogram of standard scores shows: a gap in a tail, or more rows far out than chance allows."""

import math

import numpy as np

from eigentilt.matrices.arrays import Array, Positions

STEP, BAND = 0.05, 15  # in robust SDs, and in steps
NEAR = np.arange(2 - BAND * STEP, 12, STEP)
STEPS_PER_OCTAVE = 8
DISTANCES = np.append(NEAR, 12 * np.exp2(np.arange(48 * STEPS_PER_OCTAVE) / STEPS_PER_OCTAVE))
NORMAL_TAILS = np.array([math.erfc(distance / math.sqrt(2)) / 2 for distance in NEAR[BAND:]])

FEW = 0.02  # of the rows; so few cost little to set aside, and need less to show for it
LEAST_GAP, ROWS_BELOW = (
    1.6,
    16,
)  # the ratio of the distances across a gap; the rows that give the tail's index
LEAST_TAIL_INDEX = 0.2  # about that of a normal sample's largest rows
MOST_INDEX_FOR_ONE = 0.27  # so that a row seven times as far out as the next is wild in any tail


def histograms(scores: Array) -> Positions:
    """For each direction and side, how many rows lie at each of `DISTANCES`."""
    n_directions, n_samples = scores.shape
    found = np.flatnonzero(np.abs(scores) >= DISTANCES[0])
    sizes = np.abs(far := scores.take(found))
    places = ((np.minimum(sizes, 12) - DISTANCES[0]) / STEP).astype(int)
    places[sizes >= 12] = DISTANCES.searchsorted(sizes[sizes >= 12], side="right") - 1
    cells = (2 * (found // n_samples) + (far > 0)) * len(DISTANCES) + places
    return np.bincount(cells, minlength=2 * n_directions * len(DISTANCES)).reshape(n_directions, 2, -1)


def widest_gap(counts: Positions, limit: float, most: int) -> tuple[float, float, int]:
    """The surprise of the clearest gap in one tail, the distance where it ends, and the rows beyond it.

    An honest tail, however heavy, thins out evenly: the log of the ratio between the j-th largest distance
    and the next is exponential with mean γ/j. Hill's estimator gives γ from the rows just below the gap.
    """
    places = np.flatnonzero(counts)[::-1]
    distances, ranks = np.append(DISTANCES[places], DISTANCES[0]), counts[places].cumsum()
    ratios = distances[:-1] / distances[1:]
    spacings = ranks * np.log(ratios)
    below = np.minimum(ranks.searchsorted(ranks + ROWS_BELOW), len(ranks) - 1)
    sums = spacings.cumsum()
    indices = np.maximum((sums[below] - sums) / np.maximum(ranks[below] - ranks, 1), LEAST_TAIL_INDEX)
    indices = np.where(ranks == 1, np.minimum(indices, MOST_INDEX_FOR_ONE), indices)
    surprises = spacings / indices * ((distances[:-1] >= limit) & (ratios >= LEAST_GAP) & (ranks <= most))
    if not surprises.any():
        return 0.0, math.inf, 0
    best = surprises.argmax()
    return float(surprises[best]), float(distances[best]), int(ranks[best])


def clusters(counts: Positions, n_samples: int) -> tuple[Array, Array, Array]:
    """For each direction, the surprise of its fullest tail or pair of tails, and where those begin."""
    beyond = counts[..., len(NEAR) :].sum(axis=2, keepdims=True)
    beyond = beyond + counts[..., len(NEAR) - 1 :: -1].cumsum(axis=2)[..., ::-1]
    beyond = np.concatenate([beyond, beyond.sum(axis=1, keepdims=True)], axis=1)  # low, high, both
    expected = n_samples * NORMAL_TAILS * np.array([[1], [1], [2]])
    # Chernoff's bound for a Poisson count. The row that suggested the direction is far out by construction.
    others = np.maximum(beyond[..., BAND:] - 1, 1e-9)
    surprises = others * np.log(others / expected) - others + expected
    surprises *= _bulges(beyond, others / expected, FEW * n_samples)
    side, place = np.divmod(surprises.reshape(len(counts), -1).argmax(axis=1), surprises.shape[2])
    start = NEAR[BAND + place]
    return (
        surprises.max(axis=(1, 2)),
        np.where(side == 1, -np.inf, -start),
        np.where(side == 0, np.inf, start),
    )


def _bulges(beyond: Positions, excess: Array, few: float) -> Array:
    """Honest tails exceed a normal one too, but they thin out. `excess` is the ratio to a normal tail."""
    tail = beyond[..., BAND:]
    bands = beyond - np.pad(tail, ((0, 0), (0, 0), (0, BAND)))
    outer, inner = bands[..., BAND:], bands[..., :-BAND]
    rise = (outer - inner) / np.sqrt(np.maximum(outer + inner, 1))  # in standard errors
    stands_apart = tail >= np.where(tail <= few, 2, 6) * inner
    is_crowded, is_full = excess >= 9, excess >= 3
    return np.asarray((is_crowded & (stands_apart | (rise >= 3))) | (is_full & (rise >= 4.5)))
