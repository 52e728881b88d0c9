"""The reverse question: how large a threat must be to reach a given tilt."""

import math
from dataclasses import dataclass
from numbers import Real

from eigentilt.errors import InputError
from eigentilt.matrices.arrays import Data
from eigentilt.subspace.angles import RIGHT_ANGLE
from eigentilt.subspace.estimator import Estimator
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.threats import DeleteRows, InsertRows, PerCell, Threat
from eigentilt.subspace.tilt import Tilt, fit_for, tilt_of

FLOOR_ACCURACY, ROUGH_ACCURACY = 1e-9, 0.01


@dataclass(frozen=True)
class LeastBudget:
    """Sizes are the threat's budget, its count of rows, or its largest tolerance."""

    floor: float
    """Proved: no smaller size reaches the tilt. Infinite if none can."""
    enough: float | None
    """The smallest size found at which an attack does reach it."""
    attack: Tilt | None
    """That attack."""


def least_budget(
    X: Data,
    n_components: int | Estimator,
    threat: Threat,
    tilt: float,
    *,
    center: bool = True,
    scale: bool = False,
) -> LeastBudget:
    """How large `threat` must be to reach `tilt` radians. Its own size is ignored, and the rest is kept."""
    if not isinstance(tilt, Real) or not 0 < float(tilt) <= RIGHT_ANGLE:
        raise InputError(f"A tilt must be above 0 and at most π/2, in radians, not {tilt!r}.")
    fit = fit_for(X, n_components, threat, center=center, scale=scale)
    floor = floor_of(fit, threat, tilt)
    attack = None if floor == math.inf else attack_reaching(fit, threat, tilt, floor)
    return LeastBudget(floor, attack.threat.size if attack else None, attack)


def floor_of(fit: Fit, threat: Threat, tilt: float, accuracy: float = FLOOR_ACCURACY) -> float:
    """The least size whose bound reaches `tilt`, or a little less."""

    def reaches(size: float) -> bool:
        return threat.resized(size).may_reach(fit, tilt)

    limit = largest_size(fit, threat)
    low, high = (0, 1) if threat.counts_rows else (limit * 1e-24, limit)
    if reaches(low):
        return 0
    while not reaches(high):  # counts grow from below, since large ones cost more to bound
        if high >= limit:
            return math.inf
        low, high = high, min(2 * high, limit)
    while high - low > (1 if threat.counts_rows else accuracy * high):
        middle = (low + high) // 2 if threat.counts_rows else math.sqrt(low) * math.sqrt(high)
        low, high = (low, middle) if reaches(middle) else (middle, high)
    return high if threat.counts_rows else low


def attack_reaching(fit: Fit, threat: Threat, tilt: float, floor: float) -> Tilt | None:
    """From the floor up. Tilts are about proportional to sizes, so each guess is by interpolation."""
    counts, limit = threat.counts_rows, largest_size(fit, threat)
    if isinstance(threat, InsertRows):
        limit = max(100 * fit.data.n_samples, floor)
    goal = min(tilt * (1 - 1e-8), RIGHT_ANGLE - 1e-3)  # a search nears 90° without ever landing on it
    # The tilt jumps just past a threshold, not at it.
    size = (
        max(floor, 1) if counts else floor * (1 + (1e-6 if tilt > RIGHT_ANGLE / 2 else 2e-9)) or limit * 1e-12
    )
    short, enough = None, None
    while True:
        attack = tilt_of(fit, threat.resized(size))
        short, enough = (short, attack) if attack.achieved >= goal else (attack, enough)
        if short is None:
            return enough
        low = short.threat.size
        if enough is None:
            if low >= limit:
                return None
            size = min(low * min((1 + ROUGH_ACCURACY) * tilt / (short.achieved or 1e-9), 8), limit)
        else:
            width = enough.threat.size - low
            if (
                width <= max(counts, ROUGH_ACCURACY * low)
                or enough.achieved <= (1 + 2 * ROUGH_ACCURACY) * tilt < RIGHT_ANGLE
            ):
                return enough
            share = ((1 + ROUGH_ACCURACY) * tilt - short.achieved) / (enough.achieved - short.achieved)
            size = low + width * min(max(share, 0.2), 0.8)
        if counts:
            size = int(min(math.ceil(size), enough.threat.size - 1 if enough else limit))


def largest_size(fit: Fit, threat: Threat) -> float:
    """Past this, more changes nothing."""
    if isinstance(threat, DeleteRows):
        return fit.data.n_samples
    if isinstance(threat, InsertRows):
        return 2**60
    return 1e3 * fit.data.norm * (float(fit.data.unit.max()) if isinstance(threat, PerCell) else 1)
