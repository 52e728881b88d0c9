"""NumPy and Matrix Market files. Nothing in them is ever unpickled."""

import codecs
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigentilt.errors import InputError
from eigentilt.io.tables.formats import is_compressed, opened
from eigentilt.io.tables.source import Cells, Source, chosen_sheet, piece_rows, plain_layout
from eigentilt.matrices.arrays import require_table
from eigentilt.matrices.inputs import require_few_enough_columns
from eigentilt.matrices.sparse import Sparse

MOST_SPARSE_ROWS = 100_000_000  # even an empty row takes memory
_ODD_ENTRY = re.compile(rb"(?im)^(?!(?:[-+\d.e \t\r]|nan|inf(?:inity)?)*$).+")


def npy_source(path: Path) -> Source:
    with _reading(path, "NumPy") as file:
        np.lib.format.read_magic(file)
        file.seek(0)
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
        name, notes = chosen_sheet(list(arrays), name, "array", lambda name: _is_table(arrays.zip, name))
        array = arrays[name]
    return _array_source(lambda: array, notes)


def mtx_source(path: Path) -> Source | Sparse:
    from scipy.io import mminfo, mmread

    with _reading(path, "Matrix Market") as file:
        head = b"".join(_header_lines(file)).replace(b" integer ", b" real ", 1)  # or 1.5 would be cut to 1
        length, width, entries, *_ = mminfo(io.BytesIO(head))
        _require_size(length, width)
        body = file.read() + b"\n"
        # SciPy reads a number as far as it can, and takes 1,5 for 1.
        if body.translate(None, b"0123456789.eE+- \t\r\n") and (odd := _ODD_ENTRY.search(body)):
            raise InputError(f'the entry "{odd[0].decode(errors="replace").strip()}" is not plain numbers.')
        if entries > 2 * len(body):
            raise ValueError(f"it is too short for {entries:,} entries")
        matrix = mmread(io.BytesIO(head + body), spmatrix=False)
    return _array_source(lambda: matrix) if isinstance(matrix, np.ndarray) else _sparse(matrix)


def _header_lines(file: Any) -> Iterator[bytes]:
    while line := file.readline(2**20):
        if line := line.removeprefix(codecs.BOM_UTF8).strip():
            yield line + b"\n"
            if not line.startswith(b"%"):
                return


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[Any]:
    try:
        with opened(path) as file:
            yield file
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, OverflowError) as error:
        if "pickle" in str(error) or "Python objects" in str(error):
            raise InputError("it holds pickled objects, which could run code. Save it as numbers.") from error
        raise InputError(f"it is not a {kind} file, or is damaged ({str(error).rstrip('.')}).") from error


def _is_table(archive: zipfile.ZipFile | None, name: str) -> bool:
    """By its header alone, since an array of names beside it may be pickled."""
    if archive is None or f"{name}.npy" not in archive.namelist():
        return False
    with archive.open(f"{name}.npy") as file:
        is_first = np.lib.format.read_magic(file) == (1, 0)
        shape, _, dtype = (
            np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
        )(file)
    return bool(dtype.names) or (len(shape) == 2 and dtype.kind in "biuf")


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
    fields = array.dtype.names if array.ndim == 1 else None
    if not fields:
        require_table(array, "the array")
        require_few_enough_columns(array.shape[1])
    length, names = len(array), list(fields or map(str, range(array.shape[1])))

    def frame(rows: NDArray[Any]) -> pl.DataFrame:
        columns = map(rows.__getitem__, fields) if fields else rows.T
        kinds = {"S": np.str_, "U": np.str_, "M": np.str_, "m": np.str_}
        return pl.DataFrame(
            {str(at): each.astype(kinds.get(each.dtype.kind, np.float64)) for at, each in enumerate(columns)}
        )

    def piece(start: int, count: int) -> Cells:
        rows = load()[start : start + count]
        return frame(rows) if fields else np.array(rows, np.float64, order="F")

    if fields and any(array.dtype[name].kind not in "biufSUMm" for name in fields):
        raise InputError("its records must hold single real numbers, text or dates.")
    return Source(
        plain_layout(names, has_header=bool(fields)),
        lambda: (partial(piece, *rows) for rows in piece_rows(length, len(names))),
        lambda: ("", frame(load())),
        notes=notes,
    )
