"""A CSV file that gives each image's true class."""

import csv
import io
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from eigentilt.errors import InputError


def read_labels(path: Path, images: Sequence[Path]) -> dict[str, int]:
    """By each image's path. A row's `file` is any end of that path, and the longest one counts."""
    try:
        rows = _rows(path.read_text("utf-8-sig", errors="replace"))
        return {str(image): _label_of(image, rows) for image in images}
    except OSError as error:
        raise InputError(f"{path}: can't be read ({error.strerror}).") from error
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from error


def _rows(text: str) -> dict[tuple[str, ...], set[str]]:
    text = text.lstrip("\n")
    separator = max(",;\t", key=text.partition("\n")[0].count)
    lines = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    names = [name.strip().lower() for name in next(lines, [])]
    if not {"file", "label"} <= set(names):
        raise InputError('it must be UTF-8 text whose first line names the columns "file" and "label".')
    rows: dict[tuple[str, ...], set[str]] = {}
    for line in lines:
        cells = dict(zip(names, map(str.strip, line), strict=False))
        rows.setdefault(_parts(cells.get("file", "")), set()).add(cells.get("label", "").removesuffix(".0"))
    return rows


def _label_of(image: Path, rows: dict[tuple[str, ...], set[str]]) -> int:
    parts = _parts(str(image.absolute()))
    found = next((rows[parts[start:]] for start in range(len(parts)) if parts[start:] in rows), None)
    if found is None:
        raise InputError(f"no row is for {image}.")
    label, *others = sorted(found)
    if others:
        raise InputError(f'{image} has two labels, "{label}" and "{others[0]}".')
    if not label.isdecimal():
        raise InputError(f'the label of {image} must be a class index, counted from 0, not "{label}".')
    return int(label)


def _parts(name: str) -> tuple[str, ...]:
    """The same whether the list was made on Windows, macOS or Linux."""
    parts = PurePosixPath(unicodedata.normalize("NFC", name).replace("\\", "/")).parts
    return tuple(part for part in parts if part != "..")
