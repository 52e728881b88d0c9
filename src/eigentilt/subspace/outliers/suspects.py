"""Set aside rows that are wild or look forged, and keep skew, heavy tails and second groups.

Wild rows lie beyond a gap. Forged rows of ordinary length hide from distances, since no single one is
unusual, but to turn a subspace they must gather far out along one direction. Honest groups do both, so a
group is set aside only if its rows don't vary among themselves as the table's other rows do.
"""

import math

import numpy as np

from eigentilt.matrices.arrays import Array, Positions
from eigentilt.matrices.passes import Block, join_over_rows, sum_over_rows
from eigentilt.matrices.views import Without
from eigentilt.subspace.attack import refit_without, tilt_between
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.outliers import tails
from eigentilt.subspace.outliers.directions import CROWDED_TRIED, Candidates
from eigentilt.subspace.outliers.groups import LEAST_GROUP, LEAST_ROWS, is_a_category, looks_made_up

MOST_ROUNDS, MOST_SET_ASIDE = 12, 0.25
FEW = 0.01  # of the rows; so few are no second group, whatever they look like
LEAST_CLUSTER, LEAST_CROWD = 4, 50  # rows; a smaller bulge in an honest tail may be chance
# A surprise is −log of the chance. The more of the table a few rows are, the more they must show for it.
LEAST_GAP_SURPRISE, SURPRISE_PER_PERCENT, LEAST_CLUSTER_SURPRISE = 7, 3, 21
HARMFUL_TILT, REFITS_TRIED = math.radians(10), 3  # a cluster of few rows that does so much is worth a look
TYPICAL_LENGTH = 1.5  # of a row's scores, scaled so that ordinary rows reach the histograms


def set_aside(fit: Fit) -> tuple[Positions, Fit]:
    """The rows that are set aside, and the fit to the others."""
    kept, n_samples = Without(fit.data.values, np.arange(0)), fit.data.n_samples
    allowed = min(int(MOST_SET_ASIDE * n_samples), n_samples - fit.n_components - 2)
    whole = fit
    for _ in range(MOST_ROUNDS if n_samples >= LEAST_ROWS and fit.data.norm else 0):
        found = _suspects(fit, len(kept.gone))
        if not len(found) or len(kept.gone) + len(found) > allowed:
            break
        fewer = Without(kept.values, np.sort(np.append(kept.gone, kept.origins(found))))
        others = refit_without(whole, fewer.gone, complete=True)
        if others.spectrum.values[0] <= others.rounding:  # they were all the variation that there is
            break
        kept, fit = fewer, others
    return kept.gone, fit


def _suspects(fit: Fit, n_gone: int) -> Positions:
    """The clearest set of wild or forged rows."""
    candidates, values, n_samples = fit.derived(Candidates), fit.data.values, fit.data.n_samples
    if not len(unusual := np.union1d(candidates.far, candidates.crowded)):
        return np.arange(0)
    count = candidates.n_components
    directions = candidates.chosen(np.union1d(np.arange(count), unusual))

    def scores_of(block: Block) -> Array:
        """Along each direction, and last the length, which shows rows that are wild in every which way."""
        scores = directions.of(block)
        return np.vstack([scores, TYPICAL_LENGTH * np.sqrt(np.square(scores[:count]).mean(axis=0))])

    def beyond(at: int, low: float, high: float) -> Positions:
        def find(block: Block, start: int) -> Positions:
            scores = scores_of(block)[at]
            return start + np.flatnonzero((scores <= low) | (scores >= high))

        return join_over_rows(values, find)

    counts = sum_over_rows(values, lambda block, _: tails.histograms(scores_of(block))).astype(np.intp)
    most = int(MOST_SET_ASIDE * n_samples)
    gaps = [(*tails.widest_gap(own.sum(axis=0), candidates.limit, most), at) for at, own in enumerate(counts)]
    for surprise, start, size, at in sorted(gaps, reverse=True)[:CROWDED_TRIED]:
        share = (size + n_gone) / n_samples
        percent = 100 * share if size < LEAST_GROUP and size + n_gone > 1 else 0
        if surprise >= LEAST_GAP_SURPRISE + SURPRISE_PER_PERCENT * percent:
            if is_a_category(fit, rows := beyond(at, -start, start)):
                continue
            if size < LEAST_GROUP or share <= FEW or looks_made_up(fit, rows, is_apart=True):
                return rows
    surprises, lows, highs = tails.clusters(counts[:-1], n_samples)
    for place, at in enumerate(np.argsort(-surprises)[:CROWDED_TRIED]):
        if surprises[at] < LEAST_CLUSTER_SURPRISE:
            break
        rows = beyond(at, lows[at], highs[at])
        if not LEAST_CLUSTER <= len(rows) <= most or is_a_category(fit, rows):
            continue
        is_remnant = 4 * len(rows) <= n_gone and len(rows) <= 2 * FEW * n_samples
        are_few = len(rows) + n_gone <= FEW * n_samples
        if is_remnant or (are_few and len(rows) >= LEAST_CROWD) or looks_made_up(fit, rows, is_apart=False):
            return rows
        if are_few and place < REFITS_TRIED and tilt_between(fit, refit_without(fit, rows)) >= HARMFUL_TILT:
            return rows
    return np.arange(0)
