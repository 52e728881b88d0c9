"""What a file's name says about its format and its compression."""

import bz2
import gzip
import lzma
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO, Any, Literal

from eigentilt.errors import InputError, listed

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Format = Literal["text", "parquet", "workbook", "npy", "npz", "mtx"]
FORMATS: dict[str, Format] = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
    ".npy": "npy",
    ".npz": "npz",
    ".mtx": "mtx",
}
CODECS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}
ZIP = ".zip"
_DAMAGED = (EOFError, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile, zlib.error, zstd.ZstdError)


def is_compressed(path: PurePath) -> bool:
    return path.suffix.lower() in (*CODECS, ZIP)


def format_named(name: PurePath) -> Format:
    # pandas' manual names a Parquet file .parquet.gzip, after the codec inside it.
    is_wrapped = is_compressed(name) or name.suffix.lower() == ".gzip"
    return FORMATS.get(PurePath(name.stem if is_wrapped else name).suffix.lower(), "text")


def format_of(path: Path) -> Format:
    if path.is_dir():
        return "parquet"
    if path.suffix.lower() != ZIP:
        return format_named(path)
    with opened(path) as member:
        return format_named(PurePath(member.name))


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """Decompressed as it is read."""
    try:
        if path.suffix.lower() == ZIP:
            with zipfile.ZipFile(path) as archive, archive.open(_only_member(archive)) as member:
                yield member
        else:
            codec = CODECS.get(path.suffix.lower())
            with codec.open(path, "rb") if codec else path.open("rb") as file:
                yield file
    except _DAMAGED as error:
        raise InputError(f"it is cut short, damaged or not a {path.suffix} file ({error}).") from error
    except OSError as error:
        raise InputError(f"can't be read ({error.strerror or error}).") from error


def _only_member(archive: zipfile.ZipFile) -> str:
    members = [each for each in archive.infolist() if not each.is_dir()]
    members = [
        each for each in members if not PurePath(each.filename).name.startswith(".")
    ]  # macOS adds such
    if len(members) != 1:
        names = listed([each.filename for each in members]) or "nothing"
        raise InputError(f"the archive must hold one table, but it has {names}. Unpack it first.")
    if members[0].flag_bits & 1:
        raise InputError("the archive has a password. Unpack it first.")
    return members[0].filename
