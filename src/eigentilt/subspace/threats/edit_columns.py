"""Compromised sensors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from eigentilt.errors import InputError, listed
from eigentilt.matrices.arrays import Array
from eigentilt.subspace.angles import RIGHT_ANGLE
from eigentilt.subspace.attack import Tampering
from eigentilt.subspace.bounds.column_bound import ColumnBound
from eigentilt.subspace.bounds.scaler import budget_after_scaler
from eigentilt.subspace.dataset import Dataset
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.reduced import ReducedTable
from eigentilt.subspace.searches.value_search import Columns, search_values
from eigentilt.subspace.threats.any_rank import AnyRank
from eigentilt.subspace.threats.rank_one import RankOne
from eigentilt.subspace.threats.threat import Threat, require_position, whole_number


@dataclass(frozen=True)
class EditColumns(Threat):
    """Some columns change, as when their sensors are compromised.

    Parameters
    ----------
    columns
        Their positions from 0, or their names.
    budget
        The largest Frobenius norm of the change, in the units that the PCA sees.

    Examples
    --------
    >>> import eigentilt as et
    >>> X = [[3, 0], [-3, 0], [0, 1], [0, -1]]
    >>> round(et.worst_tilt(X, 1, et.EditColumns([1], budget=1.0)).bound, 2)
    0.27
    """

    columns: Sequence[int | str]
    budget: float

    title = "Edited columns"

    def __post_init__(self) -> None:
        given = np.ravel(np.asarray(self.columns, dtype=object))
        if not len(given):
            raise InputError("EditColumns needs at least one column.")
        columns = {
            each if isinstance(each, str) else whole_number(each, "column's position") for each in given
        }
        object.__setattr__(
            self, "columns", tuple(sorted(columns, key=lambda each: (type(each) is int, each)))
        )
        self._require_amount("budget")

    def described(self, dataset: Dataset) -> str:
        names = [dataset.labels.column(int(column)) for column in self.columns]
        return f"edits of norm {self.budget:.4g} to {listed(names)}"

    def resolved(self, dataset: Dataset) -> Self:
        if dataset.steps and not all(isinstance(column, str) for column in self.columns):
            dataset.steps.required_gain("a column's position")
        names = set(dataset.columns)
        lists = (
            each.split(",") if isinstance(each, str) and each not in names else [each]
            for each in self.columns
        )
        return replace(self, columns=[dataset.column_position(column) for own in lists for column in own])

    def slack(self, fit: Fit) -> float:
        return 1.4

    def variance_shares(self, fit: Fit, shares: Array) -> tuple[Array, Array]:
        return AnyRank(self.budget).variance_shares(fit, shares)

    def check(self, fit: Fit) -> None:
        require_position(int(self.columns[-1]), fit.data.n_features, "column")

    def _chosen(self, fit: Fit) -> Columns:
        return np.isin(np.arange(fit.data.n_features), self.columns)

    def _bound(self, fit: Fit) -> float:
        columns = list(map(int, self.columns))
        # A scaler changes no other column, so this threat with a larger budget covers it.
        if (budget := budget_after_scaler(fit.data, self.budget, columns)) == math.inf:
            return RIGHT_ANGLE
        structured = fit.derived(ColumnBound).tilt(self._chosen(fit).astype(np.float64), budget)
        return min(structured, (RankOne if len(columns) == 1 else AnyRank).exact_tilt(fit, budget))

    def _attack(self, fit: Fit) -> Tampering:
        reduced, chosen = fit.derived(ReducedTable), self._chosen(fit)
        starts = [start.by_values(reduced.gram_factor) for start in reduced.starting_gradients()]
        for component in range(reduced.k - 1, min(reduced.k + 1, reduced.size)):
            # Columns that load on neither side of the cut can still pull a component toward themselves.
            starts.append(np.outer(np.arange(reduced.size) == component, chosen).astype(np.float64))
        return search_values(fit, starts, self.budget, chosen)
