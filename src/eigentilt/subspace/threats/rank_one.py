"""The threat of Li, Lai and Cui, for data of any rank."""

import math
from dataclasses import dataclass

from eigentilt.subspace.fit import Fit
from eigentilt.subspace.threats.any_rank import AnyRank
from eigentilt.subspace.threats.value_change import ValueChange


@dataclass(frozen=True)
class RankOne(ValueChange):
    """One pattern is added to every row, with a weight of its own.

    With a = σ_k, b = σ_{k+1} and the budget η, the tilt is ½ [asin(η/(a+b)) + asin(η/(a−b))], and 90° from
    η = a − b. The paper's asin(η/a) is the case b = 0.

    Parameters
    ----------
    budget
        The largest Frobenius norm of the change, in the units that the PCA sees.

    Examples
    --------
    >>> import eigentilt as et
    >>> X = [[3, 0], [-3, 0], [0, 1], [0, -1]]
    >>> round(et.worst_tilt(X, 1, et.RankOne(budget=1.0)).bound, 2)
    0.27
    """

    title = "A change of rank one"
    is_rank_one = True
    swap = (0.0, 1.0)

    @staticmethod
    def radii(a: float, b: float, budget: float) -> tuple[float, float]:
        return budget / 2, budget / 2

    @staticmethod
    def budget_for(a: float, b: float, tilt: float) -> float:
        """η = (a² − b²) sin θ cos θ / √(a² cos²θ + b² sin²θ), up to tan θ = √(a/b)."""
        if tilt >= math.atan2(math.sqrt(a), math.sqrt(b)):
            return a - b
        sine, cosine = math.sin(tilt), math.cos(tilt)
        return (a - b) * (a + b) * sine * cosine / math.hypot(a * cosine, b * sine)

    def _bound(self, fit: Fit) -> float:
        if fit.data.scale:  # after rescaling, the change is no longer of rank one
            return AnyRank(self.budget).bound(fit)
        return self.exact_tilt(fit, self.budget)
