"""Each image's true class, from a CSV file or from the folder that it is in, and the classes' names."""

import csv
import io
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from eigentilt.errors import InputError
from eigentilt.vision.networks.class_names import ClassIndex

Row = tuple[str, ...]
"""A row goes by the parts of its file's path."""


def read_labels(
    path: Path, images: Sequence[Path], class_names: Sequence[str] | None, classes: int
) -> dict[str, int]:
    """Class indices, by each image's path. `path` is a CSV file, or a folder with a folder for each class."""
    index_of = ClassIndex(class_names, classes)
    if not path.is_dir():
        return {image: index_of(label, image) for image, label in _listed(path, images).items()}
    folders = {str(image): _class_folder(path, image) for image in images}
    found = sorted(set(folders.values()))
    if not class_names and len(found) == classes:
        if all(map(str.isdecimal, found)) and found != sorted(found, key=int):
            raise InputError(
                f"{path}: its folders may be class indices, or in the order that ImageFolder gives them, "
                "with 10 before 2. Say which, with --class-names."
            )
        index_of = ClassIndex(found, classes)  # in the order that torchvision's ImageFolder gives them
    return {image: index_of(name, image) for image, name in folders.items()}


def _class_folder(root: Path, image: Path) -> str:
    for folder, place in ((root.absolute(), image.absolute()), (root.resolve(), image.resolve())):
        if place.parent != folder and place.is_relative_to(folder):
            return place.relative_to(folder).parts[0]
    raise InputError(f"{image} is not in a class's folder within {root}.")


def _listed(path: Path, images: Sequence[Path]) -> dict[str, int | str]:
    """A row's `file` is any end of an image's path, and the longest one counts."""
    try:
        rows = _rows(path.read_text("utf-8-sig", errors="replace"))
        by_row: dict[Row, Path] = {}
        for image in images:
            if (other := by_row.setdefault(_row_of(image, rows), image)) != image:
                raise InputError(f"{other} and {image} share a row. Give their folders in the file column.")
        return {str(image): _label_of(image, rows[row]) for row, image in by_row.items()}
    except OSError as error:
        raise InputError(f"{path}: can't be read ({error.strerror}).") from error
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from error


def _rows(text: str) -> dict[Row, set[str]]:
    text = text.lstrip("\n")
    separator = max(",;\t", key=text.partition("\n")[0].count)
    lines = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    names = [name.strip().lower() for name in next(lines, [])]
    if not {"file", "label"} <= set(names):
        raise InputError('it must be UTF-8 text whose first line names the columns "file" and "label".')
    rows: dict[Row, set[str]] = {}
    for line in lines:
        cells = dict(zip(names, map(str.strip, line), strict=False))
        rows.setdefault(_parts(cells.get("file", "")), set()).add(cells.get("label", ""))
    return rows


def _row_of(image: Path, rows: dict[Row, set[str]]) -> Row:
    parts = _parts(str(image.absolute()))
    if found := next((parts[start:] for start in range(len(parts)) if parts[start:] in rows), None):
        return found
    raise InputError(f"no row is for {image}.")


def _label_of(image: Path, cells: set[str]) -> int | str:
    label, *others = sorted(cells)
    if others:
        raise InputError(f'{image} has two labels, "{label}" and "{others[0]}".')
    with suppress(ValueError):
        if float(label).is_integer():  # NumPy saves 281 as 2.81e+02
            return int(float(label))
    return label


def _parts(name: str) -> Row:
    """The same whether the list was made on Windows, macOS or Linux."""
    parts = PurePosixPath(unicodedata.normalize("NFC", name).replace("\\", "/")).parts
    return tuple(part for part in parts if part != "..")


def read_class_names(path: Path) -> tuple[str, ...]:
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except OSError as error:
        raise InputError(f"{path}: can't be read ({error.strerror}).") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: class names must be UTF-8 text, with one on each line.") from error
    if not (names := tuple(filter(None, map(str.strip, lines)))):
        raise InputError(f"{path}: it holds no class names.")
    return names
