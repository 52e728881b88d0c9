"""The directions along which rows that don't belong stand out, and the rows' places along them."""

import math
from dataclasses import dataclass

import numpy as np

from eigentilt.matrices.arrays import Array, Positions
from eigentilt.matrices.blocks import spans
from eigentilt.matrices.passes import ALL, Block, join_over_rows, largest, over_rows
from eigentilt.matrices.standardised import Standardised
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.outliers import tails

SPARE_COMPONENTS = 6
ROWS_SAMPLED, CELLS_SAMPLED = 2048, 2**17
EXTREME_ROWS, ORDINARY_ROWS, COLUMNS = 48, 96, 8  # of each kind that suggest a direction
CROWDED_TRIED, FAR_TRIED = 8, 4  # of the directions that are then tried on every row
LEAST_LEVELS = 6  # in a column with fewer distinct values, a rare one is a category and no outlier
# Half the width of a normal distribution's middle three quarters, and its SD within two SDs of the mean.
MIDDLE_WIDTH, TRUNCATED_SD = 1.1503, 0.8796


@dataclass(frozen=True)
class Directions:
    """Linear scores of rows: one for each of `vectors`, less its shift."""

    data: Standardised
    vectors: Array
    shifts: Array

    def of(self, block: Block) -> Array:
        return np.subtract(scores := self.data.scores_of(block, self.vectors), self.shifts, out=scores)

    def at(self, rows: Positions) -> Array:
        blocks = spans(len(rows), max(self.data.n_features // 8, 1))
        return np.hstack([self.of(self.data.values[rows[span], ALL]) for span in blocks])

    def rows_beyond(self, low: float, high: float) -> Positions:
        """Along the first direction."""

        def find(block: Block, start: int) -> Positions:
            scores = self.of(block)[0]
            return start + np.flatnonzero((scores <= low) | (scores >= high))

        return join_over_rows(self.data.values, find)


class Candidates:
    """The leading components, then some columns, then some rows' directions among those components.

    A scaler shrinks a tampered column until no component shows it, which is why columns are tried too.
    Scores are in robust standard deviations from a robust centre.
    """

    def __init__(self, fit: Fit) -> None:
        data, values = fit.data, fit.spectrum.values
        resolved = int((values > 1e-6 * values[0]).sum())
        count = self.n_components = min(fit.n_components + SPARE_COMPONENTS, resolved, data.n_samples // 4)
        sampled = np.random.default_rng(0).choice(data.n_samples, min(data.n_samples, ROWS_SAMPLED), False)
        whitening = fit.feature_vectors(count) / values[:count, None]
        whitened = Directions(data, whitening, (whitening @ data.offset)[:, None])
        extreme, column_reach = _extremes(whitened, fit.n_components)
        columns = _odd_columns(data, sampled, column_reach)
        vectors = np.vstack([whitening, np.arange(data.n_features) == columns[:, None]])
        self._axes = Directions(data, vectors, (vectors @ data.offset)[:, None])
        of_columns = slice(count, len(vectors))

        judged = np.append(sampled, np.setdiff1d(extreme, sampled))
        scores = self._axes.at(judged)
        suggesting = np.isin(judged, extreme) | (np.arange(len(judged)) < ORDINARY_ROWS)
        of_rows = np.pad(scores[:count, suggesting].T, ((0, 0), (0, len(columns))))
        self._weights = np.vstack([np.eye(len(vectors)), of_rows])
        scores = self._weights @ scores
        self._centres, self._spreads = _robust_moments(scores[:, : len(sampled)], of_columns)
        scores = (scores - self._centres) / self._spreads
        self.sample = scores[:, : len(sampled)]
        """The scores of random rows."""
        self.limit = math.sqrt(count) + math.sqrt(2 * math.log(data.n_samples)) + 1
        """No row would be this far out if the table were normal."""

        surprises = tails.clusters(tails.histograms(scores), len(judged))[0]
        crowded = np.argsort(-surprises)[:CROWDED_TRIED]
        self.crowded = crowded[surprises[crowded] > 0]
        """The directions with most rows far out."""
        reach = np.abs(scores).max(axis=1)
        reach[of_columns] = (column_reach / data.unit)[columns] / self._spreads[of_columns, 0]
        tried = np.append(
            np.arange(len(vectors)), len(vectors) + np.argsort(-reach[len(vectors) :])[:FAR_TRIED]
        )
        self.far = tried[reach[tried] >= self.limit]
        """Those with a row beyond the limit."""

    def chosen(self, places: Positions) -> Directions:
        weights, spreads = self._weights[places], self._spreads[places]
        shifts = weights @ self._axes.shifts + self._centres[places]
        return Directions(self._axes.data, weights @ self._axes.vectors / spreads, shifts / spreads)


def _robust_moments(values: Array, of_columns: slice) -> tuple[Array, Array]:
    """Each series' centre and spread, from its middle three quarters."""
    length = values.shape[1]
    centres = np.sort(values)[:, length // 2, None]
    ordered = np.sort(deviations := np.abs(values - centres))
    # A cluster widens even that spread by a fifth, so the rows within two of it are measured again.
    inner = deviations <= 2 * ordered[:, length * 3 // 4, None] / MIDDLE_WIDTH
    centres = values.mean(axis=1, where=inner, keepdims=True)
    spreads = values.std(axis=1, where=inner, keepdims=True) / TRUNCATED_SD
    spreads *= 1 + (25 / length) ** 2  # a few rows look tight in some direction by chance
    # A column that is mostly zeros has no spread in its middle, so its tail lends it one.
    tail = ordered[of_columns, int(0.97 * (length - 1)), None] / 2
    spreads[of_columns] = np.where(spreads[of_columns] > 1e-9 * tail, spreads[of_columns], tail)
    # Beside a code such as 1e38 for a missing value, the others' spread is lost in rounding.
    return centres, np.maximum(spreads, 1e-14 * np.abs(values).max(axis=1, keepdims=True) + 1e-300)


def _extremes(whitened: Directions, k: int) -> tuple[Positions, Array]:
    """The rows of most leverage or influence, and each column's largest distance from its mean."""
    mean = whitened.data.moments.mean

    def measure(block: Block, start: int) -> list[Array]:
        squares, positions = whitened.of(block) ** 2, np.arange(start, start + len(block), 1.0)
        ranks = squares.sum(axis=0), squares[:k].sum(axis=0) * squares[k : k + 2].sum(axis=0)
        reach = np.maximum(block.max(axis=0) - mean, mean - block.min(axis=0))
        return [*(largest(np.stack([each, positions]), EXTREME_ROWS) for each in ranks), reach]

    def merge(first: list[Array], second: list[Array]) -> list[Array]:
        ranks = (largest(np.hstack(pair), EXTREME_ROWS) for pair in zip(first[:2], second[:2], strict=True))
        return [*ranks, np.maximum(first[2], second[2])]

    leverage, influence, reach = over_rows(whitened.data.values, measure, merge)
    return np.union1d(leverage[1], influence[1]).astype(np.intp), reach


def _odd_columns(data: Standardised, sampled: Positions, reach: Array) -> Positions:
    """Those with the furthest cell, and those whose standard deviation is most inflated."""
    rows = data.values[np.sort(sampled[: max(CELLS_SAMPLED // data.n_features, 16)]), ALL]
    rows = np.sort(rows, axis=0).astype(np.float64)
    is_varied = np.count_nonzero(np.diff(rows, axis=0), axis=0) >= LEAST_LEVELS
    varied = np.flatnonzero(is_varied & (data.moments.std > 0))
    std, middle_range = data.moments.std[varied], (rows[-1 - len(rows) // 8] - rows[len(rows) // 8])[varied]
    ranks = -reach[varied] / std, middle_range / std
    return varied[np.union1d(*(np.argsort(each)[:COLUMNS] for each in ranks))]
