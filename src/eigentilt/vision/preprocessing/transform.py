"""Pre-processing that is a callable, such as a torchvision transform or a Transformers processor.

Its code is out of sight, so what eigentilt needs to know of it is found by showing it images.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from eigentilt.errors import InputError, ModelError
from eigentilt.vision.preprocessing.conversion import as_tensor
from eigentilt.vision.preprocessing.steps import LONGEST_SIDE, MOST_RESIZED_PIXELS, Preprocessing
from eigentilt.vision.preprocessing.uncropping import pasted

Function = Callable[[Image.Image], Any]
# Widths and heights: larger and smaller than most inputs, with crops that fall between two pixels.
TEST_SIZES = ((1021, 767), (301, 452), (47, 29))
RAMP_SIDE = 2048  # large enough that every usual pre-processing scales it down
PROJECTIONS = 8  # one for each bit of a hashed byte
REPEATS = 12  # a random flip goes unseen in one run of 4,096
ROUNDING = 0.01 / 255  # of float32, with room to spare. Two libraries differ by ten times as much or more.


@dataclass(frozen=True)
class Fingerprint:
    """What a callable makes of fixed images. A detector file holds this in place of its code."""

    name: str
    projections: tuple[float, ...]

    def matches(self, other: "Fingerprint") -> bool:
        own, others = self.projections, other.projections
        return len(own) == len(others) and np.allclose(own, others, rtol=0, atol=ROUNDING)


@dataclass(frozen=True, kw_only=True)
class Transform(Preprocessing):
    """It gives pixels in [0, 1]: any normalisation in the callable is undone, and left to the classifier.

    Its `kernel` and `library` serve only for the margin of an attacked file, which the model never sees.
    """

    function: Function = field(repr=False)
    fingerprint: Fingerprint = field(repr=False)
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @property
    def normalises(self) -> bool:
        """Whether it does more than give pixels from 0 to 1, or from 0 to 255."""
        return any(self.mean) or not any(np.allclose(self.std, white) for white in (1, 1 / 255))

    def __call__(self, pil_image: Image.Image) -> Tensor:
        if prod(self.size) * max(pil_image.size) / min(pil_image.size) > MOST_RESIZED_PIXELS:
            raise InputError("it is too long and thin to be resized")
        if (values := _output(self.function, pil_image)).shape != self.shape:
            raise InputError(f"the pre-processing makes {values.shape} of it, and not {self.shape}")
        values = values * np.array(self.std)[:, None, None] + np.array(self.mean)[:, None, None]
        values = (values[::-1] if self.bgr else values).clip(0, 1).transpose(1, 2, 0)
        levels = (values * 255).round()
        return as_tensor(
            levels.astype(np.uint8) if np.abs(levels / 255 - values).max() < ROUNDING else values
        )

    def uncropped(self, pil_image: Image.Image) -> Iterator[Image.Image]:
        return self.nearest_steps.uncropped(pil_image)

    @cached_property
    def nearest_steps(self) -> Preprocessing:
        """Steps with the same resize and crop, found as the images that the callable merely crops."""
        plain, image = Preprocessing(**self.steps), self(_noise(self.size[::-1]))
        image = (image * 255).round() / 255

        def is_only_cropped(height: int, width: int) -> bool:
            with suppress(InputError):
                return pasted(image, Image.new("RGB", (width, height)), self) is not None
            return False

        heights, widths = map(self._likely_sides, (0, 1))
        for target in product(heights, widths):
            if is_only_cropped(*target):
                if target[0] == target[1] and is_only_cropped(target[0], target[0] + 16):
                    return replace(plain, crop="center", resize=target[0])
                return replace(plain, crop="squash", resize=target)
        is_padded = heights[0] < self.size[0] - 1 or widths[0] < self.size[1] - 1
        return replace(plain, crop="squash", resize=(heights[0], widths[0])) if is_padded else plain

    def _likely_sides(self, axis: int) -> list[int]:
        """Before the crop, for a square image. A ramp from black to white rises by 1 over that side."""
        ramp = Image.linear_gradient("L").resize((RAMP_SIDE, RAMP_SIDE), Image.Resampling.NEAREST)
        seen = self(ramp.transpose(Image.Transpose.TRANSPOSE) if axis else ramp)[0].numpy()
        line = np.take(seen, self.size[1 - axis] // 2, axis=1 - axis)
        middle = line[len(line) // 4 : len(line) - len(line) // 4]  # clear of any padding
        slope = np.polyfit(np.arange(len(middle)), middle, 1)[0] * 255 / 256
        side = round(1 / max(slope, 1 / LONGEST_SIDE))
        return [each for each in (side, side + 1, side - 1) if 2 <= each <= LONGEST_SIDE]

    def __str__(self) -> str:
        return "{}, to {} × {}".format(self.fingerprint.name, *self.size)


def examined(function: Function, name: str | None = None, **steps: Any) -> Transform:
    """`function` as a pre-processing, or an error that says why it can't be one."""
    if not callable(function):
        raise ModelError(f"preprocessing must be a Preprocessing or a callable, not {function!r}.")
    pil_images = list(map(_noise, TEST_SIZES))
    outputs = [_output(function, pil_image) for pil_image in pil_images]
    shape, *other_shapes = dict.fromkeys(output.shape for output in outputs)
    if other_shapes or len(shape) != 3 or shape[0] not in (1, 3):
        raise ModelError(
            "The pre-processing must give every image one shape, 3 × H × W or 1 × H × W, but it gave "
            f"{' and '.join(map(str, (shape, *other_shapes)))}. It needs a resize or a crop, then ToTensor."
        )
    if not all(np.array_equal(_output(function, pil_images[1]), outputs[1]) for _ in range(REPEATS)):
        raise ModelError("The pre-processing is random, as in training. Pass the one that is deployed.")

    flat = np.stack(
        [_output(function, Image.new("RGB", TEST_SIZES[1], each)) for each in ("black", "white", "red")]
    )
    black, white, red = flat[:, :, shape[1] // 2, shape[2] // 2].astype(float)
    std = 1 / np.maximum(white - black, 1e-30)
    mean = -black * std

    def unnormalised(values: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(values * std[:, None, None] + mean[:, None, None])

    if not ((white > black).all() and np.abs(unnormalised(flat) - 0.5).max() < 0.5 + 1 / 255):
        raise ModelError(
            "The pre-processing changes brightness by more than a mean and a std for each channel, as when "
            "it standardises or inverts each image, or subtracts a mean image. Move that into the model."
        )
    pixels = unnormalised(np.stack(outputs)).ravel()
    name = name or f"the callable {getattr(function, '__name__', type(function).__name__)}"
    return Transform(
        shape[1:],
        channels=shape[0],
        bgr=bool(np.argmax(red * std + mean) == 2),
        function=function,
        fingerprint=Fingerprint(name, _projections(pixels)),
        mean=_as_typed(mean),
        std=_as_typed(std),
        **steps,
    )


def _output(function: Function, pil_image: Image.Image) -> NDArray[np.float32]:
    # A copy without its tags, since the callable may edit it, or turn it a second time.
    (pil_image := pil_image.convert("RGB")).info = {}
    try:
        output = function(pil_image)
        values = np.asarray(output["pixel_values"][0] if isinstance(output, Mapping) else output)
        return (values[0] if values.ndim == 4 else values).astype(np.float32)
    except Exception as error:  # a user's code has errors of its own
        raise ModelError(f"The pre-processing gave no tensor for a PIL image: {error}") from error


def _hashed_bytes(count: int) -> NDArray[np.uint8]:
    """Random bytes from a hash, since detector files depend on them and a generator may change."""
    return np.frombuffer(hashlib.shake_128(b"eigentilt transform").digest(count), np.uint8)


def _noise(size: tuple[int, int]) -> Image.Image:
    return Image.fromarray(_hashed_bytes(3 * prod(size)).reshape(*size[::-1], 3))


def _projections(pixels: NDArray[Any]) -> tuple[float, ...]:
    """Project onto random signs. Two results differ by about as much as their pixels do, in RMS."""
    bits = np.unpackbits(_hashed_bytes(len(pixels))).reshape(PROJECTIONS, -1)
    return tuple(float((2.0 * row - 1) @ (pixels - 0.5)) / len(pixels) ** 0.5 for row in bits)


def _as_typed(values: NDArray[Any]) -> tuple[float, ...]:
    """The values without float32's noise, so that 0.485 is found as 0.485."""
    return tuple(float(f"{value:.6g}") + 0.0 for value in values)
