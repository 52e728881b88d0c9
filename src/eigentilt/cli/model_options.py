"""The options that name a classifier."""

import math
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from cyclopts import Parameter

from eigentilt.cli.terminal import note
from eigentilt.errors import InputError

if TYPE_CHECKING:
    from eigentilt.io.models import ModelSpec
    from eigentilt.vision import Classifier, Detector


@dataclass(frozen=True, kw_only=True)
class _ClassifierOptions:
    model: str | None = None
    """A timm model; a Transformers model, as owner/model or a folder; an .onnx file; a timm architecture for
    your own weights; or package.module:function. By default the detector's, or resnet50.tv_in1k."""
    weights: Path | None = None
    """A .safetensors, .pt, .pth or .ckpt file for the timm architecture."""
    class_names: Path | None = None
    """A text file with one name on each line, in the order of the logits."""
    size: str | None = None
    """The input's size in pixels: 224, or height by width as in 224x160."""
    mean: str | None = None
    """Subtracted from pixels in [0, 1]: one number, or one for each channel with commas between."""
    std: str | None = None
    """What they are then divided by, in the same form."""
    outputs: Literal["logits", "softmax", "sigmoid"] | None = None
    """What the network gives. It is needed only where the network does not show which."""

    flag: ClassVar = "--model"

    def spec(self, scheduler: str | None = None) -> "ModelSpec":
        from eigentilt.io.labels import read_class_names
        from eigentilt.io.models import ModelSpec

        return ModelSpec(
            self.model,
            weights=self.weights and self.weights.absolute(),
            class_names=read_class_names(self.class_names) if self.class_names else None,
            mean=_numbers(self.mean),
            std=_numbers(self.std),
            outputs=self.outputs,
            steps=tuple((step, value) for step, value in self._steps().items() if value is not None),
            device=getattr(self, "device", None),
            flag=self.flag,
            accelerate=getattr(self, "acceleration", None),
            for_cluster=scheduler is not None,
        ).anchored()

    def _steps(self) -> dict[str, Any]:
        return {"size": _size(self.size)}

    def beside(self, model: "Classifier") -> "Classifier | None":
        """Load a second network, which has no default."""
        if self.model is None and self != type(self)():
            raise InputError(f"Name the network that these settings are for, with {self.flag}.")
        return self.spec().beside(model) if self.model else None


@Parameter(name="*", group="The model (settings left out are the detector's, or else the model's own)")
@dataclass(frozen=True, kw_only=True)
class ModelOptions(_ClassifierOptions):
    resize: str | None = None
    """The size before the crop: 256 for the shorter side, or 256x256 to squash the image."""
    crop: Literal["center", "squash", "border", "none"] | None = None
    """Resize the shorter side, both sides or the longer one, and keep the middle; or squeeze the whole
    image in."""
    kernel: str | None = None
    """How files are resized: nearest, box, bilinear, hamming, bicubic or lanczos."""
    library: Literal["pillow", "pillow-box", "torchvision", "torchvision-uint8", "opencv"] | None = None
    """What resizes them. torchvision works on float tensors."""
    antialias: Annotated[bool | None, Parameter(negative="--no-antialias")] = None
    """torchvision's setting of that name."""
    bgr: bool | None = None
    """The network takes blue first, as OpenCV reads files."""
    exif_rotation: Annotated[bool | None, Parameter(negative="--no-exif-rotation")] = None
    """Whether your loader turns a file as its EXIF tag says. Unless stated, a file must pass both ways."""
    transparency: Literal["white", "black", "drop"] | None = None
    """What it does with transparency. Unless stated, a file must pass over white and with it dropped."""
    deep_pixels: Literal["scale", "clip"] | None = None
    """How it brings 16-bit grey to 8 bits. Unless stated, a file must pass both ways."""
    channels: Literal[1, 3] | None = None
    """1 for grey, 3 for RGB."""
    device: str | None = None
    """cpu, cuda, or one of several such as cuda:1. By default the GPU, if there is one."""
    acceleration: Annotated[bool | None, Parameter(negative="--no-acceleration")] = None
    """Whether to run faster copies of the networks, some in reduced precision. It is on by default."""

    def _steps(self) -> dict[str, Any]:
        from eigentilt.vision import Preprocessing

        steps = {step.name: getattr(self, step.name, None) for step in fields(Preprocessing)}
        resize = _size(self.resize)
        return (
            steps
            | super()._steps()
            | {"resize": resize[0] if resize and str(self.resize).isdecimal() else resize}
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


def loaded_detector(
    path: Path | None, model: "ModelSpec | Classifier", witness: WitnessOptions
) -> "Detector":
    from eigentilt.io.detectors import load_detector

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This detector")  # its advice is for Python
        detector = load_detector(path, model, witness.spec())
    if advice := detector.outdated:
        note(advice)
    return detector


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
