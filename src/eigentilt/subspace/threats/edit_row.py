"""One doctored sample."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from eigentilt.matrices.arrays import Array
from eigentilt.matrices.views import Tampered
from eigentilt.subspace.attack import Tampering, refitted
from eigentilt.subspace.bounds.pairs import Effect, Pairs
from eigentilt.subspace.bounds.rescaling import Factors, Norms, Rescaling
from eigentilt.subspace.bounds.scaler import has_constant_column
from eigentilt.subspace.dataset import Dataset
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.reduced import ReducedTable
from eigentilt.subspace.searches.row_search import FreeRow
from eigentilt.subspace.threats.rank_one import RankOne
from eigentilt.subspace.threats.threat import Threat, require_position, whole_number


@dataclass(frozen=True)
class EditRow(Threat):
    """One row is doctored.

    Parameters
    ----------
    row
        Its position from 0, or its label. A row of a file also goes by its line, as in "line 12".
    budget
        How far it may move, in the units that the PCA sees.

    Examples
    --------
    >>> import eigentilt as et
    >>> X = [[3, 0], [-3, 0], [0, 1], [0, -1]]
    >>> round(et.worst_tilt(X, 1, et.EditRow(row=0, budget=1.0)).bound, 2)
    0.22
    """

    row: int | str
    budget: float

    title = "One edited row"

    def __post_init__(self) -> None:
        if not isinstance(self.row, str):
            object.__setattr__(self, "row", whole_number(self.row, "row"))
        self._require_amount("budget")

    def described(self, dataset: Dataset) -> str:
        return f"an edit of norm {self.budget:.4g} to the row {dataset.named_rows([self.row])[0].label}"

    def resolved(self, dataset: Dataset) -> Self:
        return replace(self, row=dataset.row_position(self.row))

    def variance_shares(self, fit: Fit, shares: Array) -> tuple[Array, Array]:
        return RankOne(self.budget).variance_shares(fit, shares)

    def check(self, fit: Fit) -> None:
        require_position(int(self.row), fit.data.n_samples, "row")

    def _values(self, fit: Fit) -> tuple[Array, float]:
        """The row, and the share of an edit's square that centring leaves."""
        return fit.data.rows(np.array([self.row]))[0], 1 - fit.data.center / fit.data.n_samples

    def _bound(self, fit: Fit) -> float:
        data, pairs, budget, (row, left) = fit.data, fit.derived(Pairs), self.budget, self._values(fit)
        as_rank_one = RankOne(budget * math.sqrt(left)).bound(fit)
        squares = pairs.squares(row[None] @ fit.derived(ReducedTable).vectors.T, float(row @ row))
        reach = np.hypot(*pairs.reaches(*(exposure[0] for exposure in pairs.exposures(squares))))
        rescaled = Effect()
        if data.scale:
            centred, n_samples = row - data.offset, data.n_samples
            top = float(np.abs(centred).max())
            fall = min(2 * budget * top / n_samples, top**2 / (n_samples - 1))
            if fall >= 1 or has_constant_column(data):
                return as_rank_one
            # An edit δ changes a column's sum of squares by 2xδ + δ².
            linear = Norms(*(2 * budget / n_samples * each for each in (math.hypot(*centred), top, top)))
            factors = Factors([linear, Norms(*[budget**2 / n_samples] * 3)], fall)
            reach = reach + factors.times(Norms(math.inf, math.hypot(*row), float(np.abs(row).max())))
            budget, rescaled = budget / math.sqrt(1 - fall), fit.derived(Rescaling).effect(factors)
        return min(as_rank_one, pairs.tilt(Effect(any_cross=budget * (reach + left * budget / 2)) + rescaled))

    def _attack(self, fit: Fit) -> Tampering:
        data, reduced, (row, left) = fit.data, fit.derived(ReducedTable), self._values(fit)
        spreads = (reduced.spreads, 2 * (row - data.offset), 1 - 1 / data.n_samples)
        rest = reduced.without(row[None])[0] if data.n_samples > 1 else 0 * reduced.gram_factor
        step = FreeRow(reduced, rest, row / math.sqrt(left), math.sqrt(left), spreads).best_step(self.budget)
        return refitted(
            fit,
            partial(Tampered, left=np.eye(1, data.n_samples, int(self.row)), right=step[None] * data.unit),
        )
