"""The reverse question: how large a threat must be to reach a given tilt."""

import math
from dataclasses import dataclass
from typing import Any

from eigentilt.formatting import Section, at_least, degrees
from eigentilt.results import Radians, Result
from eigentilt.subspace.angles import RIGHT_ANGLE
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.threats.threat import MOST_ROWS_TO_REFIT, Threat
from eigentilt.subspace.tilt import Tilt, in_words, tilt_of

FLOOR_ACCURACY, ROUGH_ACCURACY = 1e-9, 0.01


@dataclass(frozen=True, repr=False)
class LeastBudget(Result):
    """How large a threat must be to reach a tilt, from [`least_budget`][eigentilt.least_budget].

    A size is the threat's budget, its count of rows, or its largest tolerance.

    Attributes
    ----------
    tilt
        The tilt that was asked about, in radians.
    floor
        Proved: no smaller size reaches the tilt. It is infinite if none can.
    enough, attack
        The smallest size found at which an attack does reach it, and that attack. None if none was found.

    Examples
    --------
    >>> import eigentilt as et
    >>> least = et.least_budget([[3, 0], [-3, 0], [0, 1], [0, -1]], 1, et.AnyRank(1.0), tilt=0.2)
    >>> round(least.floor, 2), round(least.attack.achieved, 2)
    (0.71, 0.2)
    """

    tilt: Radians
    floor: float
    enough: float | None
    attack: Tilt | None

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"floor": None if self.floor == math.inf else self.floor}

    def _summary(self) -> list[Section]:
        if self.floor == math.inf:
            return [[f"No size of this threat can tilt the subspace by {degrees(self.tilt)}."]]
        found = in_words(self.attack) if self.attack else "No attack was found that does."
        return [
            [f"No size below {at_least(self.floor, 4)} tilts the subspace by {degrees(self.tilt)}. {found}"]
        ]


def reaches(attack: Tilt, tilt: float) -> bool:
    return attack.achieved >= min(tilt * (1 - 1e-8), RIGHT_ANGLE - 1e-3)  # a search only nears 90°


def floor_of(fit: Fit, threat: Threat, tilt: float, accuracy: float = FLOOR_ACCURACY) -> float:
    """The least size whose bound reaches `tilt`, or a little less."""

    def may_reach(size: float) -> bool:
        return threat.resized(size).may_reach(fit, tilt)

    limit = threat.largest_size(fit)
    low, high = (0, 1) if threat.counts_rows else (limit * 1e-24, limit)
    if may_reach(low):
        return 0
    while not may_reach(high):  # counts grow from below, since large ones cost more to bound
        if high >= limit:
            return math.inf
        low, high = high, min(2 * high, limit)
    while high - low > (1 if threat.counts_rows else accuracy * high):
        middle = (low + high) // 2 if threat.counts_rows else math.sqrt(low) * math.sqrt(high)
        low, high = (low, middle) if may_reach(middle) else (middle, high)
    return high if threat.counts_rows else low


def attack_reaching(fit: Fit, threat: Threat, tilt: float, floor: float) -> Tilt | None:
    """From the floor up. Tilts are about proportional to sizes, so each guess is by interpolation."""
    counts, limit = threat.counts_rows, threat.largest_size(fit)
    if counts:
        limit = max(min(limit, MOST_ROWS_TO_REFIT * fit.data.n_samples), floor)
    # The tilt jumps just past a threshold, not at it.
    size = (
        max(floor, 1) if counts else floor * (1 + (1e-6 if tilt > RIGHT_ANGLE / 2 else 2e-9)) or limit * 1e-12
    )
    short, enough = None, None
    while True:
        attack = tilt_of(fit, threat.resized(size))
        short, enough = (short, attack) if reaches(attack, tilt) else (attack, enough)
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
