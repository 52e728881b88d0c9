"""A timm architecture with the user's own weights and class names."""

from pathlib import Path
from typing import Any

import timm
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from eigentilt.errors import InputError, ModelError
from eigentilt.vision import Classifier, Preprocessing

WITH = " with "  # between the architecture and the file, in a classifier's name


def architecture_in(name: str) -> str:
    return name.partition(WITH)[0]


def model_with_weights(architecture: str, path: Path, size: tuple[int, int] | None) -> Classifier:
    """Nothing is downloaded. The numbers of classes and channels are read off the weights."""
    config, weights = _config_of(architecture), _read_weights(path)
    size = size or config["input_size"][1:]
    shape: dict[str, Any] = {
        "num_classes": _length(weights, config["classifier"], 0),
        "in_chans": _length(weights, config["first_conv"], 1),
        "img_size": size if config["fixed_input_size"] else None,
    }
    try:
        module = timm.create_model(architecture, **shape)
        module.load_state_dict(weights)
    except (RuntimeError, AssertionError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split()).partition(": ")[2] or str(error)
        raise ModelError(
            f"{path}: these are not the weights of {architecture} at {size[0]} × {size[1]} ({cause[:200]})."
        ) from error
    return Classifier(
        module.eval().requires_grad_(False),
        mean=config["mean"],
        std=config["std"],
        preprocessing=Preprocessing(size, config["interpolation"], channels=shape["in_chans"] or 3),
        name=f"{architecture}{WITH}{path.name}",
    )


def read_class_names(path: Path) -> tuple[str, ...]:
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except OSError as error:
        raise InputError(f"{path}: can't be read ({error.strerror}).") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: class names must be UTF-8 text, with one on each line.") from error
    if not (names := tuple(filter(None, map(str.strip, lines)))):
        raise InputError(f"{path}: it holds no class names.")
    return names


def _config_of(architecture: str) -> dict[str, Any]:
    try:
        config = timm.get_pretrained_cfg(architecture)
    except RuntimeError:  # a known architecture with an unknown tag
        config = None
    if config is None:
        raise ModelError(f'timm has no architecture "{architecture}". timm.list_models() gives the names.')
    return vars(config)


def _read_weights(path: Path) -> dict[str, Tensor]:
    if not path.is_file():
        raise ModelError(f"{path}: there is no such file.")
    try:
        return timm.models.clean_state_dict(load_file(path))
    except SafetensorError as error:
        raise ModelError(
            f"{path}: it is not a safetensors file, or it is cut short. Pickled checkpoints are not opened: "
            "save the weights with safetensors.torch.save_model(module, path)."
        ) from error


def _length(weights: dict[str, Tensor], layers: str | tuple[str, ...] | None, axis: int) -> int | None:
    """Of the first named layer's weight. None keeps timm's default, and loading then says what differs."""
    weight = weights.get(f"{layers[0] if isinstance(layers, tuple | list) else layers}.weight")
    return None if weight is None or weight.ndim < 2 else weight.shape[axis]
