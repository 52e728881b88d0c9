"""What the bounds and the searches need to know about the rows, from one pass and in fixed memory."""

import math
from typing import NamedTuple

import numpy as np

from eigentilt.matrices.arrays import Array, Positions
from eigentilt.matrices.passes import Block, added, is_large, largest, over_rows
from eigentilt.subspace.bounds.histograms import Histograms
from eigentilt.subspace.bounds.pairs import SHIFTS, Pairs
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.reduced import ReducedTable

MOST_RANKED, MOST_SAMPLED = 2**18, 2**17  # rows of a large table
INSIDE, OUTSIDE = range(len(SHIFTS)), range(len(SHIFTS), 2 * len(SHIFTS))


class _Found(NamedTuple):
    counts: Positions
    influences: list[Array]
    """Each has the rows' influences above their positions."""
    squared_norms: list[Array]


class RowProfile:
    def __init__(self, fit: Fit) -> None:
        data, pairs, reduced = fit.data, fit.derived(Pairs), fit.derived(ReducedTable)
        vectors, constant, n_samples = reduced.vectors, data.moments.std == 0, data.n_samples
        ranked = MOST_RANKED if is_large(data.values) else n_samples
        step = math.ceil(n_samples / MOST_SAMPLED) if is_large(data.values) else 1

        # No row has more than the whole table, nor a squared standard score above n.
        totals = [
            *np.hstack(pairs.exposures(pairs.squares(reduced.values[None], data.norm**2)))[0],
            data.norm**2,
        ]
        if data.scale:
            totals += [n_samples * data.n_features**power for power in (0, 1, 0.5, 0)]
        own = [(at, at) for at in range(len(totals))]
        histograms = Histograms(
            4 * np.array(totals), own + [(p, q) for p in INSIDE for q in OUTSIDE], n_samples
        )

        def measure(block: Block, start: int) -> _Found:
            rows = data.seen(block)
            squared_norms = np.einsum("ij,ij->i", rows, rows)
            inside, outside = pairs.exposures(pairs.squares((vectors @ rows.T).T, squared_norms))
            parts = [inside.T, outside.T, squared_norms]
            if data.scale:
                excess = rows if data.center else rows - data.offset
                np.square(excess, out=excess)
                excess[:, constant] = 1  # a scaler takes a constant's variance as 1
                parts.append(excess.mean(axis=1))
                np.abs(np.subtract(excess, parts[-1][:, None], out=excess), out=excess)
                parts += [
                    excess.sum(axis=1),
                    np.sqrt(np.einsum("ij,ij->i", excess, excess)),
                    excess.max(axis=1),
                ]
            influence = np.sqrt(inside[:, 2] * outside[:, 2]) / np.maximum(1 - inside[:, 3], 1e-3)
            influences = np.stack([influence, np.arange(start, start + len(rows))])
            return _Found(
                histograms.counted(np.vstack(parts)),
                [influences],
                [squared_norms[-start % step :: step].copy()],
            )

        def merge(first: _Found, second: _Found) -> _Found:
            influences = first.influences + second.influences
            if sum(each.shape[1] for each in influences) > 4 * ranked:
                influences = [largest(np.hstack(influences), ranked)]
            return _Found(
                added(first.counts, second.counts), influences, first.squared_norms + second.squared_norms
            )

        found = over_rows(data.values, measure, merge, 8)
        self._influences, self.n_ranked = np.hstack(found.influences), min(ranked, n_samples)
        self._sums, self._n_own = histograms.sums_of_largest(found.counts), len(own)
        self.typical_norm = math.sqrt(np.median(np.hstack(found.squared_norms)) or data.norm**2 / n_samples)
        """The median row's, or the root mean square where that is 0."""

    def by_influence(self, count: int) -> Positions:
        """Up to `n_ranked` positions, those first that can turn the subspace or that hold it up."""
        influence, positions = largest(self._influences, min(count, self.n_ranked))
        return np.asarray(positions[np.argsort(-influence)], np.intp)

    def worst_sums(self, count: int) -> list[Array]:
        """Upper limits on sums over the worst rows.

        They are of the exposures inside and outside, the roots of their products, the squared norms, and
        with a scaler the mean of a row's squared standard scores and three norms of their rest.
        """
        own, products = np.split(self._sums(count), [self._n_own])
        inside, outside, squares, excess = np.split(own, [OUTSIDE.start, OUTSIDE.stop, OUTSIDE.stop + 1])
        return [inside, outside, products.reshape(len(SHIFTS), -1), squares[0], excess]
