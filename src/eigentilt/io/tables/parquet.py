"""A Parquet file, or a folder of them, as a source of cells."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import accumulate, filterfalse
from pathlib import Path

import polars as pl

from eigentilt.errors import InputError, listed
from eigentilt.io.tables.formats import format_named, is_compressed, opened
from eigentilt.io.tables.source import (
    CELLS_PER_PIECE,
    INDEX_NAME,
    MOST_FIELDS,
    Piece,
    Source,
    piece_rows,
    plain_layout,
)
from eigentilt.io.walking import files_below
from eigentilt.matrices.inputs import require_few_enough_columns

LEAST_PIECES, LONGEST_PIECE = 8, 3
BYTES_AT_ONCE, MOST_TURNS = 2**28, 8


def parquet_source(path: Path) -> Source:
    """Pieces hold only a path and a range of rows, so that a cluster's workers can read them."""
    files, notes = _files_in(path) if path.is_dir() else ([path], ())
    titles = [str(file.relative_to(path)) if path.is_dir() else "it" for file in files]
    lengths, names = [], list[str]()
    for file, title in zip(files, titles, strict=True):
        with _scanned(file, title) as frame:
            own = frame.collect_schema().names()
            require_few_enough_columns(len(own), MOST_FIELDS)
            names = names or own
            unshared = set(own) ^ set(names)
            if odd := sorted(filterfalse(INDEX_NAME.fullmatch, unshared)):
                raise InputError(f"{title} and {titles[0]} differ in their columns: {listed(odd)}.")
            names = [name for name in names if name not in unshared]  # pandas stores only an irregular index
            lengths.append(int(frame.select(pl.len()).collect().item()))
    if not names:
        raise InputError("it has no columns.")

    def pieces() -> Iterator[Piece]:
        # Each piece decodes its row groups from their start, so a large table gets longer pieces.
        times = min(math.ceil(sum(lengths) * len(names) / (LEAST_PIECES * CELLS_PER_PIECE)), LONGEST_PIECE)
        for file, title, length in zip(files, titles, lengths, strict=True):
            yield from (
                partial(_piece, file.absolute(), title, names, *rows)
                for rows in piece_rows(length, len(names), times)
            )

    def whole() -> tuple[str, pl.DataFrame]:
        frames = [_rows(file, title, names, 0, None) for file, title in zip(files, titles, strict=True)]
        return "", pl.concat(frames, how="vertical_relaxed")

    layout = plain_layout(names, has_header=True)
    starts = list(zip(accumulate([0, *lengths]), titles, strict=False)) if path.is_dir() else []
    return Source(layout, pieces, whole, notes=notes, files=starts, index=_pandas_index(files[0], names))


def _pandas_index(file: Path, names: list[str]) -> tuple[int, ...]:
    """pandas stores its index as columns, and says which."""
    with opened(file) as contents:
        metadata = pl.read_parquet_metadata(contents.read() if is_compressed(file) else contents)
    try:
        return tuple(
            names.index(name) for name in json.loads(metadata["pandas"])["index_columns"] if name in names
        )
    except (KeyError, TypeError, ValueError):
        return ()


def _as_cells(frame: pl.DataFrame) -> pl.DataFrame:
    def cells(name: str, dtype: pl.DataType) -> pl.Expr:
        if dtype.is_numeric():
            return pl.col(name).cast(pl.Float64)
        if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
            return pl.when(pl.col(name).is_not_null()).then(pl.lit(str(dtype.base_type()))).alias(name)
        return pl.col(name).dt.to_string() if dtype == pl.Duration else pl.col(name).cast(pl.String)

    return frame.with_columns(cells(*each) for each in frame.schema.items() if each[1] != pl.Float64)


def _piece(file: Path, title: str, names: list[str], start: int, length: int) -> pl.DataFrame:
    return _as_cells(_rows(file, title, names, start, length))


def _rows(file: Path, title: str, names: list[str], start: int, length: int | None) -> pl.DataFrame:
    with _scanned(file, title) as frame:
        # For any of its rows, Polars loads a whole row group of the columns that it is asked for.
        turns = min(math.ceil(file.stat().st_size / BYTES_AT_ONCE), MOST_TURNS)
        width = frame.collect_schema().len()
        shares = (pl.nth(range(turn, width, turns)) for turn in range(min(turns, width)))
        rows = frame.slice(start, length)
        found = {column.name: column for share in shares for column in rows.select(share).collect()}
    return pl.DataFrame([found[name].alias(str(at)) for at, name in enumerate(names)])


@contextmanager
def _scanned(file: Path, title: str) -> Iterator[pl.LazyFrame]:
    try:
        with opened(file) as contents:
            source = contents.read() if is_compressed(file) else file.absolute()
        yield pl.scan_parquet(source, glob=False, hive_partitioning=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{title} is not Parquet, or is damaged ({str(error).splitlines()[0]}).") from error
    except InputError as error:
        if title == "it" or not error.__cause__:
            raise
        raise InputError(f"{title}: {error}") from error


def _files_in(folder: Path) -> tuple[list[Path], tuple[str, ...]]:
    """To any depth, with part.2 before part.10. As in Spark, names that start with _ or . are not data."""
    if (folder / "_delta_log").exists():
        raise InputError("it is a Delta table, whose files keep deleted rows too. Export it to Parquet.")
    found = (each.relative_to(folder) for each in files_below(folder))
    files, others, hidden = [], list[str](), list[str]()
    for file in sorted(found, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(30), str(file))):
        is_hidden = any(part[0] in "._" for part in file.parts)
        if format_named(file) != "parquet":
            others += [str(file)] * (not is_hidden)
        elif is_hidden:
            hidden.append(str(file))
        else:
            files.append(folder / file)
    if not files:
        raise InputError("the folder has no Parquet files. Name one table, or a folder of .parquet files.")
    passed = {"as not Parquet": others, "for the _ or . that starts a name": hidden}
    return files, tuple(f"Passed over, {why}: {listed(names)}" for why, names in passed.items() if names)
