"""Image files to a model's pixels, and those back to PNG files."""

import io
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from threading import Lock
from typing import IO, TypeVar

import torch
from PIL import Image, ImageFile, UnidentifiedImageError
from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.io.atomic import write_whole
from eigentilt.io.folders import find_images, open_image
from eigentilt.vision import Classifier, Preprocessing
from eigentilt.vision.attacks.common.criterion import Criterion
from eigentilt.vision.attacks.common.outcome import Outcome, judge
from eigentilt.vision.networks.classifier import preprocessing_of
from eigentilt.vision.preprocessing import as_pil_image
from eigentilt.vision.preprocessing.readings import as_shown
from eigentilt.vision.preprocessing.uncropping import uncropped

MAX_PIXELS = 250_000_000  # phones take 200 million
MAX_SIDE = 1_000_000  # rows and resizing weights take memory of their own
_PAST_PILLOWS_LIMIT = (Image.DecompressionBombError, Image.DecompressionBombWarning)  # a host may raise both
_RAISING_THE_LIMIT = Lock()

Pixels = TypeVar("Pixels")
Prepare = Callable[[Image.Image, Preprocessing], Pixels]
"""What is made of an open image: `shown_pixels`, `Readings.of` or `Cropped.of`."""


class TooLargeError(InputError):
    """An image is past the pixel limit."""


def load_images(paths: str | Path | Sequence[str | Path], model: Classifier) -> Tensor:
    """Read files and folders into one tensor, pre-processed for a model.

    Each file gives one image, upright and as a viewer shows it unless the pre-processing says otherwise. To
    screen every usual reading of a file, use `Detector.scan_files`.

    Parameters
    ----------
    paths
        Files and folders. A folder is read in order of name.
    model
        The classifier whose pre-processing is applied.

    Returns
    -------
    Tensor
        N × C × H × W in [0, 1].

    Examples
    --------
    >>> vision.load_images("uploads", model).shape
    torch.Size([4, 3, 24, 24])
    """
    files, _ = find_images([Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)])
    return torch.stack([read_image(file.source, preprocessing_of(model)) for file in files])


def shown_pixels(pil_image: Image.Image, preprocessing: Preprocessing) -> Tensor:
    """The model's pixels for the viewer's reading, C × H × W in [0, 1]."""
    return preprocessing(as_shown(pil_image, preprocessing))


def read_image(
    path: Path,
    preprocessing: Preprocessing,
    prepare: Prepare[Pixels] = shown_pixels,  # type: ignore[assignment]
    *,
    name: str | None = None,
) -> Pixels:
    name = name or str(path)
    try:
        if not path.is_file():  # opening a pipe would wait for ever
            raise InputError(f"{name}: there is no such file.")
        with path.open("rb") as file:
            return decode_image(file, preprocessing, prepare, name=name)
    except OSError as error:
        raise InputError(f"{name}: can't be read ({error.strerror}).") from error


def decode_image(
    file: IO[bytes] | Image.Image,
    preprocessing: Preprocessing,
    prepare: Prepare[Pixels] = shown_pixels,  # type: ignore[assignment]
    *,
    name: str,
    max_pixels: int = MAX_PIXELS,
) -> Pixels:
    """Every refusal is an `InputError` that starts with `name`."""
    try:
        with nullcontext(file) if isinstance(file, Image.Image) else _opened(file) as pil_image:
            if pil_image.width * pil_image.height > max_pixels or max(pil_image.size) > MAX_SIDE:
                raise TooLargeError  # from the header, before memory is taken
            return prepare(pil_image, preprocessing)
    except UnidentifiedImageError as error:
        raise InputError(f"{name}: it is not an image in a format that Pillow reads.") from error
    except (TooLargeError, Image.DecompressionBombError) as error:
        most = max_pixels if isinstance(error, TooLargeError) else 2 * (Image.MAX_IMAGE_PIXELS or 0)
        raise TooLargeError(
            f"{name}: it has more than {min(most, max_pixels):,} pixels, or {MAX_SIDE:,} on one side. "
            "Scale it down first."
        ) from error
    except MemoryError as error:
        raise InputError(f"{name}: there is not enough memory to read it.") from error
    except Exception as error:  # Pillow's decoders raise many kinds of error on damaged files
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise InputError(f"{name}: can't be used ({cause}).") from error


def write_png(path: str | Path, image: Tensor, model: Classifier | None = None) -> None:
    """Write one image as an 8-bit file.

    Parameters
    ----------
    path
        The file to write.
    image
        C × H × W in [0, 1].
    model
        With it, the image gets the margin that the model's pre-processing crops off again, so that the file
        gives back `image`. An attacked image needs that.

    Examples
    --------
    >>> write_png("attacked.png", vision.attacks.pgd(model, images)[0].image, model)
    """
    pil_image = (
        uncropped(image, model.preprocessing) if model and model.preprocessing else as_pil_image(image)
    )
    write_whole(Path(path), _png(pil_image))


def attacked_file(
    model: Classifier, original: Tensor, surroundings: Image.Image | None, outcome: Outcome
) -> tuple[Outcome, bytes | None]:
    """The outcome once its file is read back through the whole pipeline, and the file if it succeeds."""
    if not outcome.success:
        return outcome, None
    preprocessing = file_preprocessing(model, outcome.image.shape)
    file = _png(uncropped(outcome.image, preprocessing, surroundings))
    seen: Tensor = decode_image(io.BytesIO(file), preprocessing, name="An attacked file")
    if not seen.equal(outcome.image.cpu()):
        criterion = Criterion(torch.tensor([outcome.original_label]), torch.tensor([outcome.label]))
        (outcome,) = judge(model, original[None].cpu(), seen[None], criterion, rounded=False)
    return outcome, file if outcome.success else None


def file_preprocessing(model: Classifier, image_shape: Sequence[int]) -> Preprocessing:
    """The model's, or for a model that reads no files, one that leaves such images as they are."""
    channels, height, width = image_shape
    return model.preprocessing or Preprocessing((height, width), channels=1 if channels == 1 else 3)


def _png(pil_image: Image.Image) -> bytes:
    pil_image.info = {}  # none of its source's tags, so that every loader reads it alike
    pil_image.save(encoded := io.BytesIO(), "PNG", compress_level=1)
    return encoded.getvalue()


def _opened(file: IO[bytes]) -> ImageFile.ImageFile:
    try:
        return open_image(file)
    except _PAST_PILLOWS_LIMIT:
        # Pillow stops at 179 million pixels. The limit is the host's, so it is raised for one header only.
        with _RAISING_THE_LIMIT:
            hosts, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
            try:
                return open_image(file)
            except _PAST_PILLOWS_LIMIT as error:
                raise TooLargeError from error
            finally:
                Image.MAX_IMAGE_PIXELS = hosts
