"""The ways in which loaders read a file, where they disagree.

timm's and torchvision's ignore an EXIF rotation, drop transparency and clip 16 bits. Transformers' and
OpenCV's turn the image. A viewer also lays it over white and scales it. An attack needs only one of them.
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
BLANK = 0.9  # the share of pure white past which clipping has left no image
UNTURNED = "without its EXIF rotation"


@dataclass(frozen=True, eq=False)
class Readings:
    """The different pixels that one file can become."""

    images: dict[str | None, Tensor]
    """Keyed by how each is read. The first, under None, is the stated reading, or else the viewer's."""
    turned: bool = False
    """Whether it is read both with and without a rotation."""
    colourings: int = 1
    """In how many ways its transparency and its depth are read."""

    @property
    def upright(self) -> list[Tensor]:
        return [image for name, image in self.images.items() if UNTURNED not in (name or "")]

    @classmethod
    def of(cls, pil_image: Image.Image, preprocessing: Preprocessing) -> "Readings":
        images: dict[str | None, Tensor] = {}
        colourings = set()
        for colouring, flat in _colourings(pil_image, preprocessing):
            for turning, turn in (turns := _turns(pil_image, preprocessing)).items():
                image = preprocessing(flat if turn is None else flat.transpose(turn))
                if not any(np.array_equal(image, other) for other in images.values()):
                    images[" and ".join(filter(None, (turning, colouring))) or None] = image
                    colourings.add(colouring)
        return cls(images, len(turns) > 1, len(colourings))


def as_shown(pil_image: Image.Image, preprocessing: Preprocessing) -> Image.Image:
    """The first reading alone, before it is resized."""
    (_, flat), turn = next(_colourings(pil_image, preprocessing)), _turns(pil_image, preprocessing)[None]
    return flat if turn is None else flat.transpose(turn)


def _turns(pil_image: Image.Image, preprocessing: Preprocessing) -> dict[str | None, Image.Transpose | None]:
    """Pillow's `exif_transpose` also rewrites the other tags, and fails on values that viewers ignore."""
    pil_image.load()  # TIFF's decoder turns the image itself, and then removes the tag
    try:
        turn = TURNS.get(pil_image.getexif().get(TAGS.Orientation, 1))
    except (SyntaxError, struct.error):  # no EXIF that a viewer could read either
        turn = None
    if turn is None or preprocessing.exif_rotation is None:
        return {None: turn} if turn is None else {None: turn, UNTURNED: None}
    return {None: turn if preprocessing.exif_rotation else None}


def _colourings(
    pil_image: Image.Image, preprocessing: Preprocessing
) -> Iterator[tuple[str | None, Image.Image]]:
    """Opaque 8-bit images."""
    _require_readable(pil_image)
    if pil_image.mode.startswith("I") or pil_image.mode == "F":
        if preprocessing.deep_pixels == "clip":
            yield None, pil_image.convert("L")
            return
        yield from _opaque(_scaled(pil_image), preprocessing)
        if (
            preprocessing.deep_pixels is None
            and pil_image.mode != "F"
            and not _is_blank(clipped := pil_image.convert("L"))
        ):
            yield "with its deep pixels clipped", clipped
    else:  # Lab has no direct way to grey
        yield from _opaque(pil_image.convert("RGB") if pil_image.mode == "LAB" else pil_image, preprocessing)


def _require_readable(pil_image: Image.Image) -> None:
    # A camera's JPEG may carry a preview or a depth map as a second frame, which no viewer shows.
    if pil_image.format != "MPO" and getattr(pil_image, "is_animated", False):
        raise InputError("it has several frames, and only single images are screened")
    if any(kind & PREVIEW for kind in _tiff_tag(pil_image, TAGS.NewSubfileType)):
        raise InputError("only its preview can be read, as in a camera's raw file")
    if SIGNED in _tiff_tag(pil_image, TAGS.SampleFormat) or (
        pil_image.mode == "I" and pil_image.format != "PPM"
    ):
        raise InputError("its integers have no known white level; save it with 8 or 16 bits")


def _is_blank(clipped: Image.Image) -> bool:
    """Clipping leaves nearly every honest deep image blank, and the clean scores say nothing about that."""
    counts = clipped.histogram()
    return counts[255] > BLANK * sum(counts)


def _opaque(pil_image: Image.Image, preprocessing: Preprocessing) -> Iterator[tuple[str | None, Image.Image]]:
    if not pil_image.has_transparency_data:
        yield None, pil_image
        return
    pil_image, stated = pil_image.convert("RGBA"), preprocessing.transparency
    if stated == "drop" or pil_image.getchannel("A").getextrema() == (255, 255):
        yield None, pil_image
        return
    yield None, Image.alpha_composite(Image.new("RGBA", pil_image.size, stated or "white"), pil_image)
    if stated is None:
        yield "without its transparency", pil_image


def _scaled(pil_image: Image.Image) -> Image.Image:
    """Scale to 8 bits. Pillow leaves a deep TIFF's values as stored, and scales a deep PGM to 16 bits."""
    (bits, *_), stored = _tiff_tag(pil_image, TAGS.BitsPerSample) or (16,), np.asarray(pil_image)
    white = 1 if pil_image.mode == "F" else 2**bits - 1
    values = stored / np.float32(white)
    if not (values.min() >= 0 and values.max() <= 1):
        raise InputError(f"its values do not lie between 0 and {white}")
    if _tiff_tag(pil_image, TAGS.PhotometricInterpretation) == (WHITE_IS_ZERO,):
        values = 1 - values
    scaled = Image.fromarray((values * 255).round().astype(np.uint8))
    if (clear := pil_image.info.get("transparency")) is not None:
        scaled.putalpha(Image.fromarray(stored != clear))
    return scaled


def _tiff_tag(pil_image: Image.Image, tag: int) -> tuple[int, ...]:
    return tuple(np.atleast_1d(getattr(pil_image, "tag_v2", {}).get(tag, ())).tolist())
