"""From a model's pixels back to an image that the pre-processing turns into them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, product

import torch
from PIL import Image
from torch import Tensor

from eigentilt.errors import ModelError
from eigentilt.vision.preprocessing.conversion import as_pil_image, as_tensor
from eigentilt.vision.preprocessing.readings import as_shown
from eigentilt.vision.preprocessing.steps import Preprocessing


@dataclass(frozen=True, eq=False)
class Cropped:
    """The model's pixels, with the resized image that they were cut from."""

    image: Tensor
    surroundings: Image.Image

    @classmethod
    def of(cls, pil_image: Image.Image, preprocessing: Preprocessing) -> "Cropped":
        shown = as_shown(pil_image, preprocessing)
        return cls(preprocessing(shown), next(preprocessing.uncropped(shown)))


def as_scanned(images: Tensor, preprocessing: Preprocessing | None) -> Tensor:
    """Images at the size that their files would be screened at, since resizing undoes an attack."""
    if preprocessing is None or images.shape[2:] == preprocessing.size or not len(images):
        return images
    return torch.stack([preprocessing(as_pil_image(image)) for image in images]).to(images.device)


def pasted(image: Tensor, surroundings: Image.Image, preprocessing: Preprocessing) -> Image.Image | None:
    """`surroundings` with `image` in the middle, if the pre-processing then gives `image` back."""
    levels = as_tensor(as_pil_image(image))
    return next((each for each in _centred(image, surroundings) if preprocessing(each).equal(levels)), None)


def uncropped(
    image: Tensor, preprocessing: Preprocessing, surroundings: Image.Image | None = None
) -> Image.Image:
    """The image to save for `image`. Without `surroundings`, its margin is made from the image itself.

    Where the pre-processing always pads, no file controls the padding, so the rest is what comes back.
    """
    inner = as_pil_image(image)
    for around in chain([surroundings] if surroundings else [], preprocessing.uncropped(inner)):
        if pil_image := pasted(image, around, preprocessing):
            return pil_image
    if around.width < inner.width or around.height < inner.height:
        return _centred(image, around)[0]
    raise ModelError(
        f"The pre-processing ({preprocessing}) changes every image, even one that has its size already, so "
        "no saved file could carry an attack through it. Attack tensors in Python instead."
    )


def require_saveable(preprocessing: Preprocessing) -> None:
    """To be called before any attack is made."""
    uncropped(torch.rand(preprocessing.shape, generator=torch.Generator().manual_seed(0)), preprocessing)


def _centred(image: Tensor, surroundings: Image.Image) -> Sequence[Image.Image]:
    """Where the middle falls between two pixels, libraries round either way, so both are given."""
    inner, pil_images = as_pil_image(image), []
    spare = (outer - own for outer, own in zip(surroundings.size, inner.size, strict=True))
    for left, top in product(*(dict.fromkeys([int(each / 2), each - int(each / 2)]) for each in spare)):
        pil_images.append(pil_image := surroundings.convert(inner.mode))
        pil_image.paste(inner, (left, top))
    return pil_images
