"""From a file to UTF-8 in whole lines, a few megabytes at a time."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from eigentilt.errors import InputError
from eigentilt.io.tables.formats import opened

BYTES_PER_PIECE, LONGEST_LINE = 2**23, 2**25
_LONE_RETURN = re.compile(rb"\r(?!\n)")


def decoded(path: Path, encoding: str) -> Iterator[bytes]:
    """A letter in another encoding can only spoil a label: every digit is read either way."""
    try:
        with opened(path) as file:
            if codecs.lookup(encoding).name == "utf-8":
                yield from iter(partial(file.read, BYTES_PER_PIECE), b"")
            else:
                text = io.TextIOWrapper(file, encoding, errors="replace", newline="")
                yield from map(str.encode, iter(partial(text.read, BYTES_PER_PIECE), ""))
    except LookupError as error:
        raise InputError(f'"{encoding}" is not a known encoding.') from error
    except UnicodeError as error:
        raise InputError(
            f"it is not {encoding} text ({error}). Try --encoding utf-16-le, or none."
        ) from error


def in_whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Lines end in a line feed alone, and no piece ends inside a quoted cell."""
    rest, after_return = b"", False
    for chunk in chunks:
        if b"\0" in chunk:
            raise InputError(
                "it is not text in the given encoding, and its name is not that of another known format. "
                "For Unicode text from Excel, pass --encoding utf-16."
            )
        chunk, after_return = chunk.removeprefix(b"\n" * after_return), chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = _LONE_RETURN.sub(b"\n", chunk).replace(b"\r", b"")  # faster than replacing pairs
        if end := chunk.rfind(b"\n") + 1:
            piece, rest = b"".join([rest, memoryview(chunk)[:end]]), chunk[end:]
            end = _end_outside_quotes(piece)
            piece, rest = piece[:end], piece[end:] + rest
            if piece:
                yield piece
        else:
            rest += chunk
        if len(rest) > LONGEST_LINE:
            raise InputError(
                f"a line passes the limit of {LONGEST_LINE // 2**20} MB. Are its samples in columns?"
            )
    if rest:
        yield rest


def _end_outside_quotes(piece: bytes) -> int:
    """A mark that stays open for a thousand lines is a stray one, as in 5" pipe."""
    end, is_open = len(piece), b'"' in piece and piece.count(b'"') % 2
    for _ in range(1000):
        if not is_open or not end:
            return end
        start = piece.rfind(b"\n", 0, end - 1) + 1
        end, is_open = start, is_open ^ piece.count(b'"', start, end) % 2
    return len(piece)
