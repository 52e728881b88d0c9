"""A classifier from a name or a path, in whatever form people have it."""

import re
from collections.abc import Sequence
from pathlib import Path

from timm.data import infer_imagenet_subset
from torch import nn

from eigentilt.errors import ModelError
from eigentilt.vision.host import NO_HUB_TELEMETRY
from eigentilt.vision.networks import checkpoints
from eigentilt.vision.networks.classifier import Classifier, ImageTransform
from eigentilt.vision.networks.identity import Origin
from eigentilt.vision.networks.onnx_models import onnx_model
from eigentilt.vision.networks.outputs import Outputs
from eigentilt.vision.networks.timm_models import FOLDER, HUB, SOURCES, is_timm_model, timm_model
from eigentilt.vision.networks.transformers_models import (
    downloaded_folder,
    is_timm_folder,
    transformers_model,
)
from eigentilt.vision.preprocessing import Preprocessing
from eigentilt.vision.preprocessing.resizing import Size
from eigentilt.vision.preprocessing.transform import Transform

# The first is the strongest that was tried. The second serves where the first is the witness.
STAND_INS = ("efficientnet_b0.ra_in1k", "resnet18.a1_in1k")
REPOSITORY = re.compile(r"\w[\w.-]*/[\w.-]+")


def load_classifier(
    name: str | Path,
    *,
    preprocessing: ImageTransform | None = None,
    weights: str | Path | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    class_names: Sequence[str] | None = None,
    outputs: Outputs | None = None,
    accelerate: bool = True,
) -> Classifier:
    """A classifier with the pre-processing and the class names that it is published with.

    Parameters
    ----------
    name
        A timm model; a Transformers or timm model on the hub, as owner/model, or in a folder; an `.onnx`
        file; or a timm architecture to go with `weights`.
    weights
        A safetensors file, or a PyTorch checkpoint, which is read with `weights_only=True`.
    preprocessing, mean, std, class_names, outputs, accelerate
        As for `Classifier`. They take the place of the model's own.

    Returns
    -------
    Classifier
        Its weights are downloaded the first time, where the name is one on huggingface.co.

    Examples
    --------
    >>> print(load_classifier("resnet50.tv_in1k").preprocessing)  # doctest: +SKIP
    shorter side to 256 (pillow, bilinear), then the central 224 × 224
    """
    if preprocessing is not None and not isinstance(preprocessing, Preprocessing):
        preprocessing = Preprocessing.of(preprocessing)
    size = preprocessing.size if preprocessing else None
    model = located_model(str(name), Path(weights) if weights else None, size)
    if mean is None and std is None and not isinstance(preprocessing, Transform):
        require_published_normalisation(model, "mean= and std=")
    return model.restated(
        preprocessing=preprocessing,
        mean=mean,
        std=std,
        class_names=class_names,
        outputs=outputs,
        accelerate=accelerate,
    )


def require_published_normalisation(model: Classifier, settings: str) -> None:
    """A guess would give wrong labels, and no sign of it."""
    if model.origin and not model.published:
        raise ModelError(
            f'"{model.name}" does not say how its pixels are normalised. State {settings}: 0 and 1 if it '
            "takes pixels in [0, 1], or 0.485,0.456,0.406 and 0.229,0.224,0.225 for most ImageNet models."
        )


@NO_HUB_TELEMETRY
def located_model(name: str, weights: Path | None, size: Size | None) -> Classifier:
    """`size` takes the place of the model's own input size."""
    path = Path(name).absolute()
    if weights:
        model, origin = (
            checkpoints.checkpoint_model(name, weights, size),
            Origin(name, str(weights.absolute())),
        )
    elif name.startswith(FOLDER):
        model, origin = timm_model(name, size), Origin(None, str(Path(name.removeprefix(FOLDER)).absolute()))
    elif is_timm_model(name) or name.startswith(SOURCES):
        model = timm_model(name, size)
        origin = Origin(model.name, None)
    elif path.is_dir():
        model, origin = _in_folder(path, path.resolve().name, size), Origin(None, str(path))
    elif path.suffix.lower() == ".onnx":
        model, origin = onnx_model(path, size), Origin(None, str(path))
    elif path.suffix.lower() in checkpoints.SUFFIXES:
        model, origin = checkpoints.checkpoint_model(None, path, size), Origin(None, str(path))
    elif path.is_file():
        raise ModelError(
            f"{name}: this is no ONNX file and no PyTorch checkpoint. Export the model to ONNX, or name it "
            "as package.module:function."
        )
    elif REPOSITORY.fullmatch(name):
        model, origin = _in_folder(downloaded_folder(name), name, size), Origin(name, None)
    else:
        return timm_model(name, size)  # it says that there is none
    model.origin = origin
    return model


def _in_folder(folder: Path, name: str, size: Size | None) -> Classifier:
    if is_timm_folder(folder):
        return timm_model(f"{FOLDER}{folder}", size).restated(name=name)
    return transformers_model(folder, name)


def repository_of(name: str) -> str:
    return name.replace("hf_hub:", HUB).removeprefix(HUB)


def stand_in_for(witness: Classifier, model: Classifier) -> Classifier:
    """What an attacker would try in place of a private witness: a public network, or else the model."""
    if not (is_timm_model(witness.name) and infer_imagenet_subset(witness.module) == "imagenet-1k"):
        return model
    public = next(name for name in STAND_INS if name != witness.name)
    stand_in = load_classifier(public, accelerate=model.accelerate)
    assert isinstance(stand_in.module, nn.Module)
    stand_in.module.to(model.device)
    return stand_in
