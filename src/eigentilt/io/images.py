"""Image files to tensors, as a viewer would show them, and tensors to PNG."""

import io
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np
import torch
from PIL import ExifTags, Image, UnidentifiedImageError
from torch import Tensor

from eigentilt.errors import InputError, ModelError
from eigentilt.io.atomic import write_whole
from eigentilt.io.folders import find_images, readable_formats
from eigentilt.vision import Classifier, Preprocessing
from eigentilt.vision.preprocessing import as_picture

MAX_PIXELS = 170_000_000  # Pillow itself stops at 179 million
MAX_SIDE = 1_000_000  # rows and resizing weights take memory of their own
TURNS = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class TooLargeError(InputError):
    """A picture is past the pixel limit."""


def load_images(paths: str | Path | Sequence[str | Path], model: Classifier) -> Tensor:
    """Files and folders as one tensor, pre-processed for `model`. A folder is read in order of name."""
    files, _ = find_images([Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)])
    return torch.stack([read_image(file.path, preprocessing_of(model)) for file in files])


def preprocessing_of(model: Classifier) -> Preprocessing:
    if model.preprocessing is None:
        raise ModelError("To read files, give the Classifier preprocessing=Preprocessing((height, width)).")
    return model.preprocessing


def read_image(path: Path, preprocessing: Preprocessing, *, name: str | None = None) -> Tensor:
    name = name or str(path)
    try:
        if not path.is_file():  # opening a pipe would wait for ever
            raise InputError(f"{name}: there is no such file.")
        with path.open("rb") as file:
            return decode_image(file, preprocessing, name=name)
    except OSError as error:
        raise InputError(f"{name}: can't be read ({error.strerror}).") from error


def decode_image(
    file: IO[bytes], preprocessing: Preprocessing, *, name: str, max_pixels: int = MAX_PIXELS
) -> Tensor:
    """C × H × W in [0, 1]. Every refusal is an `InputError` that starts with `name`."""
    too_large = TooLargeError(
        f"{name}: it has more than {max_pixels:,} pixels, or {MAX_SIDE:,} on one side. Scale it down first."
    )
    try:
        with Image.open(file, formats=readable_formats()) as picture:
            if picture.width * picture.height > max_pixels or max(picture.size) > MAX_SIDE:
                raise Image.DecompressionBombError  # from the header, before memory is taken
            _require_whole_picture(picture)
            picture.load()
            turn = _turn(picture) if preprocessing.exif_rotation else None
            shown = _as_shown(picture)
            return preprocessing(shown if turn is None else shown.transpose(turn))
    except UnidentifiedImageError as error:
        raise InputError(f"{name}: it is not an image in a format that Pillow reads.") from error
    except Image.DecompressionBombError as error:
        raise too_large from error
    except MemoryError as error:
        raise InputError(f"{name}: there is not enough memory to read it.") from error
    except Exception as error:  # Pillow's decoders raise many kinds of error on damaged files
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise InputError(f"{name}: can't be used ({cause}).") from error


def write_png(path: Path, image: Tensor) -> None:
    encoded = io.BytesIO()
    as_picture(image).save(encoded, "PNG", compress_level=1)
    write_whole(path, encoded.getvalue())


def _require_whole_picture(picture: Image.Image) -> None:
    # A camera's JPEG may carry a preview or a depth map as a second frame, which no viewer shows.
    if picture.format != "MPO" and getattr(picture, "is_animated", False):
        raise ValueError("it has several frames, and only single pictures are screened")
    if picture.format == "TIFF" and picture.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1:
        raise ValueError("only its preview can be read, as in a camera's raw file")


def _turn(picture: Image.Image) -> Image.Transpose | None:
    """Pillow's `exif_transpose` also rewrites the other tags, and fails on values that viewers ignore."""
    try:
        return TURNS.get(picture.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, struct.error):  # no EXIF that a viewer could read either
        return None


def _as_shown(picture: Image.Image) -> Image.Image:
    """8 bits and opaque. Pillow's own conversion would clip deep images and uncover hidden pixels."""
    if picture.mode == "I" and picture.format != "PPM":  # Pillow scales a deep PGM to 16 bits
        raise ValueError("its integers have no known white level; save it with 8 or 16 bits")
    if picture.mode.startswith("I") or picture.mode == "F":
        white = 1 if picture.mode == "F" else 65535
        values = np.asarray(picture) / np.float32(white)
        if not (values.min() >= 0 and values.max() <= 1):
            raise ValueError(f"its values do not lie between 0 and {white}")
        if (clear := picture.info.get("transparency")) is not None:
            values[np.asarray(picture) == clear] = 1
        return Image.fromarray((values * 255).round().astype(np.uint8))
    if picture.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert("RGB") if picture.mode == "LAB" else picture  # Lab has no direct way to grey
