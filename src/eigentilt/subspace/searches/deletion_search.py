"""Search for the rows whose loss tilts a subspace most."""

import math
from itertools import product

import numpy as np

from eigentilt.matrices.arrays import Array, Positions
from eigentilt.matrices.passes import Block, is_large, is_very_wide, join_over_rows, largest
from eigentilt.subspace.attack import in_the_span_of_its_rows
from eigentilt.subspace.bounds.row_profile import RowProfile
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.reduced import ReducedTable, TiltGradient
from eigentilt.subspace.searches.deletions import deletion

LEAST_POOL = 1024  # rows that the search chooses among
POOL_CELLS = 2**18  # on a large table; beyond that, a sample stands for the pool
WIDE_POOL_CELLS = 2**22
SINGLE_ROWS, SINGLES_FOLLOWED = 32, 4
ROUNDS = 6
SWAPPED_OUT, SWAPPED_IN = 3, 8
MOST_ROWS_TO_SWAP = 64  # among more, one row matters too little


def worst_rows(fit: Fit, count: int) -> Positions:
    """Take the rows that the gradient ranks first, refit, and rank again; then try single swaps."""
    search = _Search(fit, count)
    found, wanted, count = search.singles(), count, max(count // search.copies, 1)
    if count > 1:
        starts = fit.derived(ReducedTable).starting_gradients() + [
            search.gradient(rows) for rows in found[:SINGLES_FOLLOWED]
        ]
        found = [search.followed(gradient, count, 1) for gradient in starts]
        # A few rows may be all that holds a component up, and no gradient shows that.
        shares = (fit.components @ search.rows.T / fit.spectrum.values[: fit.n_components, None]) ** 2
        holding = np.argsort(-shares)[:, :count]
        is_held = np.take_along_axis(shares, holding, axis=1).sum(axis=1) > 0.5
        found += [tuple(sorted(rows.tolist())) for rows in holding[is_held][:SINGLES_FOLLOWED]]
        found.sort(key=search.score, reverse=True)
        found = [
            rows
            for begun in found[:3]
            for rows in (begun, search.followed(search.gradient(begun), count, ROUNDS))
        ]
    best = max(found, key=search.score)
    if search.copies > 1:
        return search.in_the_table(best, wanted)
    return search.pool[list(search.swapped(best) if 1 < count <= MOST_ROWS_TO_SWAP else best)]


def worst_single_rows(fit: Fit, count: int) -> list[tuple[int, float]]:
    """Rows with the tilt from losing each alone, the largest first."""
    search, tilts = _Search(fit, 1), {}
    fit = fit.derived(in_the_span_of_its_rows)
    for (row,) in search.singles()[:count]:
        if is_very_wide(fit.data.values):
            tilt = deletion(fit, search.pool[[row]])[0].achieved
        else:
            whole = fit.derived(ReducedTable.whole)
            tilt = whole.gradient(*whole.without(fit.data.rows(search.pool[[row]]))).tilt
        tilts[int(search.pool[row])] = tilt
    return sorted(tilts.items(), key=lambda item: -item[1])


class _Search:
    def __init__(self, fit: Fit, count: int) -> None:
        self._reduced = fit.derived(ReducedTable)
        data, profile = fit.data, fit.derived(RowProfile)
        least = min(LEAST_POOL, max(WIDE_POOL_CELLS // data.n_features, 2 * SINGLE_ROWS))
        size = min(max(least, 6 * count), data.n_samples)
        size = size if size <= profile.n_ranked else data.n_samples
        is_sampled = is_large(data.values) or is_very_wide(data.values)
        most = max(POOL_CELLS // data.n_features, least) if is_sampled else size
        self.copies = math.ceil(size / most)
        """How many rows each one in the pool stands for."""
        if size <= profile.n_ranked:
            self.pool = profile.by_influence(size)[self.copies // 2 :: self.copies]
        else:
            self.pool = np.random.default_rng(0).choice(size, size // self.copies, replace=False)
        self.rows = data.rows(self.pool)
        self._centred = self.rows - fit.data.offset
        self._gradients: dict[tuple[int, ...], TiltGradient] = {}
        self._count = count if self.copies == 1 else math.inf

    def gradient(self, rows: tuple[int, ...]) -> TiltGradient:
        if rows not in self._gradients:
            self._gradients[rows] = self._reduced.gradient(
                *self._reduced.without(self.rows[list(rows)], self.copies)
            )
        return self._gradients[rows]

    def score(self, rows: tuple[int, ...]) -> float:
        return self.gradient(rows).score

    def singles(self) -> list[tuple[int, ...]]:
        tried = SINGLE_ROWS if self._count <= MOST_ROWS_TO_SWAP else SINGLES_FOLLOWED
        return sorted(((row,) for row in range(min(tried, len(self.pool)))), key=self.score, reverse=True)

    def _ranked(self, gradient: TiltGradient) -> list[int]:
        ranked: list[int] = np.argsort(gradient.by_presence(self.rows, self._centred)).tolist()
        return ranked

    def followed(self, gradient: TiltGradient, count: int, rounds: int) -> tuple[int, ...]:
        tried = []
        for _ in range(rounds):
            tried.append(tuple(sorted(self._ranked(gradient)[:count])))
            if (gradient := self.gradient(tried[-1])).score <= 1.002 * max(
                map(self.score, tried[:-1]), default=-2
            ):
                break
        return max(tried, key=self.score)

    def in_the_table(self, rows: tuple[int, ...], count: int) -> Positions:
        """Up to `count` rows of the whole table, ranked by the gradient at these of the pool."""
        data, gradient = self._reduced.data, self.gradient(rows)
        gains = np.sort(gradient.by_presence(self.rows, self._centred))
        limit = gains[min(int(len(rows) + 5 * len(rows) ** 0.5 + 5), len(gains) - 1)]
        both = np.vstack([gradient.left, gradient.right])

        def candidates(block: Block, start: int) -> Array:
            gains = np.einsum("ij,ij->j", *np.split(data.scores_of(block, both), 2))
            if gradient.by_spread.any():
                gains += (data.seen(block) - data.offset) ** 2 @ gradient.by_spread
            found = np.flatnonzero(gains < limit)
            return np.stack([-gains[found], start + found])

        return np.asarray(largest(join_over_rows(data.values, candidates), count)[1], np.intp)

    def swapped(self, rows: tuple[int, ...]) -> tuple[int, ...]:
        for _ in range(ROUNDS):
            ranked, chosen = self._ranked(self.gradient(rows)), set(rows)
            weakest = [row for row in ranked if row in chosen][-SWAPPED_OUT:]
            others = [row for row in ranked if row not in chosen][:SWAPPED_IN]
            swaps = (tuple(sorted(chosen - {old} | {new})) for old, new in product(weakest, others))
            if (best := max([rows, *swaps], key=self.score)) == rows:
                break
            rows = best
        return rows
