"""One doctored sample."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from eigentilt.matrices.arrays import Array
from eigentilt.matrices.views import Tampered
from eigentilt.subspace.attack import Attack, refitted
from eigentilt.subspace.bounds.pairs import Effect, Pairs
from eigentilt.subspace.bounds.rescaling import Factors, Norms, Rescaling
from eigentilt.subspace.bounds.scaler import has_constant_column
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.searches.model import Model
from eigentilt.subspace.searches.row_search import FreeRow
from eigentilt.subspace.threats.rank_one import RankOne
from eigentilt.subspace.threats.threat import Threat, require_position


@dataclass(frozen=True)
class EditRow(Threat):
    """The row at position `row` moves by at most `budget`, in the units that the PCA sees."""

    row: int
    budget: float

    def __post_init__(self) -> None:
        self._require_whole("row")
        self._require_amount("budget")

    def check(self, fit: Fit) -> None:
        require_position(self.row, fit.data.n_samples, "row")

    def _values(self, fit: Fit) -> tuple[Array, float]:
        """The row, and the share of an edit's square that centring leaves."""
        return fit.data.rows(slice(self.row, self.row + 1))[0], 1 - fit.data.center / fit.data.n_samples

    def _bound(self, fit: Fit) -> float:
        data, pairs, budget, (row, left) = fit.data, fit.derived(Pairs), self.budget, self._values(fit)
        as_rank_one = RankOne(budget * math.sqrt(left)).bound(fit)
        squares = pairs.squares(row[None] @ fit.derived(Model).vectors.T, float(row @ row))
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

    def _attack(self, fit: Fit) -> Attack:
        data, model, (row, left) = fit.data, fit.derived(Model), self._values(fit)
        spreads = (model.spreads, 2 * (row - data.offset), 1 - 1 / data.n_samples)
        rest = model.without(row[None])[0] if data.n_samples > 1 else 0 * model.root
        step = FreeRow(model, rest, row / math.sqrt(left), math.sqrt(left), spreads).best_step(self.budget)
        return refitted(
            fit, partial(Tampered, left=np.eye(1, data.n_samples, self.row), right=step[None] * data.unit)
        )
