"""One resize in each library, since each gives other pixels. Sizes are a height and a width."""

from typing import Any, Literal, get_args

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torchvision.transforms.v2 import InterpolationMode, functional

from eigentilt.errors import needs_extra

Kernel = Literal["nearest", "box", "bilinear", "hamming", "bicubic", "lanczos"]
Library = Literal["pillow", "pillow-box", "torchvision", "torchvision-uint8", "opencv"]
Size = tuple[int, int]

OPENCV_KERNELS = {
    "nearest": "INTER_NEAREST",
    "box": "INTER_AREA",
    "bilinear": "INTER_LINEAR",
    "bicubic": "INTER_CUBIC",
    "lanczos": "INTER_LANCZOS4",
}


def kernels_of(library: Library) -> tuple[str, ...]:
    if library.startswith("torchvision"):
        return ("nearest", "bilinear", "bicubic", "lanczos")
    return tuple(OPENCV_KERNELS) if library == "opencv" else get_args(Kernel)


def resized(
    pil_image: Image.Image, size: Size, kernel: Kernel, library: Library, antialias: bool
) -> NDArray[Any]:
    """H × W × C, as 8-bit levels, or as floats in [0, 1] where the library works on those."""
    if library.startswith("pillow"):
        return np.atleast_3d(np.asarray(pil_image.resize(size[::-1], Image.Resampling[kernel.upper()])))
    levels = np.atleast_3d(np.array(pil_image))
    if library == "opencv":
        with needs_extra("opencv"):
            import cv2
        return np.atleast_3d(
            cv2.resize(levels, size[::-1], interpolation=getattr(cv2, OPENCV_KERNELS[kernel]))
        )
    image = torch.from_numpy(levels).permute(2, 0, 1).contiguous()
    image = image / 255 if library == "torchvision" else image
    image = functional.resize(image, list(size), InterpolationMode(kernel), antialias=antialias)
    return np.asarray((image.clamp(0, 1) if image.is_floating_point() else image).permute(1, 2, 0))


def resized_part(pil_image: Image.Image, size: Size, corner: Size, kept: Size, kernel: Kernel) -> Image.Image:
    """What a crop would keep of the resized image, to within one level, without resizing the rest."""
    (top, bottom), (left, right) = (
        (start * have / whole, (start + length) * have / whole)
        for start, length, have, whole in zip(corner, kept, pil_image.size[::-1], size, strict=True)
    )
    return pil_image.resize(kept[::-1], Image.Resampling[kernel.upper()], (left, top, right, bottom))
