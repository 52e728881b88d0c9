"""The options that name a classifier."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from cyclopts import Parameter

from eigentilt.errors import InputError

if TYPE_CHECKING:
    from eigentilt.io.detectors import DetectorSpec
    from eigentilt.io.models import ModelSpec


@dataclass(frozen=True, kw_only=True)
class _ClassifierOptions:
    model: str | None = None
    """A timm model, a timm architecture for your own weights, or package.module:function. By default the
    detector's, or resnet50.tv_in1k."""
    weights: Path | None = None
    """A safetensors file for the timm architecture."""
    class_names: Path | None = None
    """A text file with one name on each line, in the order of the logits."""
    size: str | None = None
    """The input's size in pixels: 224, or height by width as in 224x160."""
    mean: str | None = None
    """Subtracted from pixels in [0, 1]: one number, or one for each channel with commas between."""
    std: str | None = None
    """What they are then divided by, in the same form."""

    flag: ClassVar = "--model"

    def spec(self) -> "ModelSpec":
        from eigentilt.io.model_weights import read_class_names
        from eigentilt.io.models import ModelSpec

        return ModelSpec(
            self.model,
            weights=self.weights and self.weights.absolute(),
            class_names=read_class_names(self.class_names) if self.class_names else None,
            size=_size(self.size),
            mean=_numbers(self.mean),
            std=_numbers(self.std),
            flag=self.flag,
        )

    def stated(self) -> "ModelSpec | None":
        """For a network that has no default."""
        if self.model is None and self != type(self)():
            raise InputError(f"Name the network that these settings are for, with {self.flag}.")
        return self.spec() if self.model else None


@Parameter(name="*", group="The model (settings left out are the detector's, or else the model's own)")
@dataclass(frozen=True, kw_only=True)
class ModelOptions(_ClassifierOptions):
    kernel: str | None = None
    """How files are resized: nearest, box, bilinear, hamming, bicubic or lanczos."""
    crop: Literal["center", "none"] | None = None
    """Resize the shorter side and keep the middle, or squeeze the whole picture in."""
    exif_rotation: Annotated[bool | None, Parameter(negative="--no-exif-rotation")] = None
    """Whether a file is turned as its EXIF tag says. By default it is."""
    channels: Literal[1, 3] | None = None
    """1 for grey, 3 for RGB."""
    device: str | None = None
    """cpu, cuda, or one of several such as cuda:1. By default the GPU, if there is one."""

    def spec(self) -> "ModelSpec":
        return replace(
            super().spec(),
            kernel=self.kernel,
            crop=self.crop,
            exif_rotation=self.exif_rotation,
            channels=self.channels,
            device=self.device,
        )


def _flag(role: str) -> Callable[[str], str]:
    return lambda field: role if field == "model" else f"{role}-{field.replace('_', '-')}"


@Parameter(name="*", group="The witness", name_transform=_flag("witness"))
@dataclass(frozen=True, kw_only=True)
class WitnessOptions(_ClassifierOptions):
    """It is shown the model's pixels on the model's device, so it has no options for files."""

    model: str | None = None
    """A second classifier with the same classes, named as the model is. By default the detector's."""

    flag: ClassVar = "--witness"


@Parameter(name="*", group="The attacker's stand-in for a private witness", name_transform=_flag("stand-in"))
@dataclass(frozen=True, kw_only=True)
class StandInOptions(_ClassifierOptions):
    model: str | None = None
    """A classifier with the same classes, named as the model is."""

    flag: ClassVar = "--stand-in"


USUAL_MODEL, USUAL_WITNESS, USUAL_STAND_IN = ModelOptions(), WitnessOptions(), StandInOptions()


def detector_spec(path: Path | None, model: ModelOptions, witness: WitnessOptions) -> "DetectorSpec":
    from eigentilt.io.detectors import DetectorSpec

    return DetectorSpec.read(path, model.spec(), witness.spec())


def _size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (sides := re.fullmatch(r"([0-9]{1,4})(?:[x×,]([0-9]{1,4}))?", text.lower())):
        raise InputError(f'"{text}" is not a size such as 224, or 224x160 for a height and a width.')
    return int(sides[1]), int(sides[2] or sides[1])


def _numbers(text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    refusal = InputError(f'"{text}" is not a number, or one for each channel such as 0.485,0.456,0.406.')
    try:
        numbers = tuple(map(float, text.strip("[]()").split(",")))
    except ValueError as error:
        raise refusal from error
    if not all(map(math.isfinite, numbers)):
        raise refusal
    return numbers
