"""From the files and folders that a user names to the image files in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from PIL import Image
from pillow_heif import register_heif_opener

from eigentilt.errors import InputError
from eigentilt.io.walking import files_below

register_heif_opener()

# Images that are not read. They get an error, and are not passed over as other files are.
UNREADABLE_IMAGES = (".jxl", ".svg", ".eps", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2")


@dataclass(frozen=True)
class ImageFile:
    path: Path
    relative: Path
    """Its place below the folder that was named."""


@cache
def readable_formats() -> list[str]:
    """All of Pillow's but EPS, which would run a stranger's PostScript, and those that it only recognises."""
    Image.init()
    return [name for name in Image.OPEN if name not in ("EPS", "BUFR", "GRIB", "HDF5", "MPEG")]


def find_images(paths: Sequence[Path]) -> tuple[list[ImageFile], list[Path]]:
    """The images, each once and in a fixed order, and the files in folders that are not images."""
    images: dict[Path, ImageFile] = {}
    others: list[Path] = []
    for path in paths:
        if not path.is_dir():
            images.setdefault(path.absolute(), ImageFile(path, Path(path.name)))
            continue
        inside = {file: _is_image(file) for file in files_below(path)}
        if not any(inside.values()):
            raise InputError(f"{path}: the folder has no images.")
        for file, is_image in inside.items():
            if is_image:
                images.setdefault(file.absolute(), ImageFile(file, file.relative_to(path)))
            else:
                others.append(file)
    if not any(image.path.exists() for image in images.values()):
        raise InputError(
            f"{paths[0]}: there is no such file or folder." if paths else "No images were named."
        )
    return list(images.values()), others


def _is_image(file: Path) -> bool:
    """By its name or by its contents, since renaming an upload must not get it past the screening."""
    suffix = file.suffix.lower()
    by_name = suffix in UNREADABLE_IMAGES or Image.registered_extensions().get(suffix) in readable_formats()
    if by_name and not file.name.startswith("._"):  # macOS keeps other data under such names
        return True
    if not file.is_file():
        return False
    try:
        with Image.open(file, formats=readable_formats()):
            return True
    except (Image.DecompressionBombError, PermissionError):
        return True  # reading it will say what is wrong
    except Exception:  # text that starts with "BM" or "P1" gets as far as a decoder
        return False
