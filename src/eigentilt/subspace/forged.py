"""Find rows that don't belong: more of them far out along some leading direction than chance allows.

Forged rows of ordinary length hide from distances, since no single one is unusual. But to turn a subspace
they must pile up along one direction, and there they are far out together. See docs/maths.md.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigentilt.matrices.arrays import Array, Matrix, Positions
from eigentilt.matrices.blocks import spans
from eigentilt.matrices.passes import ALL, Block, join_over_rows, largest, over_rows, sum_over_rows
from eigentilt.matrices.views import Without
from eigentilt.subspace.attack import refit_without
from eigentilt.subspace.fit import Fit

SPARE_COMPONENTS = 6
MOST_ROUNDS, MOST_SET_ASIDE = 12, 0.25
ROWS_SAMPLED, CANDIDATES = 2048, 48
STEP, BAND = 0.05, 15  # in robust standard deviations, and in steps
DISTANCES = np.arange(2 - BAND * STEP, 12, STEP)
TAIL_SHARES = np.array([math.erfc(distance / math.sqrt(2)) / 2 for distance in DISTANCES])
LEAST_SURPRISE = 21  # −log of the chance of such a count

Scores = Callable[[Block], Array]


def set_aside(fit: Fit) -> tuple[Positions, Fit]:
    """The rows that are set aside, and the fit to the others."""
    kept, n_samples = Without(fit.data.values, np.arange(0)), fit.data.n_samples
    allowed = min(int(MOST_SET_ASIDE * n_samples), n_samples - fit.n_components - 2)
    whole = fit
    for done in range(MOST_ROUNDS):
        # A few rows cost little to set aside, so at first they need less to show for it.
        found = _far_out(fit, few=0.02 if done < 3 else 0)
        if not len(found) or len(kept.gone) + len(found) > allowed:
            break
        fewer = Without(kept.values, np.sort(np.append(kept.gone, kept.origins(found))))
        others = refit_without(whole, fewer.gone, complete=True)
        if others.gap.kept <= others.rounding:  # they were all the variation that there is
            break
        kept, fit = fewer, others
    return kept.gone, fit


def _far_out(fit: Fit, few: float) -> Positions:
    """The most surprising pile of rows, and any others that lie very far out alone. `few` is a share."""
    data, k, n_samples, values = fit.data, fit.n_components, fit.data.n_samples, fit.spectrum.values
    count = min(k + SPARE_COMPONENTS, int((values > 1e-6 * values[0]).sum()), n_samples // 4)
    if count < 1:
        return np.arange(0)
    whitening, limit = fit.feature_vectors(count) / values[:count, None], _lone_distance(count, n_samples)

    def along(directions: Array, centres: Array | float = 0.0, spreads: Array | float = 1.0) -> Scores:
        """Whitened scores about the mean row, in these directions, less `centres` and over `spreads`."""
        vectors = directions @ whitening / spreads
        shift = (vectors @ data.offset)[:, None] + centres / spreads
        return lambda block: np.subtract(scores := data.scores_of(block, vectors), shift, out=scores)

    whitened = along(np.eye(count))
    sampled = np.random.default_rng(0).choice(n_samples, min(n_samples, ROWS_SAMPLED), replace=False)
    sample = _scores_at(data.values, sampled, whitened)
    extreme, alone = _extremes(data.values, whitened, k, *_robust_moments(sample), limit)
    outer = _scores_at(data.values, extreme, whitened)
    directions = np.vstack([np.eye(count), outer.T, sample[:, : 2 * CANDIDATES].T])

    centres, spreads = _robust_moments(directions @ sample)
    # Among many rows, the sample and the extremes choose the directions, and a few are tried on all rows.
    judged, places = np.unique(np.append(sampled, extreme), return_index=True)
    standard = (directions @ np.hstack([sample, outer])[:, places] - centres) / spreads
    alone = np.union1d(alone, judged[np.abs(standard).max(axis=0) >= limit])
    best = np.argsort(-_piles(_far_counts(standard), len(judged), few)[0])[:8]
    in_best = along(directions[best], centres[best], spreads[best])
    surprises, lows, highs = _piles(
        sum_over_rows(data.values, lambda block, _: _far_counts(in_best(block))), n_samples, few
    )
    if surprises[top := surprises.argmax()] < LEAST_SURPRISE:
        return alone

    in_top = along(*(each[best[[top]]] for each in (directions, centres, spreads)))

    def in_pile(block: Block, start: int) -> Positions:
        (standard,) = in_top(block)
        return start + np.flatnonzero((standard <= lows[top]) | (standard >= highs[top]))

    return np.union1d(alone, join_over_rows(data.values, in_pile))


def _scores_at(values: Matrix, rows: Positions, whitened: Scores) -> Array:
    blocks = spans(len(rows), max(values.shape[1] // 8, 1))
    return np.hstack([whitened(values[rows[span], ALL]) for span in blocks])


def _extremes(
    values: Matrix, whitened: Scores, k: int, centres: Array, spreads: Array, limit: float
) -> tuple[Positions, Positions]:
    """The rows of most leverage or influence, and those beyond `limit` along some component."""

    def measure(block: Block, start: int) -> list[Array]:
        scores, positions = whitened(block), np.arange(start, start + len(block), 1.0)
        far = (scores >= centres + limit * spreads) | (scores <= centres - limit * spreads)
        np.square(scores, out=scores)
        ranks = scores.sum(axis=0), scores[:k].sum(axis=0) * scores[k : k + 2].sum(axis=0)
        return [
            *(largest(np.stack([each, positions]), CANDIDATES) for each in ranks),
            positions[far.any(axis=0)],
        ]

    def merge(first: list[Array], second: list[Array]) -> list[Array]:
        *ranks, far = map(np.hstack, zip(first, second, strict=True))
        return [*(largest(each, CANDIDATES) for each in ranks), far]

    leverage, influence, far = over_rows(values, measure, merge)
    return np.union1d(leverage[1], influence[1]).astype(np.intp), far.astype(np.intp)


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


def _far_counts(standard: Array) -> Positions:
    """For each direction, side and distance, how many rows lie there."""
    n_directions, n_samples = standard.shape
    found = np.flatnonzero(np.abs(standard) >= DISTANCES[0])
    far = standard.take(found)
    places = np.minimum((np.abs(far) - DISTANCES[0]) / STEP, len(DISTANCES) - 1).astype(int)
    cells = (2 * (found // n_samples) + (far > 0)) * len(DISTANCES) + places
    return np.bincount(cells, minlength=2 * n_directions * len(DISTANCES)).reshape(n_directions, 2, -1)


def _piles(counts: NDArray[Any], n_samples: int, few: float) -> tuple[Array, Array, Array]:
    """For each direction, the surprise of its worst tail or pair of tails, and where those begin."""
    counts = counts[..., ::-1].cumsum(axis=2)[..., ::-1]
    counts = np.concatenate([counts, counts.sum(axis=1, keepdims=True)], axis=1)  # low, high, both
    expected = n_samples * TAIL_SHARES[BAND:] * np.array([[1], [1], [2]])
    # Chernoff's bound for a Poisson count. The row that suggested the direction is far out by construction.
    others = np.maximum(counts[..., BAND:] - 1, 1e-9)
    surprises = others * np.log(others / expected) - others + expected
    surprises *= _looks_forged(counts, others / expected, few * n_samples)
    side, place = np.divmod(surprises.reshape(len(counts), -1).argmax(axis=1), surprises.shape[2])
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
