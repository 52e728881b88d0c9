"""The ways in which loaders read a file, where they disagree.

timm's and torchvision's ignore an EXIF rotation, drop transparency and clip 16 bits. Transformers' and
OpenCV's turn the picture. A viewer also lays it over white and scales it. An attack needs only one of them.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import ExifTags, Image
from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.vision.preprocessing.steps import Preprocessing

TAGS = ExifTags.Base
WHITE_IS_ZERO, PREVIEW, SIGNED = 0, 1, 2  # values of TIFF's tags
TURNS = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
BLANK = 0.9  # the share of pure white past which clipping has left no picture
UNTURNED = "without its EXIF rotation"


@dataclass(frozen=True, eq=False)
class Readings:
    """The different pixels that one file can become."""

    images: dict[str | None, Tensor]
    """By how each is read. The first, under None, is the stated reading, or else the viewer's."""
    turned: bool = False
    """Whether it is read both with and without a rotation."""
    colourings: int = 1
    """In how many ways its transparency and its depth are read."""

    @property
    def upright(self) -> list[Tensor]:
        return [image for name, image in self.images.items() if UNTURNED not in (name or "")]

    @classmethod
    def of(cls, picture: Image.Image, preprocessing: Preprocessing) -> "Readings":
        images: dict[str | None, Tensor] = {}
        colourings = set()
        for colouring, flat in _colourings(picture, preprocessing):
            for turning, turn in (turns := _turns(picture, preprocessing)).items():
                image = preprocessing(flat if turn is None else flat.transpose(turn))
                if not any(np.array_equal(image, other) for other in images.values()):
                    images[" and ".join(filter(None, (turning, colouring))) or None] = image
                    colourings.add(colouring)
        return cls(images, len(turns) > 1, len(colourings))


def as_shown(picture: Image.Image, preprocessing: Preprocessing) -> Image.Image:
    """The first reading alone, before it is resized."""
    (_, flat), turn = next(_colourings(picture, preprocessing)), _turns(picture, preprocessing)[None]
    return flat if turn is None else flat.transpose(turn)


def _turns(picture: Image.Image, preprocessing: Preprocessing) -> dict[str | None, Image.Transpose | None]:
    """Pillow's `exif_transpose` also rewrites the other tags, and fails on values that viewers ignore."""
    picture.load()  # TIFF's decoder turns the picture itself, and then removes the tag
    try:
        turn = TURNS.get(picture.getexif().get(TAGS.Orientation, 1))
    except (SyntaxError, struct.error):  # no EXIF that a viewer could read either
        turn = None
    if turn is None or preprocessing.exif_rotation is None:
        return {None: turn} if turn is None else {None: turn, UNTURNED: None}
    return {None: turn if preprocessing.exif_rotation else None}


def _colourings(
    picture: Image.Image, preprocessing: Preprocessing
) -> Iterator[tuple[str | None, Image.Image]]:
    """Opaque 8-bit pictures."""
    _require_readable(picture)
    if picture.mode.startswith("I") or picture.mode == "F":
        if preprocessing.deep_pixels == "clip":
            yield None, picture.convert("L")
            return
        yield from _opaque(_scaled(picture), preprocessing)
        if (
            preprocessing.deep_pixels is None
            and picture.mode != "F"
            and not _is_blank(clipped := picture.convert("L"))
        ):
            yield "with its deep pixels clipped", clipped
    else:  # Lab has no direct way to grey
        yield from _opaque(picture.convert("RGB") if picture.mode == "LAB" else picture, preprocessing)


def _require_readable(picture: Image.Image) -> None:
    # A camera's JPEG may carry a preview or a depth map as a second frame, which no viewer shows.
    if picture.format != "MPO" and getattr(picture, "is_animated", False):
        raise InputError("it has several frames, and only single pictures are screened")
    if any(kind & PREVIEW for kind in _tiff_tag(picture, TAGS.NewSubfileType)):
        raise InputError("only its preview can be read, as in a camera's raw file")
    if SIGNED in _tiff_tag(picture, TAGS.SampleFormat) or (picture.mode == "I" and picture.format != "PPM"):
        raise InputError("its integers have no known white level; save it with 8 or 16 bits")


def _is_blank(clipped: Image.Image) -> bool:
    """As nearly every honest deep picture is. The clean scores say nothing about such a reading."""
    counts = clipped.histogram()
    return counts[255] > BLANK * sum(counts)


def _opaque(picture: Image.Image, preprocessing: Preprocessing) -> Iterator[tuple[str | None, Image.Image]]:
    if not picture.has_transparency_data:
        yield None, picture
        return
    picture, stated = picture.convert("RGBA"), preprocessing.transparency
    if stated == "drop" or picture.getchannel("A").getextrema() == (255, 255):
        yield None, picture
        return
    yield None, Image.alpha_composite(Image.new("RGBA", picture.size, stated or "white"), picture)
    if stated is None:
        yield "without its transparency", picture


def _scaled(picture: Image.Image) -> Image.Image:
    """To 8 bits. Pillow leaves a deep TIFF's values as they are stored, and scales a deep PGM to 16 bits."""
    (bits, *_), stored = _tiff_tag(picture, TAGS.BitsPerSample) or (16,), np.asarray(picture)
    white = 1 if picture.mode == "F" else 2**bits - 1
    values = stored / np.float32(white)
    if not (values.min() >= 0 and values.max() <= 1):
        raise InputError(f"its values do not lie between 0 and {white}")
    if _tiff_tag(picture, TAGS.PhotometricInterpretation) == (WHITE_IS_ZERO,):
        values = 1 - values
    scaled = Image.fromarray((values * 255).round().astype(np.uint8))
    if (clear := picture.info.get("transparency")) is not None:
        scaled.putalpha(Image.fromarray(stored != clear))
    return scaled


def _tiff_tag(picture: Image.Image, tag: int) -> tuple[int, ...]:
    return tuple(np.atleast_1d(getattr(picture, "tag_v2", {}).get(tag, ())).tolist())
