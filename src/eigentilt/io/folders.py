"""From the files and folders that a user names to the image files in them."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

from PIL import Image, UnidentifiedImageError
from PIL import ImageFile as PillowFile
from pillow_heif import HeifImageFile

from eigentilt.errors import InputError
from eigentilt.io.walking import files_below

logger = logging.getLogger(__name__)
HEIF_SUFFIXES = (".heic", ".heics", ".heif", ".heifs", ".hif")
# Images that are not read. They get an error, and are not passed over as other files are.
UNREADABLE_IMAGES = (".jxl", ".svg", ".eps", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2")


@dataclass(frozen=True)
class ImageFile:
    name: str
    source: Any
    """A `Path`, bytes, a binary file object, a PIL image, or the `Readings` that were decoded from one."""
    relative: Path
    """Its place below the folder that was named, which an attacked copy keeps."""


@cache
def readable_formats() -> list[str]:
    """All of Pillow's but EPS, which would run a stranger's PostScript, and those that it only recognises."""
    Image.init()
    return [name for name in Image.OPEN if name not in ("EPS", "BUFR", "GRIB", "HDF5", "MPEG")]


def open_image(file: IO[bytes]) -> PillowFile.ImageFile:
    """HEIC is opened directly, since registering its plugin would change the host's Pillow."""
    try:
        return Image.open(file, formats=readable_formats())
    except UnidentifiedImageError:
        file.seek(0)
        with suppress(SyntaxError):  # it is no HEIC either
            return HeifImageFile(file)
        raise


def image_files(items: Any) -> Iterable[ImageFile]:
    """One item or several, as one `ImageFile` for each image. An iterator is read only as they are taken."""
    is_single = hasattr(items, "read") or isinstance(items, str | bytes | bytearray | memoryview)
    items = [items] if is_single or not isinstance(items, Iterable) else items
    files = (file for place, item in enumerate(items) for file in _files_in(item, place))
    return files if isinstance(items, Iterator) else list(files)


def _files_in(item: Any, place: int) -> list[ImageFile]:
    if isinstance(item, ImageFile):
        return [item]
    if hasattr(item, "ndim") and not isinstance(item, memoryview):
        raise InputError(
            "This call takes files. Pass tensors and arrays to the one without _files in its name."
        )
    if not isinstance(item, str | os.PathLike):
        # A client may have chosen the name, so it never becomes a path.
        name = getattr(item, "filename", None) or getattr(item, "name", None)
        name = name if isinstance(name, str) and name else f"item {place}"
        return [ImageFile(name, item, Path(f"{place}.png"))]
    if not os.path.isdir(path := Path(item)):  # noqa: PTH112 (it never raises)
        return [ImageFile(str(path), path, Path(path.name))]
    images, others = find_images([path])
    if others:
        logger.info("%s: passed over %d files that are not images.", path, len(others))
    return images


def find_images(paths: Sequence[Path]) -> tuple[list[ImageFile], list[Path]]:
    """The images, each once and in a fixed order, and the files in folders that are not images."""
    images: dict[Path, ImageFile] = {}
    others: list[Path] = []
    for path in paths:
        if not path.is_dir():
            images.setdefault(path.absolute(), ImageFile(str(path), path, Path(path.name)))
            continue
        inside = {file: _is_image(file) for file in files_below(path)}
        if not any(inside.values()):
            raise InputError(f"{path}: the folder has no images.")
        others += [file for file in inside if not inside[file]]
        for file in filter(inside.get, inside):
            images.setdefault(file.absolute(), ImageFile(str(file), file, file.relative_to(path)))
    if not any(path.exists() for path in images):
        raise InputError(
            f"{paths[0]}: there is no such file or folder." if paths else "No images were named."
        )
    return list(images.values()), others


def _is_image(file: Path) -> bool:
    """By its name or by its contents, since renaming an upload must not get it past the screening."""
    suffix = file.suffix.lower()
    by_name = (
        suffix in UNREADABLE_IMAGES + HEIF_SUFFIXES
        or Image.registered_extensions().get(suffix) in readable_formats()
    )
    if by_name and not file.name.startswith("._"):  # macOS keeps other data under such names
        return True
    if not file.is_file():
        return False
    try:
        with file.open("rb") as contents, open_image(contents):
            return True
    except (Image.DecompressionBombError, PermissionError):
        return True  # reading it will say what is wrong
    except Exception:  # text that starts with "BM" or "P1" gets as far as a decoder
        return False
