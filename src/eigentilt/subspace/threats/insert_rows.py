"""Forged rows."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from eigentilt.formatting import counted
from eigentilt.matrices.arrays import Array
from eigentilt.matrices.standardised import Standardised
from eigentilt.matrices.views import WithRows
from eigentilt.subspace.angles import RIGHT_ANGLE
from eigentilt.subspace.attack import Tampering, refitted
from eigentilt.subspace.bounds import variance_shares
from eigentilt.subspace.bounds.pairs import Effect, Pairs
from eigentilt.subspace.bounds.rescaling import Factors, Norms, Rescaling
from eigentilt.subspace.bounds.scaler import has_constant_column
from eigentilt.subspace.dataset import Dataset
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.reduced import ReducedTable
from eigentilt.subspace.searches.row_search import FreeRow
from eigentilt.subspace.threats.threat import MOST_ROWS_TO_REFIT, Threat


@dataclass(frozen=True)
class InsertRows(Threat):
    """Forged rows join the table.

    With a = σ_k, b = σ_{k+1} and t about count · radius², the tilt is ½ asin(t/(a² − b²)), and 90° from
    t = a² − b².

    Parameters
    ----------
    count
        The most rows, or between 0 and 1 their share of the table's, rounded up.
    radius
        How far a row may be from the mean, or from the origin if the PCA does not centre,
        in the units that the PCA sees. `Audit.exposure.ordinary_radius` is the median row's.

    Examples
    --------
    >>> import eigentilt as et
    >>> X = [[3, 0], [-3, 0], [0, 1], [0, -1]]
    >>> round(et.worst_tilt(X, 1, et.InsertRows(count=2, radius=2.0)).bound, 2)
    0.26
    """

    count: int | float
    radius: float

    title = "Forged rows"
    size_name = "count"

    def __post_init__(self) -> None:
        self._require_count()
        self._require_amount("radius")

    def described(self, dataset: Dataset) -> str:
        return f"{counted(int(self.count), 'forged row')} of length {self.radius:.4g}"

    def resolved(self, dataset: Dataset) -> Self:
        return self._with_whole_count(dataset)

    def largest_size(self, fit: Fit) -> float:
        return 2**60

    def slack(self, fit: Fit) -> float:
        return 4 if fit.data.scale else 1

    def variance_shares(self, fit: Fit, shares: Array) -> tuple[Array, Array]:
        data = fit.data
        low, high = variance_shares.after_adding(fit, shares, self.count * self.radius**2)
        growth = math.inf if has_constant_column(data) else self._growth(data)
        return variance_shares.after_rescaling(low, high, 1 + growth) if data.scale else (low, high)

    def _growth(self, data: Standardised) -> float:
        """The most that the columns' sums of squares can gain in all, relative to one of them."""
        return self.count * (self.radius + float(np.linalg.norm(data.offset))) ** 2 / data.n_samples

    def _weight(self, data: Standardised) -> float:
        """t ÷ radius². The rows are ±w in turn, so an odd one moves the mean."""
        return self.count - (data.center and self.count % 2) / (data.n_samples + self.count)

    def _share_of_gap(self, fit: Fit) -> tuple[float, float]:
        """t/(a² − b²), and how far rounding may have moved it."""
        a, b, _ = fit.gap
        return self._weight(fit.data) * self.radius**2 / ((a - b) * (a + b)), 2 * fit.gap_error / (a - b)

    def _bound(self, fit: Fit) -> float:
        data, (share, tolerance) = fit.data, self._share_of_gap(fit)
        if not data.scale:
            return math.asin(share) / 2 if share < 1 - tolerance else RIGHT_ANGLE
        # Spreads only grow, so the new scaler can only shorten the forged rows.
        growth = self._growth(data)
        factors = Factors([Norms(growth, growth, growth)], deepest_fall=0)
        if growth and has_constant_column(data):
            return RIGHT_ANGLE
        forged = Effect(any_cross=self._weight(fit.data) * self.radius**2 / 2)
        return fit.derived(Pairs).tilt(forged + fit.derived(Rescaling).effect(factors))

    def _attack(self, fit: Fit) -> Tampering:
        data = fit.data
        if data.scale:
            tilt, row = None, self._free_row(fit.derived(ReducedTable)).best_step(self.radius)
        else:
            tilt, row = self._best(fit)
        pair = np.outer([1, -1], row * data.unit) + data.center * data.moments.mean
        tamper = partial(WithRows, added=pair, count=int(self.count))
        if tilt is None and self.count > MOST_ROWS_TO_REFIT * data.n_samples:
            tilt = self._free_row(fit.derived(ReducedTable.whole)).gradient(row).tilt
        return refitted(fit, tamper) if tilt is None else Tampering(tilt, tamper)

    def _best(self, fit: Fit) -> tuple[float, Array]:
        kept, dropped = fit.feature_vectors(fit.n_components + 1)[-2:]
        share, tolerance = self._share_of_gap(fit) if fit.determined else (math.inf, 0)
        if share > 1 + tolerance:
            return RIGHT_ANGLE * bool(self.radius), self.radius * dropped
        # At the threshold itself the tampered values tie, and a refit could return anything.
        spent = share if share < 1 - tolerance else min(share, 1 - 1e-6)
        tilt = math.asin(spent) / 2
        direction = math.cos(math.pi / 4 + tilt) * kept + math.sin(math.pi / 4 + tilt) * dropped
        return tilt, self.radius * math.sqrt(spent / share if share else 0) * direction

    def _free_row(self, reduced: ReducedTable) -> FreeRow:
        n_samples, mean = reduced.data.n_samples, reduced.data.offset
        odd, kept_share = self.count % 2, n_samples / (n_samples + self.count)
        constant = reduced.spreads + self.count * kept_share * mean**2
        spreads = constant, -2 * odd * kept_share * mean, self.count - odd * kept_share / n_samples
        return FreeRow(
            reduced, reduced.gram_factor, np.zeros_like(mean), self._weight(reduced.data) ** 0.5, spreads
        )
