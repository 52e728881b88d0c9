"""Find rows that don't belong: more of them far out along some leading direction than chance allows.

Forged rows of ordinary length hide from distances, since no single one is unusual. But to turn a subspace
they must pile up along one direction, and there they are far out together. See docs/maths.md.
"""

import math

import numpy as np
from numpy.typing import NDArray

from eigentilt.subspace.arrays import Array, Positions
from eigentilt.subspace.attack import refit
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.views import Chosen

SPARE_COMPONENTS = 6
MOST_ROUNDS, MOST_SET_ASIDE = 12, 0.25
ROWS_SAMPLED, CANDIDATES = 2048, 48
STEP, BAND = 0.05, 15  # in robust standard deviations, and in steps
DISTANCES = np.arange(2 - BAND * STEP, 12, STEP)
TAIL_SHARES = np.array([math.erfc(distance / math.sqrt(2)) / 2 for distance in DISTANCES])
LEAST_SURPRISE = 21  # −log of the chance of such a count


def set_aside(fit: Fit) -> tuple[NDArray[np.bool_], Fit]:
    """Which rows are set aside, and the fit to the others."""
    values, n_samples = fit.data.values, fit.data.n_samples
    kept = np.arange(n_samples)
    allowed = min(int(MOST_SET_ASIDE * n_samples), n_samples - fit.n_components - 2)
    for done in range(MOST_ROUNDS):
        # A few rows cost little to set aside, so at first they need less to show for it.
        found = _far_out(fit, few=0.02 if done < 3 else 0)
        if not len(found) or n_samples - len(kept) + len(found) > allowed:
            break
        others = refit(fit, Chosen(values, np.delete(kept, found)), complete=True)
        if others.gap.kept <= others.rounding:  # they were all the variation that there is
            break
        kept, fit = np.delete(kept, found), others
    return ~np.isin(np.arange(n_samples), kept), fit


def _far_out(fit: Fit, few: float) -> Positions:
    """The most surprising pile of rows, and any others that lie very far out alone. `few` is a share."""
    k, n_samples, values = fit.n_components, fit.data.n_samples, fit.spectrum.values
    count = min(k + SPARE_COMPONENTS, int((values > 1e-6 * values[0]).sum()), n_samples // 4)
    if count < 1:
        return np.arange(0)
    scores = fit.data.scores(fit.feature_vectors(count)) / values[:count, None]
    sampled = np.random.default_rng(0).choice(n_samples, min(n_samples, ROWS_SAMPLED), replace=False)
    if not fit.data.center:
        scores -= scores.mean(axis=1, keepdims=True)
    leverage = (scores**2).sum(axis=0)
    influence = (scores[:k] ** 2).sum(axis=0) * (scores[k : k + 2] ** 2).sum(axis=0)
    most = min(CANDIDATES, n_samples)
    extreme = np.unique([np.argpartition(-each, most - 1)[:most] for each in (leverage, influence)])
    directions = np.vstack([np.eye(count), scores[:, extreme].T, scores[:, sampled[: 2 * CANDIDATES]].T])

    centres, spreads = _robust_moments(directions @ scores[:, sampled])
    # Among many rows, the sample and the extremes choose the directions, and a few are tried on all rows.
    judged = np.union1d(sampled, extreme)
    standard = (directions @ scores[:, judged] - centres) / spreads
    limit = _lone_distance(count, n_samples)
    alone = judged[np.abs(standard).max(axis=0) >= limit]
    alone = np.union1d(
        alone, np.flatnonzero((np.abs(scores - centres[:count]) >= limit * spreads[:count]).any(axis=0))
    )
    best = np.argsort(-_piles(standard, few)[0])[:8]
    if len(judged) < n_samples:
        standard = (directions[best] @ scores - centres[best]) / spreads[best]
    else:
        standard = standard[best]
    surprises, lows, highs = _piles(standard, few)
    if surprises[top := surprises.argmax()] < LEAST_SURPRISE:
        return alone
    return np.union1d(alone, np.flatnonzero((standard[top] <= lows[top]) | (standard[top] >= highs[top])))


def _lone_distance(count: int, n_samples: int) -> float:
    """Beyond the length that any of these rows' scores would have if they were normal."""
    return math.sqrt(count) + math.sqrt(2 * math.log(n_samples)) + 1


def _robust_moments(values: Array) -> tuple[Array, Array]:
    """Medians, and the spread of the middle three quarters."""
    middle, most = values.shape[1] // 2, values.shape[1] * 3 // 4
    centres = np.sort(values)[:, middle, None]
    spreads = np.sort(np.abs(values - centres))[:, most, None] / 1.1503
    # A pile widens even that by a fifth, so the rows within two spreads are measured again.
    inner = np.abs(values - centres) <= 2 * spreads
    centres = values.mean(axis=1, where=inner, keepdims=True)
    spreads = values.std(axis=1, where=inner, keepdims=True) / 0.8796
    spreads *= 1 + (25 / values.shape[1]) ** 2  # a few rows look tight in some direction by chance
    # Beside a code such as 1e38 for a missing value, the others' spread is lost in rounding.
    return centres, np.maximum(spreads, 1e-14 * np.abs(values).max(axis=1, keepdims=True) + 1e-300)


def _piles(standard: Array, few: float) -> tuple[Array, Array, Array]:
    """For each direction, the surprise of its worst tail or pair of tails, and where those begin."""
    n_directions, n_samples = standard.shape
    direction, row = np.nonzero(np.abs(standard) >= DISTANCES[0])
    far = standard[direction, row]
    places = np.minimum((np.abs(far) - DISTANCES[0]) / STEP, len(DISTANCES) - 1).astype(int)
    cells = (2 * direction + (far > 0)) * len(DISTANCES) + places
    counts = np.bincount(cells, minlength=2 * n_directions * len(DISTANCES)).reshape(n_directions, 2, -1)
    counts = counts[..., ::-1].cumsum(axis=2)[..., ::-1]
    counts = np.concatenate([counts, counts.sum(axis=1, keepdims=True)], axis=1)  # low, high, both
    expected = n_samples * TAIL_SHARES[BAND:] * np.array([[1], [1], [2]])
    # Chernoff's bound for a Poisson count. The row that suggested the direction is far out by construction.
    others = np.maximum(counts[..., BAND:] - 1, 1e-9)
    surprises = others * np.log(others / expected) - others + expected
    surprises *= _looks_forged(counts, others / expected, few * n_samples)
    side, place = np.divmod(surprises.reshape(n_directions, -1).argmax(axis=1), surprises.shape[2])
    start = DISTANCES[BAND + place]
    return (
        surprises.max(axis=(1, 2)),
        np.where(side == 1, -np.inf, -start),
        np.where(side == 0, np.inf, start),
    )


def _looks_forged(beyond: NDArray[np.intp], excess: Array, few: float) -> NDArray[np.bool_]:
    """Honest tails exceed a normal one too, but they thin out. `beyond` counts rows past each distance."""
    tail = beyond[..., BAND:]
    bands = beyond - np.pad(tail, ((0, 0), (0, 0), (0, BAND)))
    outer, inner = bands[..., BAND:], bands[..., :-BAND]
    bump = (outer - inner) / np.sqrt(np.maximum(outer + inner, 1))  # in standard errors
    stands_apart = tail >= np.where(tail <= few, 2, 6) * inner
    return np.asarray(((excess >= 9) & (stands_apart | (bump >= 3))) | ((excess >= 3) & (bump >= 4.5)))
