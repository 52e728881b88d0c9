"""Errors within the instruments' tolerances."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from eigentilt.errors import InputError
from eigentilt.matrices.arrays import Array
from eigentilt.subspace.angles import RIGHT_ANGLE
from eigentilt.subspace.attack import Tampering
from eigentilt.subspace.bounds import variance_shares
from eigentilt.subspace.bounds.column_bound import ColumnBound
from eigentilt.subspace.bounds.pairs import Pairs
from eigentilt.subspace.bounds.scaler import columns_after_scaler
from eigentilt.subspace.dataset import Dataset
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.searches.cell_search import search_cells
from eigentilt.subspace.threats.any_rank import AnyRank
from eigentilt.subspace.threats.threat import Threat


@dataclass(frozen=True)
class PerCell(Threat):
    """Every cell may be off by a tolerance, as an instrument's readings are.

    Parameters
    ----------
    tolerance
        One number, or one for each column, in the table's own units.

    Examples
    --------
    >>> import eigentilt as et
    >>> X = [[3, 0], [-3, 0], [0, 1], [0, -1]]
    >>> round(et.worst_tilt(X, 1, et.PerCell(tolerance=0.1)).bound, 2)
    0.08
    """

    tolerance: float | Sequence[float]

    title = "Every cell within a tolerance"
    size_name = "tolerance"

    def __post_init__(self) -> None:
        values = np.asarray(self.tolerance)
        usable = values.dtype.kind in "iuf" and values.ndim < 2 and values.size
        if not usable or not ((values >= 0) & (values < 1e140)).all():
            raise InputError("A tolerance must be a finite number, 0 or more, or one such for each column.")
        listed = values.astype(np.float64).tolist()
        object.__setattr__(self, "tolerance", tuple(listed) if values.ndim else listed)

    @property
    def size(self) -> float:
        """The largest tolerance. Resizing keeps the others in proportion."""
        return float(np.max(self.tolerance))

    def resized(self, size: float) -> Self:
        shape = np.divide(self.tolerance, self.size) if self.size else np.ones(np.shape(self.tolerance))
        return replace(self, tolerance=(shape * size).tolist())

    def described(self, dataset: Dataset) -> str:
        of_steps = ", after the fixed steps" if dataset.steps else ""
        most = "" if isinstance(self.tolerance, float) else "up to "
        return f"errors of {most}{self.size:.4g} in every cell{of_steps}"

    def resolved(self, dataset: Dataset) -> Self:
        self._require_columns(dataset.values.shape[1])
        if not dataset.steps:
            return self
        return replace(
            self, tolerance=(self.tolerance * np.abs(dataset.steps.required_gain("a tolerance"))).tolist()
        )

    def largest_size(self, fit: Fit) -> float:
        return super().largest_size(fit) * float(fit.data.unit.max())

    def axis(self, fit: Fit) -> tuple[float, str]:
        """For tolerances in proportion to the columns' standard deviations, as an audit's are."""
        return 100 / float(fit.data.moments.std.max()), "% of each column's SD"

    def variance_shares(self, fit: Fit, shares: Array) -> tuple[Array, Array]:
        return variance_shares.after_edits(fit, shares, float(np.linalg.norm(self._column_norms(fit))))

    def _column_norms(self, fit: Fit) -> Array:
        data = fit.data
        return columns_after_scaler(data, self._tolerances(fit) / data.unit * math.sqrt(data.n_samples))

    def _require_columns(self, count: int) -> None:
        if np.shape(self.tolerance) not in ((), (count,)):
            raise InputError(f"There are {np.size(self.tolerance)} tolerances for {count} columns.")

    def _tolerances(self, fit: Fit) -> Array:
        return np.broadcast_to(self.tolerance, fit.data.n_features)

    def _bound(self, fit: Fit) -> float:
        data, pairs = fit.data, fit.derived(Pairs)
        shares = self._tolerances(fit) / data.unit
        norms = self._column_norms(fit)
        if (total := float(np.linalg.norm(norms))) == math.inf:
            return RIGHT_ANGLE
        bounds, used = [AnyRank.exact_tilt(fit, total)], shares > 0
        inside, outside = pairs.exposures(pairs.column_squares)
        for loadings in np.sqrt(inside + outside).T[[0, 3]]:
            # Any weights give a bound. Cauchy–Schwarz loses least with these, which are rounded to be reused.
            weights = shares / loadings
            weights = np.maximum((weights / weights.max()).round(9), 1e-9) * used
            budget = float(np.linalg.norm(norms[used] / np.sqrt(weights[used])))
            bounds.append(fit.derived(ColumnBound).tilt(weights, budget))
        return min(bounds)

    def _attack(self, fit: Fit) -> Tampering:
        return search_cells(fit, self._tolerances(fit))
