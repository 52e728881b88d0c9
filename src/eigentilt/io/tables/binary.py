"""Parquet, NumPy and Matrix Market files as sources of cells. Nothing in them is ever unpickled."""

import codecs
import io
import re
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import accumulate, filterfalse
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigentilt.errors import InputError, listed
from eigentilt.io.tables.files import Format, chosen_sheet, format_named, format_of, is_compressed, opened
from eigentilt.io.tables.store import MOST_FIELDS, Numbering, Source
from eigentilt.io.walking import files_below
from eigentilt.matrices.arrays import Array, require_table
from eigentilt.matrices.inputs import require_few_enough_columns
from eigentilt.matrices.sparse import Sparse

CELLS_PER_PIECE, BYTES_AT_ONCE, MOST_TURNS = 2**21, 2**28, 8
MOST_SPARSE_ROWS = 100_000_000  # even an empty row takes memory
INDEX_NAME = re.compile(r"__index_level_\d+__|__null_dask_index__")  # pandas' and Dask's
_FOREIGN = re.compile(r"tz=[-+]|decimal256|extension")
_DAMAGED = ValueError, KeyError, TypeError, OverflowError, OSError, NotImplementedError
_LOGS = {"Delta": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json*"}
_ENTRY = r"(?:[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|nan|inf(?:inity)?)(?:\s+|$))"


def _rows_per_piece(width: int) -> int:
    return max(CELLS_PER_PIECE // width, 32)


@contextmanager
def _reading(path: Path, kind: str, title: str = "it") -> Iterator[Any]:
    with opened(path) as file:
        try:
            yield file
        except InputError:
            raise
        except (*_DAMAGED, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            if "pickle" in str(error) or "Python objects" in str(error):
                raise InputError("it holds pickled objects, which could run code. Save numbers.") from error
            cause = str(error).partition("\n")[0].rstrip(".")
            raise InputError(f"{title} is not a {kind} file, or is damaged ({cause}).") from error


def parquet_source(path: Path) -> Source:
    """Pieces hold only a path and a range of rows, so that a cluster's workers can read them."""
    from pyarrow.parquet import read_metadata

    files, notes = _files_in(path) if path.is_dir() else ({"it": path.absolute()}, ())
    footers, names, index = {}, list[str](), list[Any]()
    for title, file in files.items():
        with _reading(file, "Parquet", title) as contents:
            footer = read_metadata(io.BytesIO(contents.read()) if is_compressed(file) else contents)
            schema = footer.schema.to_arrow_schema()
        require_few_enough_columns(len(schema), MOST_FIELDS)
        unshared = set(schema.names) ^ set(names := names or schema.names)
        if odd := sorted(filterfalse(INDEX_NAME.fullmatch, unshared)):
            raise InputError(f"{title} and {next(iter(files))} differ in their columns: {listed(odd)}.")
        names = [name for name in names if name not in unshared]  # pandas stores only an irregular index
        index += (schema.pandas_metadata or {}).get("index_columns", [])
        is_foreign = _FOREIGN.search(" ".join(f"{field.type} {field.metadata}" for field in schema))
        footers[title] = footer.num_rows, footer.num_row_groups if is_foreign else 0
    if not names or len(set(names)) < len(names):
        raise InputError("two of its columns have one name." if names else "it has no columns.")

    # Each piece decodes its row groups from their start, so a large table gets longer pieces.
    starts = list(accumulate((length for length, _ in footers.values()), initial=0))
    step = _rows_per_piece(len(names)) * min(1 + starts[-1] * len(names) // (8 * CELLS_PER_PIECE), 3)
    readers: list[Callable[[], pl.DataFrame]] = []
    for (title, file), (length, n_groups) in zip(files.items(), footers.values(), strict=True):
        own = [partial(_row_group, file, title, names, group) for group in range(n_groups)]
        readers += own or [partial(_rows, file, title, names, at, step) for at in range(0, length, step)]
    return Source(
        names,
        has_header=True,
        pieces=lambda as_text: (partial(_as_cells, read, as_text) for read in readers),
        whole=lambda: ("", pl.concat((read() for read in readers), how="vertical_relaxed"), None),
        numbering=Numbering(files=list(zip(starts, files, strict=False)) if path.is_dir() else ()),
        notes=notes,
        index=tuple(at for at, name in enumerate(names) if name in index or INDEX_NAME.fullmatch(name)),
    )


def _rows(file: Path, title: str, names: list[str], start: int, length: int) -> pl.DataFrame:
    with _reading(file, "Parquet", title) as contents:
        source = contents.read() if is_compressed(file) else file
        rows = pl.scan_parquet(source, glob=False, hive_partitioning=False).slice(start, length)
        # For any of its rows, Polars loads a whole row group of the columns that it is asked for.
        width = rows.collect_schema().len()
        turns = min(1 + file.stat().st_size // BYTES_AT_ONCE, MOST_TURNS, width)
        shares = (rows.select(pl.nth(range(turn, width, turns))).collect() for turn in range(turns))
        found = {column.name: column for share in shares for column in share}
    return pl.DataFrame([found[name].alias(str(at)) for at, name in enumerate(names)])


def _row_group(file: Path, title: str, names: list[str], group: int) -> pl.DataFrame:
    """With Arrow, which takes more memory, for the types that Polars lacks."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    def known(name: str) -> Any:
        column, kind = rows[name].combine_chunks(), str((field := rows.field(name)).type)
        column = getattr(column, "storage", column)
        if "pandas.period" in f"{kind} {field.metadata}":
            return "period " + pl.Series(column).cast(pl.String)
        if re.search("tz=[-+]", kind):
            return column.cast(pa.timestamp(field.type.unit, "UTC"))
        return column.cast(pa.float64()) if kind.startswith("decimal256") else column

    with _reading(file, "Parquet", title) as contents:
        rows = ParquetFile(io.BytesIO(contents.read()) if is_compressed(file) else file).read_row_group(group)
        return pl.DataFrame([pl.Series(str(at), known(name)) for at, name in enumerate(names)])


def _as_cells(read: Callable[[], pl.DataFrame], as_text: Collection[int]) -> tuple[pl.DataFrame, None]:
    def cells(name: str, dtype: pl.DataType) -> pl.Expr:
        if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
            return pl.when(pl.col(name).is_not_null()).then(pl.lit(str(dtype.base_type()))).alias(name)
        if dtype.is_temporal():
            return pl.col(name).dt.to_string().str.replace(r"\.0+(\+|-|$)", "$1")
        is_text = not dtype.is_numeric() or (dtype.is_integer() and int(name) in as_text)
        return pl.col(name).cast(pl.String if is_text else pl.Float64)

    rows = read()
    return rows.with_columns(cells(*each) for each in rows.schema.items() if each[1] != pl.Float64), None


def _files_in(folder: Path) -> tuple[dict[str, Path], tuple[str, ...]]:
    """To any depth, with part.2 before part.10. As in Spark, names that start with _ or . are not data."""
    found = [each.relative_to(folder) for each in files_below(folder)]
    folders = {*folder.resolve().parents, folder, *(folder / each for file in found for each in file.parents)}
    for kind, log in _LOGS.items():
        if any(any(each.glob(log)) for each in folders):
            raise InputError(f"{kind} tables keep deleted rows in their files. Export this one to Parquet.")
    files, others, hidden = {}, list[str](), list[str]()
    for file in sorted(found, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(30), str(file))):
        is_bare = not file.suffix and (folder / file).is_file()  # as Hive and Athena name their files
        is_parquet = (format_of(folder / file) if is_bare else format_named(file)) is Format.PARQUET
        if any(part[0] in "._" for part in file.parts):
            hidden += [str(file)] if is_parquet else []
        elif is_parquet:
            files[str(file)] = folder.absolute() / file
        else:
            others.append(str(file))
    if not files:
        raise InputError("the folder has no Parquet files. Name one table, or a folder of .parquet files.")
    passed = {"as not Parquet": others, "for the _ or . that starts a name": hidden}
    return files, tuple(f"Passed over, {why}: {listed(names)}" for why, names in passed.items() if names)


def npy_source(path: Path) -> Source:
    with _reading(path, "NumPy") as file:
        if not is_compressed(path):  # mapped anew for each piece, so that pages don't pile up
            return _array_source(partial(np.lib.format.open_memmap, path, "r"))
        array = np.lib.format.read_array(file, allow_pickle=False)
    return _array_source(lambda: array)


def npz_source(path: Path, name: str | None) -> Source | Sparse:
    with _reading(path, "NumPy") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        if {"format", "shape", "data"} <= set(arrays):
            from scipy.sparse import load_npz

            _require_size(*arrays["shape"].tolist())
            file.seek(0)
            return _sparse(load_npz(file))
        name, notes = chosen_sheet(list(arrays), name, "array", partial(_is_table, arrays.zip))
        array = arrays[name]
    return _array_source(lambda: array, notes)


def _is_table(archive: zipfile.ZipFile | None, name: str) -> bool:
    """By its header alone, since an array of names beside it may be pickled."""
    if archive is None or f"{name}.npy" not in archive.namelist():
        return False
    with archive.open(f"{name}.npy") as file:
        is_first = np.lib.format.read_magic(file) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
        shape, _, dtype = read(file)
    return bool(dtype.names) or (len(shape) == 2 and dtype.kind in "biuf")


def mtx_source(path: Path) -> Source | Sparse:
    from scipy.io import mminfo, mmread

    with _reading(path, "Matrix Market") as file:
        head = file.readline(2**20).removeprefix(codecs.BOM_UTF8).lstrip()
        head = re.sub(rb"(?i)(unsigned-)?integer", b"real", head)  # or 1.5 would be cut to 1
        for text in filter(None, map(bytes.strip, iter(partial(file.readline, 2**20), b""))):
            head += text + b"\n"
            if not text.startswith(b"%"):
                break
        length, width, entries, layout, field, _ = mminfo(io.BytesIO(head))
        _require_size(length, width)
        body = file.read() + b"\n"
        if entries > 2 * len(body):
            raise ValueError(f"it is too short for {entries:,} entries")
        # SciPy reads a number as far as it can, and takes 1,5 for 1 and Fortran's 0.15-100 for 0.15.
        places = r"[0-9]+\s+[0-9]+\b\s*" if layout == "coordinate" else ""
        entry = rf"(?i)^\s*(?:{places}{_ENTRY * {'pattern': 0, 'complex': 2}.get(field, 1)})?$"
        lines = pl.Series([body.decode(errors="replace")]).str.split("\n")[0]
        for line in lines.filter(~lines.str.contains(entry)).head(1):
            raise InputError(f'the entry "{line.strip()}" is not plain numbers, or the file is damaged.')
        matrix = mmread(io.BytesIO(head + body), spmatrix=False)
    return _array_source(lambda: matrix) if isinstance(matrix, np.ndarray) else _sparse(matrix)


def _require_size(rows: int, columns: int = 1) -> None:
    require_few_enough_columns(columns)
    if rows > MOST_SPARSE_ROWS:
        raise InputError(f"the matrix has {rows:,} rows, and the limit is {MOST_SPARSE_ROWS:,}.")


def _sparse(matrix: Any) -> Sparse:
    require_table(matrix, "the matrix")
    if hasattr(matrix, "check_format"):  # SciPy trusts a file's indices
        matrix.check_format()
    return Sparse.of(matrix)


def _array_source(load: Callable[[], NDArray[Any]], notes: tuple[str, ...] = ()) -> Source:
    """An array of records has named columns."""
    array = load()
    if not (fields := array.dtype.names if array.ndim == 1 else None):
        require_table(array, "the array")
        require_few_enough_columns(array.shape[1])
    elif any(array.dtype[name].kind not in "biufSUMm" for name in fields):
        raise InputError("its records must hold single real numbers, text or dates.")
    length, names = len(array), list(fields or map(str, range(array.shape[1])))
    step = _rows_per_piece(len(names))

    def frame(rows: NDArray[Any]) -> pl.DataFrame:
        columns = enumerate(map(rows.__getitem__, fields) if fields else rows.T)
        cast = {str(at): own.astype(str if own.dtype.kind in "SUMm" else float) for at, own in columns}
        return pl.DataFrame(cast)

    def piece(start: int) -> tuple[pl.DataFrame | Array, None]:
        rows = load()[start : start + step]
        return frame(rows) if fields else np.array(rows, np.float64, order="F"), None

    pieces = [partial(piece, start) for start in range(0, length, step)]
    return Source(names, bool(fields), lambda *_: pieces, lambda: ("", frame(load()), None), notes=notes)
