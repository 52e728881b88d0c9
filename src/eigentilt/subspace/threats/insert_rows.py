"""Forged rows."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from eigentilt.matrices.arrays import Array
from eigentilt.matrices.standardised import Standardised
from eigentilt.matrices.views import WithRows
from eigentilt.subspace.angles import RIGHT_ANGLE
from eigentilt.subspace.attack import Attack, refitted
from eigentilt.subspace.bounds.pairs import Effect, Pairs
from eigentilt.subspace.bounds.rescaling import Factors, Norms, Rescaling
from eigentilt.subspace.bounds.scaler import has_constant_column
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.searches.model import Model
from eigentilt.subspace.searches.row_search import FreeRow
from eigentilt.subspace.threats.threat import Threat

MOST_ROWS_TO_REFIT = 100  # times the table's; one wild cell can widen the gap until it takes billions


@dataclass(frozen=True)
class InsertRows(Threat):
    """Up to `count` new rows, each within `radius` of the mean, or of the origin if the PCA does not centre.

    θ = ½ asin(t/(a² − b²)), and 90° from t = a² − b², where t is about count · radius².
    """

    count: int
    radius: float
    """In the units that the PCA sees."""

    size_name = "count"

    def __post_init__(self) -> None:
        self._require_whole("count")
        self._require_amount("radius")

    def _weight(self, data: Standardised) -> float:
        """t ÷ radius². The rows are ±w in turn, so an odd one moves the mean."""
        return self.count - (data.center and self.count % 2) / (data.n_samples + self.count)

    def _share_of_gap(self, fit: Fit) -> tuple[float, float]:
        """t/(a² − b²), and how far rounding may have moved it."""
        a, b, _ = fit.gap
        return self._weight(fit.data) * self.radius**2 / ((a - b) * (a + b)), 2 * fit.gap_error / (a - b)

    def _bound(self, fit: Fit) -> float:
        data, (share, doubt) = fit.data, self._share_of_gap(fit)
        if not data.scale:
            return math.asin(share) / 2 if share < 1 - doubt else RIGHT_ANGLE
        # Spreads only grow, so the new scaler can only shorten the forged rows.
        growth = self.count * (self.radius + float(np.linalg.norm(data.offset))) ** 2 / data.n_samples
        factors = Factors([Norms(growth, growth, growth)], deepest_fall=0)
        if growth and has_constant_column(data):
            return RIGHT_ANGLE
        forged = Effect(any_cross=self._weight(fit.data) * self.radius**2 / 2)
        return fit.derived(Pairs).tilt(forged + fit.derived(Rescaling).effect(factors))

    def _attack(self, fit: Fit) -> Attack:
        data = fit.data
        if data.scale:
            tilt, row = None, self._free_row(fit.derived(Model)).best_step(self.radius)
        else:
            tilt, row = self._best(fit)
        pair = np.outer([1, -1], row * data.unit) + data.center * data.moments.mean
        tamper = partial(WithRows, added=pair, count=self.count)
        if tilt is None and self.count > MOST_ROWS_TO_REFIT * data.n_samples:
            tilt = self._free_row(fit.derived(Model.whole)).slope(row).tilt
        return refitted(fit, tamper) if tilt is None else Attack(tilt, tamper)

    def _best(self, fit: Fit) -> tuple[float, Array]:
        kept, dropped = fit.feature_vectors(fit.n_components + 1)[-2:]
        share, doubt = self._share_of_gap(fit) if fit.determined else (math.inf, 0)
        if share > 1 + doubt:
            return RIGHT_ANGLE * bool(self.radius), self.radius * dropped
        # At the threshold itself the tampered values tie, and a refit could return anything.
        spent = share if share < 1 - doubt else min(share, 1 - 1e-6)
        tilt = math.asin(spent) / 2
        direction = math.cos(math.pi / 4 + tilt) * kept + math.sin(math.pi / 4 + tilt) * dropped
        return tilt, self.radius * math.sqrt(spent / share if share else 0) * direction

    def _free_row(self, model: Model) -> FreeRow:
        n_samples, mean = model.data.n_samples, model.data.offset
        odd, kept_share = self.count % 2, n_samples / (n_samples + self.count)
        constant = model.spreads + self.count * kept_share * mean**2
        spreads = constant, -2 * odd * kept_share * mean, self.count - odd * kept_share / n_samples
        return FreeRow(model, model.root, np.zeros_like(mean), self._weight(model.data) ** 0.5, spreads)
