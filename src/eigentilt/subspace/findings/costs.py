"""What a tilt costs an adversary who may change every cell."""

import math
from dataclasses import dataclass

from eigentilt.results import Radians
from eigentilt.subspace.angles import RIGHT_ANGLE
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.least_budget import floor_of
from eigentilt.subspace.threats import AnyRank, RankOne

TILTS = tuple(math.radians(degrees) for degrees in (1, 10, 30, 90))
REFERENCE_TILT = math.radians(10)


@dataclass(frozen=True)
class TiltCost:
    """The smallest change of values that can reach a tilt.

    Attributes
    ----------
    tilt
        In radians.
    budget, share_of_norm, per_cell
        No change of a smaller Frobenius norm reaches the tilt; that norm as a share of the table's, and as a
        root mean square per cell.
    achieved
        What an attack of this budget reaches: the tilt itself, unless a scaler or k is refitted.
    rank_one_budget
        No smaller change of rank one reaches the tilt.
    """

    tilt: Radians
    budget: float
    share_of_norm: float
    per_cell: float
    achieved: Radians
    rank_one_budget: float


def cost_of(fit: Fit, tilt: float) -> TiltCost:
    data = fit.data
    budget = floor_of(fit, AnyRank(1), tilt) if fit.selection else AnyRank.safe_budget(fit, tilt)
    exact = fit.determined and not data.scale and not fit.selection
    # 90° is reached just past its threshold, not at it.
    spent = budget * (1 + 1e-6) if tilt == RIGHT_ANGLE else budget
    return TiltCost(
        tilt=tilt,
        budget=budget,
        share_of_norm=budget / data.norm,
        per_cell=budget / math.sqrt(data.n_samples * data.n_features),
        achieved=tilt if exact else AnyRank(spent).attack(fit).achieved,
        rank_one_budget=RankOne.least_budget(fit.gap, tilt) if exact else budget,
    )
