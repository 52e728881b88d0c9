"""A deployment's pre-processing, stated as its steps: read, resize, crop."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, fields, replace
from math import prod
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.vision.preprocessing.conversion import as_pil_image, as_tensor
from eigentilt.vision.preprocessing.resizing import Kernel, Library, Size, kernels_of, resized, resized_part

Crop = Literal["center", "squash", "border", "none"]
Transparency = Literal["white", "black", "drop"]
DeepPixels = Literal["scale", "clip"]

LONGEST_SIDE = 4096  # of a network's input. A detector file states one, and must not exhaust the memory.
MOST_RESIZED_PIXELS = 70_000_000  # a strip of 1 × 5,000 would grow to 327 million
READING = ("exif_rotation", "transparency", "deep_pixels")
"""The steps on which loaders disagree. None leaves one open."""


def require_input_size(size: tuple[int, ...], name: str = "size") -> None:
    if np.shape(size) != (2,) or not 2 <= min(size) <= max(size) <= LONGEST_SIDE:
        raise InputError(
            f"{name} must be a height and a width from 2 to {LONGEST_SIDE}, such as (224, 224), not {size!r}."
        )


@dataclass(frozen=True)
class Preprocessing:
    """How a deployment turns a file into a model's pixels. Call it on a PIL image for C × H × W in [0, 1].

    Parameters
    ----------
    size
        The height and the width that the model takes.
    kernel
        `nearest`, `box` (OpenCV's area), `bilinear`, `hamming`, `bicubic` or `lanczos`.
    crop
        `center` brings the shorter side to `resize`, `squash` both sides, and `border` the longer one. The
        middle is then kept, and padded if it is too small. `none` squeezes the whole image into `size`.
    exif_rotation, transparency, deep_pixels
        Whether a file is turned as its tag says; whether it is laid over `white` or `black`, or its
        transparency is dropped (`drop`); and whether 16-bit grey is brought to 8 bits by `scale` or by
        `clip`. Where one is None, a file passes a scan only if every usual reading of it does.
    channels
        1 for grey, 3 for colour.
    resize
        The size before the crop: one side, or a height and a width. By default it is `size`.
    library
        `pillow`; `torchvision`, on float tensors, or `torchvision-uint8`; `opencv`; or `pillow-box`, which
        resizes and crops in one call.
    antialias
        False is torchvision's `antialias=False`.
    fill
        The colour of any padding, in levels from 0 to 255.
    bgr
        The network takes blue first. Tensors stay RGB, and the classifier swaps them before it normalises.

    Examples
    --------
    >>> Preprocessing((224, 224), "bicubic", resize=256)(Image.new("RGB", (640, 480))).shape
    torch.Size([3, 224, 224])
    """

    size: Size
    kernel: Kernel = "bilinear"
    crop: Crop = "center"
    exif_rotation: bool | None = None
    channels: Literal[1, 3] = 3
    _: KW_ONLY
    resize: int | Size | None = None
    library: Library = "pillow"
    antialias: bool = True
    fill: tuple[int, ...] = (0,)
    bgr: bool = False
    transparency: Transparency | None = None
    deep_pixels: DeepPixels | None = None

    def __post_init__(self) -> None:
        require_input_size(self.size)
        object.__setattr__(self, "size", tuple(map(int, self.size)))
        object.__setattr__(self, "fill", tuple(map(int, self.fill)))
        object.__setattr__(self, "resize", self._checked_resize())
        for name, choices in {
            "library": get_args(Library),
            "kernel": kernels_of(str(self.library)),  # type: ignore[arg-type]
            "crop": get_args(Crop),
            "channels": (1, 3),
            "transparency": (*get_args(Transparency), None),
            "deep_pixels": (*get_args(DeepPixels), None),
        }.items():
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be one of {choices}, not {getattr(self, name)!r}.")
        if len(self.fill) not in (1, self.channels) or not all(0 <= level <= 255 for level in self.fill):
            raise InputError(f"fill must be a level from 0 to 255, or one for each channel, not {self.fill}.")
        if not self.antialias and (not self.library.startswith("torchvision") or self.kernel == "lanczos"):
            raise InputError("Antialiasing can be switched off only in torchvision, and not for lanczos.")
        if self.library == "pillow-box" and self._is_padded:
            raise InputError("pillow-box can't pad an image. Use the library pillow.")

    def _checked_resize(self) -> int | Size | None:
        """`resize` in one form for each meaning, so that equal steps compare equal."""
        if self.resize is None:
            return None
        require_input_size(target := self.target, "resize")
        if self.crop == "center" and np.ndim(self.resize) and target[0] == target[1]:
            raise InputError(
                f'A resize to {target[0]} × {target[1]} squashes the image, so give crop="squash". '
                f"To keep its shape, give the shorter side alone: {target[0]}."
            )
        if target == self.size:
            return None
        if self.crop == "none":
            raise InputError('With no crop, the image is resized to size. To crop it, give crop="squash".')
        return target[0] if target[0] == target[1] else target

    @staticmethod
    def of(
        transform: Callable[[Image.Image], Any],
        *,
        exif_rotation: bool | None = None,
        transparency: Transparency | None = None,
        deep_pixels: DeepPixels | None = None,
    ) -> "Preprocessing":
        """Any callable from an RGB image to a tensor, with the reading that the deployment's loader has.

        Parameters
        ----------
        transform
            Such as a torchvision transform. Any normalisation in it is found and left to the classifier.
        exif_rotation, transparency, deep_pixels
            As for `Preprocessing`.

        Returns
        -------
        Preprocessing

        Examples
        --------
        >>> from torchvision import transforms
        >>> steps = transforms.Compose([transforms.Resize((32, 32)), transforms.ToTensor()])
        >>> Preprocessing.of(steps, exif_rotation=False, transparency="drop").size
        (32, 32)
        """
        from eigentilt.vision.preprocessing.transform import examined

        return examined(
            transform, exif_rotation=exif_rotation, transparency=transparency, deep_pixels=deep_pixels
        )

    @property
    def shape(self) -> tuple[int, int, int]:
        """The channels, height and width of the images that it gives."""
        return (self.channels, *self.size)

    @property
    def target(self) -> Size:
        """`resize` as a height and a width."""
        sides = np.atleast_1d(self.size if self.resize is None else self.resize).astype(int).tolist()
        return tuple(sides * 2 if len(sides) == 1 else sides)

    @property
    def steps(self) -> dict[str, Any]:
        """The arguments that would make it again."""
        return {step.name: getattr(self, step.name) for step in fields(Preprocessing)}

    def resizes_like(self, other: "Preprocessing | None") -> bool:
        """Whether they differ only in how a file is read."""
        return (
            other is not None and replace(self, **{step: getattr(other, step) for step in READING}) == other
        )

    def with_reading_of(self, other: "Preprocessing") -> "Preprocessing":
        """A copy that reads files as `other` does, wherever its own reading is open."""
        return replace(
            self, **{step: getattr(other, step) for step in READING if getattr(self, step) is None}
        )

    @property
    def _is_padded(self) -> bool:
        return self.crop == "border" or any(np.less(self.target, self.size))

    def __call__(self, pil_image: Image.Image) -> Tensor:
        pil_image = self._in_own_mode(pil_image)
        size = self._resized_size(pil_image)
        corner = self._corner(size)
        too_long = prod(size) > MOST_RESIZED_PIXELS and self.library == "pillow" and not self._is_padded
        if too_long or self.library == "pillow-box":
            return as_tensor(resized_part(pil_image, size, corner, self.size, self.kernel))
        values = self._resized(pil_image)
        top, left = self._corner(values.shape[:2])
        return as_tensor(values[top : top + self.size[0], left : left + self.size[1]])

    def uncropped(self, pil_image: Image.Image) -> Iterator[Image.Image]:
        """Forms of the image after resizing and before cropping, the most faithful first.

        Resizing such a form again should change nothing. `uncropping.py` checks that.
        """
        pil_image = self._in_own_mode(pil_image)
        if prod(self._resized_size(pil_image)) <= MOST_RESIZED_PIXELS / 10:
            yield as_pil_image(as_tensor(self._resized(pil_image)))
        yield pil_image.resize(self.target[::-1])

    def __str__(self) -> str:
        size, target = ("{} × {}".format(*each) for each in (self.size, self.target))
        side = self.target[0] if self.target[0] == self.target[1] else target
        resize = {"center": f"shorter side to {side}", "border": f"longer side to {side}"}
        how = f"{self.library}, {self.kernel}" + ("" if self.antialias else ", no antialiasing")
        text = f"{resize.get(self.crop, f'squeezed to {target}')} ({how})"
        if self.crop != "none":
            text += f", then {'padded or cropped to' if self._is_padded else 'the central'} {size}"
        return text + (", grey" if self.channels == 1 else "") + (", BGR" if self.bgr else "")

    def _in_own_mode(self, pil_image: Image.Image) -> Image.Image:
        mode = "RGB" if self.channels == 3 else "L"
        return pil_image if pil_image.mode == mode else pil_image.convert(mode)  # converting always copies

    def _resized_size(self, pil_image: Image.Image) -> Size:
        target, sides = self.target, pil_image.size[::-1]
        if self.crop in ("squash", "none"):
            return target
        ratios = [side / wanted for side, wanted in zip(sides, target, strict=True)]
        ratio = max(ratios) if self.crop == "border" else min(ratios)
        # torchvision rounds the longer side down. timm rounds to the nearest where it does the sum itself.
        down = self.crop == "center" and (target[0] == target[1] or self.library == "pillow-box")
        height, width = (int(side / ratio + 1e-7) if down else max(round(side / ratio), 1) for side in sides)
        return height, width

    def _resized(self, pil_image: Image.Image) -> NDArray[Any]:
        """The resized image, padded so that the crop fits."""
        if prod(size := self._resized_size(pil_image)) > MOST_RESIZED_PIXELS:
            raise InputError(
                f"it is so long and thin that resizing would give {size[1]:,} × {size[0]:,} pixels"
            )
        values = resized(pil_image, size, self.kernel, self.library, self.antialias)
        if not any(lacking := np.subtract(self.size, size).clip(min=0)):
            return values
        fill = np.divide(self.fill, 1 if values.dtype == np.uint8 else 255)
        padded = np.full((*(size + lacking), self.channels), fill, values.dtype)
        top, left = lacking // 2
        padded[top : top + size[0], left : left + size[1]] = values
        return padded

    def _corner(self, size: Size) -> Size:
        """The crop's top and left. torchvision rounds a half to even, where code for OpenCV uses `//`."""
        spare = (have - kept for have, kept in zip(size, self.size, strict=True))
        top, left = (each // 2 if self.library == "opencv" else round(each / 2) for each in spare)
        return top, left
