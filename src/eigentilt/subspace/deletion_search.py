"""Search for the rows whose loss tilts a subspace most."""

from itertools import product

import numpy as np

from eigentilt.subspace.arrays import Positions
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.model import Model, Slope
from eigentilt.subspace.row_profile import RowProfile

LEAST_POOL = 1024  # rows that the search chooses among
SINGLE_ROWS, SINGLES_FOLLOWED = 32, 4
ROUNDS = 6
SWAPPED_OUT, SWAPPED_IN = 3, 8
MOST_ROWS_TO_SWAP = 64  # among more, one row matters too little


def worst_rows(fit: Fit, count: int) -> Positions:
    """Take the rows that the slope ranks first, refit, and rank again; then try single swaps."""
    search = _Search(fit, count)
    found = search.singles()
    if count > 1:
        starts = fit.derived(Model).aims() + [search.slope(rows) for rows in found[:SINGLES_FOLLOWED]]
        found = [search.followed(slope, count, 1) for slope in starts]
        found.sort(key=search.score, reverse=True)
        found = [
            rows
            for begun in found[:3]
            for rows in (begun, search.followed(search.slope(begun), count, ROUNDS))
        ]
    best = max(found, key=search.score)
    return search.pool[list(search.swapped(best) if 1 < count <= MOST_ROWS_TO_SWAP else best)]


def worst_single_rows(fit: Fit, count: int) -> list[tuple[int, float]]:
    """Rows with the tilt from losing each alone, the largest first."""
    search, whole = _Search(fit, 1), fit.derived(Model.whole)
    slopes = {row: whole.slope(*whole.without(search.rows[[row]])) for (row,) in search.singles()[:count]}
    tilts = {int(search.pool[row]): slope.tilt for row, slope in slopes.items()}
    return sorted(tilts.items(), key=lambda item: -item[1])


class _Search:
    def __init__(self, fit: Fit, count: int) -> None:
        self._model = fit.derived(Model)
        self.pool = fit.derived(RowProfile).by_influence[: max(LEAST_POOL, 6 * count)]
        self.rows = fit.data.rows(self.pool)
        self._centred = self.rows - fit.data.offset
        self._slopes: dict[tuple[int, ...], Slope] = {}
        self._count = count

    def slope(self, rows: tuple[int, ...]) -> Slope:
        if rows not in self._slopes:
            self._slopes[rows] = self._model.slope(*self._model.without(self.rows[list(rows)]))
        return self._slopes[rows]

    def score(self, rows: tuple[int, ...]) -> float:
        return self.slope(rows).score

    def singles(self) -> list[tuple[int, ...]]:
        tried = SINGLE_ROWS if self._count <= MOST_ROWS_TO_SWAP else SINGLES_FOLLOWED
        return sorted(((row,) for row in range(min(tried, len(self.pool)))), key=self.score, reverse=True)

    def _ranked(self, slope: Slope) -> list[int]:
        ranked: list[int] = np.argsort(slope.by_presence(self.rows, self._centred)).tolist()
        return ranked

    def followed(self, slope: Slope, count: int, rounds: int) -> tuple[int, ...]:
        tried = []
        for _ in range(rounds):
            tried.append(tuple(sorted(self._ranked(slope)[:count])))
            if (slope := self.slope(tried[-1])).score <= 1.002 * max(map(self.score, tried[:-1]), default=-2):
                break
        return max(tried, key=self.score)

    def swapped(self, rows: tuple[int, ...]) -> tuple[int, ...]:
        for _ in range(ROUNDS):
            ranked, chosen = self._ranked(self.slope(rows)), set(rows)
            weakest = [row for row in ranked if row in chosen][-SWAPPED_OUT:]
            others = [row for row in ranked if row not in chosen][:SWAPPED_IN]
            swaps = (tuple(sorted(chosen - {old} | {new})) for old, new in product(weakest, others))
            if (best := max([rows, *swaps], key=self.score)) == rows:
                break
            rows = best
        return rows
