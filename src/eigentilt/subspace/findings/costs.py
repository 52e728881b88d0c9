"""What a tilt costs an adversary who may change every cell, at k and at its neighbours."""

import math
from dataclasses import dataclass

from eigentilt.subspace.angles import RIGHT_ANGLE
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.threats import AnyRank, RankOne

TILTS = tuple(math.radians(degrees) for degrees in (1, 10, 30, 90))
REFERENCE_TILT = math.radians(10)
CLEARLY_SAFER = 1.5


@dataclass(frozen=True)
class TiltCost:
    tilt: float
    """Radians."""
    budget: float
    """No change of smaller Frobenius norm reaches the tilt."""
    share_of_norm: float
    per_cell: float
    """Root mean square."""
    achieved: float
    """Radians that an attack of this budget reaches: the tilt itself, unless a scaler is refitted."""
    rank_one_budget: float
    """No smaller change of rank one reaches the tilt."""


@dataclass(frozen=True)
class Neighbour:
    n_components: int
    explained_variance: float
    determined: bool
    budget: float
    """No smaller change tilts these components by 10°."""
    share_of_norm: float


def cost_of(fit: Fit, tilt: float) -> TiltCost:
    data, budget = fit.data, AnyRank.safe_budget(fit, tilt)
    exact = fit.determined and not data.scale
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


def neighbour_of(fit: Fit) -> Neighbour:
    budget = AnyRank.safe_budget(fit, REFERENCE_TILT)
    return Neighbour(
        fit.n_components, explained_variance(fit), fit.determined, budget, budget / fit.data.norm
    )


def safer_among(neighbours: tuple[Neighbour, ...], own: Neighbour) -> Neighbour | None:
    safer = [near for near in neighbours if near.budget > own.budget * (1 + 1e-6)]
    if clearly := [near for near in safer if near.budget >= CLEARLY_SAFER * own.budget]:
        return min(clearly, key=lambda near: (abs(near.n_components - own.n_components), -near.budget))
    return max(safer, key=lambda near: near.budget, default=None)


def explained_variance(fit: Fit) -> float:
    return min(float((fit.spectrum.values[: fit.n_components] ** 2).sum()) / fit.data.norm**2, 1.0)
