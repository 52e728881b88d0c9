"""How angles, shares and counts are written."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context


def degrees(angle: float) -> str:
    return f"{round(math.degrees(angle), 6):.3g}°"


def percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def at_least(floor: float, digits: int = 3) -> str:
    """A proved floor is rounded down, so that what is shown is proved too."""
    return _rounded(floor, digits, ROUND_FLOOR)


def percent_at_least(share: float) -> str:
    return f"{at_least(100 * share, 2)}%"


def degrees_at_most(bound: float) -> str:
    return f"{_rounded(math.degrees(bound), 3, ROUND_CEILING)}°"


def _rounded(number: float, digits: int, direction: str) -> str:
    """Past nine digits, the number is rounding error."""
    return f"{float(Context(digits, direction).create_decimal(f'{number:.9g}')):.{max(digits, 4)}g}"
