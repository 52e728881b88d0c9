"""A workbook's sheet as a source of cells. It becomes text, so that one set of rules finds the data."""

import logging
from functools import cache
from pathlib import Path

import fastexcel
import polars as pl

from eigentilt.errors import InputError
from eigentilt.io.tables.delimited import delimited_source
from eigentilt.io.tables.formats import opened
from eigentilt.io.tables.source import Source, chosen_sheet

logging.getLogger("calamine").addHandler(logging.NullHandler())  # it warns of every sheet that is a chart


def workbook_source(path: Path, sheet: str | None, header: bool | None) -> Source:
    with opened(path) as file:
        contents = file.read()
    try:
        book = fastexcel.read_excel(contents)
        cells = cache(lambda name: _cells(book, name))
        name, notes = chosen_sheet(book.sheet_names, sheet, "sheet", lambda name: _holds_table(cells(name)))
        text = cells(name).write_csv(include_header=False).encode() if cells(name).width else b""
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"it is not a workbook, or is damaged or has a password ({cause}).") from error
    return delimited_source(lambda: [text], header, separator=",", noun="row", notes=notes)


def _cells(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    """As text, fastexcel rounds numbers to nine decimals, so they are read a second time."""
    texts = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    return pl.DataFrame(
        [
            number.cast(pl.String)
            .zip_with((text.cast(pl.Float64, strict=False) != number).fill_null(False), text)
            .str.replace_all(r"[\r\n]+", " ")  # so that lines are the sheet's rows
            for text, number in zip(texts, numbers, strict=True)
        ]
    )


def _holds_table(cells: pl.DataFrame) -> bool:
    """Notes may have a number or two, but not in several rows of several columns."""
    counts = (column.str.contains(r"^\s*[-+−]?[\d.,]+(?i:e[-+]?\d+)?\s*$").sum() for column in cells)
    return sum(count >= 2 for count in counts) >= 2
