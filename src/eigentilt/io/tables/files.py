"""A table's file: its format, its compression, and a copy where it can be read only once."""

import bz2
import gzip
import io
import lzma
import shutil
import sys
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path, PurePath
from typing import IO, Any

from eigentilt.errors import InputError, listed

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

STANDARD_INPUT = Path("-")
CODECS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}
ZIP = ".zip"
_SIGNATURES = {b"\x1f\x8b": ".gz", b"BZh": ".bz2", b"\xfd7zXZ": ".xz", b"\x28\xb5\x2f\xfd": ".zst"}
_DAMAGED = (EOFError, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile, zlib.error, zstd.ZstdError)


class Format(Enum):
    """Each with the ends of its files' names, and their first bytes."""

    PARQUET = (".parquet", ".parq", ".pq"), (b"PAR1\x15",)
    WORKBOOK = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
    NPY = (".npy",), (b"\x93NUMPY",)
    NPZ = (".npz",), ()
    MTX = (".mtx",), (b"%%MatrixMarket",)
    TEXT = (), ()


def format_named(name: PurePath) -> Format:
    # pandas' manual names a Parquet file .parquet.gzip, after the codec inside it.
    inner = PurePath(name.stem) if name.suffix.lower() in (*CODECS, ZIP, ".gzip") else name
    return next((each for each in Format if inner.suffix.lower() in each.value[0]), Format.TEXT)


def format_of(path: Path) -> Format:
    """By its name, or by its first bytes where the name says nothing."""
    if (named := Format.PARQUET if path.is_dir() else format_named(path)) is not Format.TEXT:
        return named
    with opened(path) as file:
        if path.suffix.lower() == ZIP and (named := format_named(PurePath(file.name))) is not Format.TEXT:
            return named
        start = file.read(64)
    if start.startswith(b"PK\x03\x04") and b".npy" in start:  # the name of the archive's first member
        return Format.NPZ
    return next((each for each in Format if start.startswith(each.value[1])), named)


def is_compressed(path: PurePath) -> bool:
    return path.suffix.lower() in (*CODECS, ZIP)


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """Decompressed as it is read."""
    try:
        if path.suffix.lower() == ZIP:
            with zipfile.ZipFile(path) as archive, archive.open(_only_member(archive)) as member:
                yield member
        else:
            with CODECS.get(path.suffix.lower(), io).open(path, "rb") as file:
                yield file
    except _DAMAGED as error:
        raise InputError(f"it is cut short, damaged or not a {path.suffix} file ({error}).") from error
    except OSError as error:
        raise InputError(f"can't be read ({error.strerror or error}).") from error


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    files = (each for each in archive.infolist() if not each.is_dir())
    members = [each for each in files if not PurePath(each.filename).name.startswith(".")]  # macOS adds such
    if len(members) != 1:
        names = listed([each.filename for each in members]) or "nothing"
        raise InputError(f"the archive must hold one table, but it has {names}. Unpack it first.")
    if members[0].flag_bits & 1:
        raise InputError("the archive has a password. Unpack it first.")
    return members[0]


class PipeCopy:
    """What came through a pipe, in a temporary file that lasts as long as this object."""

    def __init__(self, pipe: IO[bytes], name: str) -> None:
        folder, start = tempfile.mkdtemp(prefix="eigentilt-"), pipe.read(8)
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        suffix = next((suffix for first, suffix in _SIGNATURES.items() if start.startswith(first)), "")
        self.path = Path(folder, name.removesuffix(suffix) + suffix)
        with self.path.open("wb") as file:
            file.write(start)
            shutil.copyfileobj(pipe, file, 2**20)

    def __fspath__(self) -> str:
        return str(self.path)

    def __reduce__(self) -> tuple[type, tuple[IO[bytes], str]]:
        return PipeCopy, (io.BytesIO(self.path.read_bytes()), self.path.name)


def lasting(path: Path) -> Path | PipeCopy:
    """The file itself, unless it can be read only once."""
    try:
        if path == STANDARD_INPUT:
            return PipeCopy(sys.stdin.buffer, "table")
        if not path.is_fifo() and path != Path("/dev/stdin"):
            return path.absolute()
        with path.open("rb") as pipe:
            return PipeCopy(pipe, path.name)
    except OSError as error:
        raise InputError(f"can't be copied to {tempfile.gettempdir()} ({error.strerror}).") from error


def chosen_sheet(
    names: list[str], wanted: str | None, noun: str, holds_table: Callable[[str], bool]
) -> tuple[str, tuple[str, ...]]:
    """Of a workbook's sheets or an archive's arrays, the one to read, and a note if there are others."""
    if wanted is not None and wanted not in names:
        raise InputError(f'there is no {noun} "{wanted}". It has {listed(names)}.')
    found = [wanted] if wanted is not None else names if len(names) == 1 else list(filter(holds_table, names))
    if not found:
        raise InputError(f"no {noun} holds a table of numbers. It has {listed(names) or 'none'}.")
    if len(found) > 1:
        raise InputError(f"the {noun}s {listed(found)} each hold a table. Choose one with --sheet.")
    return found[0], (f'Of {len(names)} {noun}s, "{found[0]}" was read',) if len(names) > 1 else ()
