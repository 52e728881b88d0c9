"""How angles, shares and counts are written."""

import math


def degrees(angle: float) -> str:
    return f"{round(math.degrees(angle), 6):.3g}°"


def percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def at_least(floor: float, digits: int = 3) -> str:
    """A proved floor is rounded down, so that what is shown is proved too."""
    step = 10.0 ** (math.floor(math.log10(floor)) - digits + 1) if floor else 1
    return f"{math.floor(floor / step + 1e-9) * step:.{digits}g}"
