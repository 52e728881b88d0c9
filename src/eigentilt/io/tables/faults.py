"""The cells among the data that are neither numbers nor missing."""

from eigentilt.errors import InputError
from eigentilt.io.tables.marks import Decimal, decimal_mark, doubtful_commas
from eigentilt.io.tables.source import Source
from eigentilt.io.tables.survey import Cell, Survey

MOST_FOOTNOTES, MOST_WORDS_NAMED = 5, 5


def checked_decimal(
    source: Source, survey: Survey, data: list[int], given: Decimal | None, end: int
) -> Decimal:
    """The decimal mark, once every cell of the data has proved to be a number or missing.

    `end` is the place after the last number.
    """
    decimal, is_data = given or decimal_mark(survey, data), set(data)
    if not given and decimal != "point":
        for column, cell in doubtful_commas(survey, data):
            raise InputError(
                f"{_holding(source, column, cell)}, whose comma may mark decimals or thousands. "
                "Pass --decimal comma, or save the table without thousands separators."
            )
    faulty = ("word", "infinite", "point?" if decimal == "comma" else "comma?")
    faults = sorted(
        (cell, at, kind)
        for (kind, at), cell in survey.examples.items()
        if kind in faulty and at in is_data and not (at == 0 and _is_footnote(survey, cell, end))
    )
    if faults:
        cell, column, _ = faults[0]
        raise InputError(
            f"{_holding(source, column, cell)}, which is not a plain, finite number. "
            f"Correct it, or pass {_remedy(source, survey, faults)}."
        )
    return decimal or "point"


def _holding(source: Source, column: int, cell: Cell) -> str:
    return f'{source.where(cell.place)}, column "{source.layout.names[column]}" holds "{cell.text}"'


def _is_footnote(survey: Survey, cell: Cell, end: int) -> bool:
    """A few lines of words below the table, which start in its first column."""
    return (
        0 < end <= cell.place
        and survey.count("word")[0] <= MOST_FOOTNOTES
        and not survey.count("dressed up")[0]
    )


def _remedy(source: Source, survey: Survey, faults: list[tuple[Cell, int, str]]) -> str:
    cell, column, kind = faults[0]
    if cell.place == 0 and not source.layout.has_header and source.layout.sample:
        return f"--header if that {source.noun} names the columns"
    is_rare = (survey.count("word") <= survey.n_numbers) & (survey.count("dressed up") == 0)
    if kind != "word" or not is_rare[column]:
        return "--na or --exclude"
    # A historian has several words for a failed reading. Naming them together spares a run for each.
    words = dict.fromkeys(cell.text for cell, at, kind in faults if kind == "word" and is_rare[at])
    codes = " ".join(f'--na "{word}"' for word in list(words)[:MOST_WORDS_NAMED])
    return f"{codes} --missing drop-rows to leave out the rows with such cells"
