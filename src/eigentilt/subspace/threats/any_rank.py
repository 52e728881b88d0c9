"""Any change of values within a Frobenius norm."""

import math
from dataclasses import dataclass

from eigentilt.subspace.angles import RIGHT_ANGLE
from eigentilt.subspace.bounds.scaler import budget_after_scaler, budget_before_scaler
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.threats.value_change import ValueChange


@dataclass(frozen=True)
class AnyRank(ValueChange):
    """Every cell may change.

    With a = σ_k, b = σ_{k+1} and the budget η, the tilt is ½ asin(2η √(a² + b² − η²) / (a² − b²)), and
    90° from η = (a − b)/√2.

    Parameters
    ----------
    budget
        The largest Frobenius norm of the change, in the units that the PCA sees.

    Examples
    --------
    >>> import eigentilt as et
    >>> X = [[3, 0], [-3, 0], [0, 1], [0, -1]]
    >>> round(et.worst_tilt(X, 1, et.AnyRank(budget=1.0)).bound, 2)
    0.29
    """

    title = "Any change"
    is_rank_one = False
    swap = (-math.sqrt(0.5), math.sqrt(0.5))

    @staticmethod
    def radii(a: float, b: float, budget: float) -> tuple[float, float]:
        spent = 2 * budget**2
        left = a**2 + b**2 - spent
        rotation, reflection = (math.sqrt(max(size**2 - spent, 0) / left) for size in (a - b, a + b))
        return budget / 2 * rotation, budget / 2 * reflection

    @staticmethod
    def budget_for(a: float, b: float, tilt: float) -> float:
        """η = H / √(2 (S + √(S² − H²))) with H = (a² − b²) sin 2θ and S = a² + b², up to 45°."""
        if tilt >= RIGHT_ANGLE / 2:
            return (a - b) / math.sqrt(2)
        eigengap = (a - b) * (a + b)
        root = math.hypot(eigengap * math.cos(2 * tilt), 2 * a * b)  # √(S² − H²), without cancellation
        return eigengap * math.sin(2 * tilt) / math.sqrt(2 * (a**2 + b**2 + root))

    def _bound(self, fit: Fit) -> float:
        return self.exact_tilt(fit, budget_after_scaler(fit.data, self.budget))

    @classmethod
    def safe_budget(cls, fit: Fit, tilt: float) -> float:
        """The inverse of `bound`: no smaller change reaches `tilt`."""
        if fit.spans_everything:
            return math.inf
        return budget_before_scaler(fit.data, cls.least_budget(fit.gap, tilt)) if fit.determined else 0.0
