"""Compromised sensors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eigentilt.errors import InputError
from eigentilt.subspace.angles import RIGHT_ANGLE
from eigentilt.subspace.attack import Attack
from eigentilt.subspace.bounds.column_bound import ColumnBound
from eigentilt.subspace.bounds.scaler import budget_after_scaler
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.searches.model import Model
from eigentilt.subspace.searches.value_search import Columns, search_values
from eigentilt.subspace.threats.any_rank import AnyRank
from eigentilt.subspace.threats.rank_one import RankOne
from eigentilt.subspace.threats.threat import Threat, require_position, whole_number


@dataclass(frozen=True)
class EditColumns(Threat):
    """The columns at these positions change by a Frobenius norm of at most `budget`, in the PCA's units."""

    columns: Sequence[int]
    budget: float

    def __post_init__(self) -> None:
        given = np.ravel(np.asarray(self.columns, dtype=object))
        if not len(given):
            raise InputError("EditColumns needs at least one column.")
        object.__setattr__(
            self, "columns", tuple(sorted({whole_number(each, "column's position") for each in given}))
        )
        self._require_amount("budget")

    def check(self, fit: Fit) -> None:
        require_position(self.columns[-1], fit.data.n_features, "column")

    def _chosen(self, fit: Fit) -> Columns:
        return np.isin(np.arange(fit.data.n_features), self.columns)

    def _bound(self, fit: Fit) -> float:
        columns = list(self.columns)
        # A scaler changes no other column, so this threat with a larger budget covers it.
        if (budget := budget_after_scaler(fit.data, self.budget, columns)) == math.inf:
            return RIGHT_ANGLE
        structured = fit.derived(ColumnBound).tilt(self._chosen(fit).astype(np.float64), budget)
        return min(structured, (RankOne if len(columns) == 1 else AnyRank).exact_tilt(fit, budget))

    def _attack(self, fit: Fit) -> Attack:
        model, chosen = fit.derived(Model), self._chosen(fit)
        starts = [aim.by_values(model.root) for aim in model.aims()]
        for component in range(model.k - 1, min(model.k + 1, model.size)):
            # Columns that load on neither side of the cut can still pull a component toward themselves.
            starts.append(np.outer(np.arange(model.size) == component, chosen).astype(np.float64))
        return search_values(fit, starts, self.budget, chosen)
