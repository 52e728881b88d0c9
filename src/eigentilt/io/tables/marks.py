"""Which mark is the decimal one, and the cells in which the other may group thousands."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from eigentilt.io.tables.survey import Cell, Survey

Decimal = Literal["point", "comma"]


def decimal_mark(survey: Survey, columns: list[int]) -> Decimal | None:
    """Only cells whose mark can't group thousands get a vote."""
    commas, points = (int(survey.count(kind)[columns].sum()) for kind in ("comma", "point"))
    return None if not commas and not points else "comma" if commas > points else "point"


def doubtful_commas(survey: Survey, columns: list[int]) -> Iterator[tuple[int, Cell]]:
    """Cells such as 1,234 that nothing shows to be fractions.

    A sure decimal comma in the same column does. One elsewhere does only where the whole file looks written
    with three decimals: 987 beside 1,234 is how thousands look.
    """
    count = survey.count
    has_three = count("three decimals")[columns].any() and not count("point")[columns].any()
    doubtful = (count("comma?") > 0) & (count("comma") == 0) & ((count("small whole") > 0) | (not has_three))
    for column in np.array(columns, np.intp)[doubtful[columns]].tolist():
        yield column, survey.examples["comma?", column]
