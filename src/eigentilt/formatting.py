"""How angles, shares, counts, paragraphs and tables are written as text."""

import math
import shutil
import textwrap
from collections.abc import Iterable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

Rows = list[list[str]]
"""A table of text, with its header first."""
Section = Sequence[str | Rows]
"""Paragraphs and tables that belong together."""


def printable(text: str) -> str:
    """Users' text with control characters spelled out, so that a name can't drive the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def paragraph(text: str) -> str:
    width = min(shutil.get_terminal_size((100, 24)).columns, 110)
    return textwrap.fill(printable(text), width, break_on_hyphens=False, break_long_words=False)


def as_text(sections: Iterable[Section]) -> str:
    """Wrapped paragraphs and aligned tables, with an empty line between sections."""
    texts = ([paragraph(each) if isinstance(each, str) else _aligned(each) for each in s] for s in sections)
    return "\n\n".join("\n".join(section) for section in texts if section)


def _aligned(rows: Rows) -> str:
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(("  " + "   ".join(map(str.rjust, row, widths))).rstrip() for row in rows)


def degrees(angle: float) -> str:
    return f"{round(math.degrees(angle), 6):.3g}°"


def percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def at_least(floor: float, digits: int = 3) -> str:
    """A proved floor is rounded down, so that what is shown is proved too."""
    return _rounded(floor, digits, ROUND_FLOOR)


def at_most(bound: float, digits: int = 3) -> str:
    """A proved bound is rounded up."""
    return _rounded(bound, digits, ROUND_CEILING)


def percent_at_least(share: float) -> str:
    return f"{at_least(100 * share, 2)}%"


def degrees_at_most(bound: float) -> str:
    return f"{at_most(math.degrees(bound))}°"


def _rounded(number: float, digits: int, direction: str) -> str:
    """Past nine digits, the number is rounding error."""
    return f"{float(Context(digits, direction).create_decimal(f'{number:.9g}')):.{max(digits, 4)}g}"
