"""The one step from a picture to the pixels that a classifier sees."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from eigentilt.errors import InputError

Kernel = Literal["nearest", "box", "bilinear", "hamming", "bicubic", "lanczos"]
Crop = Literal["center", "none"]
LONGEST_SIDE = 4096  # of a network's input. A detector file states one, and must not exhaust the memory.


def require_input_size(size: tuple[int, ...]) -> None:
    if np.shape(size) != (2,) or not 2 <= min(size) <= max(size) <= LONGEST_SIDE:
        raise InputError(
            f"size must be a height and a width from 2 to {LONGEST_SIDE}, such as (224, 224), not {size!r}."
        )


@dataclass(frozen=True)
class Preprocessing:
    """A picture of exactly `size` passes unchanged."""

    size: tuple[int, int]
    """Height and width."""
    kernel: Kernel = "bilinear"
    crop: Crop = "center"
    """`center` resizes the shorter side and keeps the middle. `none` squeezes the whole picture in."""
    exif_rotation: bool = True
    channels: Literal[1, 3] = 3

    def __post_init__(self) -> None:
        require_input_size(self.size)
        object.__setattr__(self, "size", tuple(map(int, self.size)))
        for name, choices in (("kernel", get_args(Kernel)), ("crop", get_args(Crop)), ("channels", (1, 3))):
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be one of {choices}, not {getattr(self, name)!r}.")

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of the images that it gives."""
        return (self.channels, *self.size)

    def __call__(self, picture: Image.Image) -> Tensor:
        """C × H × W in [0, 1], on the 8-bit grid."""
        height, width = self.size
        if picture.mode != (mode := "RGB" if self.channels == 3 else "L"):  # converting always copies
            picture = picture.convert(mode)
        picture = picture.resize((width, height), Image.Resampling[self.kernel.upper()], self._box(picture))
        return as_tensor(picture)

    def _box(self, picture: Image.Image) -> tuple[float, float, float, float] | None:
        """What resizing and then cropping keeps. Resizing only that part bounds the work on long strips."""
        if self.crop == "none":
            return None
        wanted = self.size[::-1]
        zoom = max(want / have for want, have in zip(wanted, picture.size, strict=True))
        edges = []
        for want, have in zip(wanted, picture.size, strict=True):
            resized = max(int(have * zoom + 1e-9), want)
            start = round((resized - want) / 2)
            edges.append((start * have / resized, (start + want) * have / resized))
        (left, right), (top, bottom) = edges
        return left, top, right, bottom


def as_tensor(picture: Image.Image) -> Tensor:
    # In NumPy: a PyTorch operation on a reader's thread starts a second thread pool that slows the first.
    levels = np.atleast_3d(np.asarray(picture)).transpose(2, 0, 1)
    return torch.from_numpy(levels.astype(np.float32, order="C") / 255)


def as_picture(image: Tensor) -> Image.Image:
    levels = (image.clamp(0, 1) * 255).round().to(torch.uint8).permute(1, 2, 0).squeeze(2)
    return Image.fromarray(levels.cpu().numpy())


def as_scanned(images: Tensor, preprocessing: Preprocessing | None) -> Tensor:
    """Images at the size that their files would be screened at, since resizing undoes an attack."""
    if preprocessing is None or images.shape[2:] == preprocessing.size or not len(images):
        return images
    return torch.stack([preprocessing(as_picture(image)) for image in images]).to(images.device)
