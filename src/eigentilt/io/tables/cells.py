"""From a file's text to its columns of cells. Polars does the splitting."""

import re
from contextlib import suppress

import polars as pl

from eigentilt.errors import InputError
from eigentilt.io.tables.layout import Layout
from eigentilt.io.tables.splitting import BLANK_SEPARATED_CELL, BLANKS, is_number, split_rows

LINE = "line"


def read_cells(text: str, layout: Layout, *, parse_plain_numbers: bool) -> pl.DataFrame:
    """Columns named by position, and `LINE` for messages. Cells are text unless they are plain numbers."""
    separator, width = layout.separator, len(layout.names)
    text = text.split("\n", layout.first_line)[-1]
    if separator == BLANKS:
        text, separator = _with_tabs(text, layout), "\t"
    if '"' in text:  # Polars sees a quote only at the very start of a cell
        text = re.sub(f'{re.escape(separator)} +"', f'{separator}"', text)

    def read(types: list[type[pl.DataType]], *, truncate: bool = False) -> pl.DataFrame:
        schema = {str(at): dtype for at, dtype in enumerate(types)}
        source = f"{separator.join(schema)}\n{text}".encode()  # a header of our own fixes the width
        cells = pl.read_csv(source, separator=separator, schema=schema, truncate_ragged_lines=truncate)
        return cells.with_row_index(LINE, layout.first_line + 1)

    decimal_commas = any("," in cell and is_number(cell) for row in layout.sample for cell in row)
    if parse_plain_numbers and not decimal_commas:
        plain = [all(is_number(row[at]) for row in layout.sample if at < len(row)) for at in range(width)]
        with suppress(pl.exceptions.PolarsError):  # four times faster, but a later cell may not be plain
            return read([pl.Float64 if is_plain else pl.String for is_plain in plain])
    with suppress(pl.exceptions.PolarsError):
        return read([pl.String] * width)

    for line, row in split_rows(text.split("\n"), separator).items():
        if any(row[width:]):
            raise InputError(f"line {layout.first_line + line + 1} has more cells than the {width} columns.")
    try:
        return read([pl.String] * width, truncate=True)  # only empty cells are cut off
    except pl.exceptions.PolarsError as error:
        raise InputError("a quotation mark is not closed, or stands inside a cell.") from error


def _with_tabs(text: str, layout: Layout) -> str:
    rows = pl.Series(text.split("\n")).str.extract_all(BLANK_SEPARATED_CELL)
    counts = rows.list.len()
    if len(uneven := ((counts > 0) & (counts != len(layout.names))).arg_true()):
        raise InputError(
            f"line {layout.first_line + uneven[0] + 1} has {counts[uneven[0]]} blank-separated cells where "
            f"the others have {len(layout.names)}. Write NA in empty cells."
        )
    return "\n".join(rows.list.join("\t"))
