"""A timm architecture with the user's own weights and class names."""

import os
from pathlib import Path
from typing import Any

import timm
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from eigentilt.errors import InputError, ModelError, listed
from eigentilt.vision import Classifier, Preprocessing

WITH = " with "  # between the architecture and the file, in a classifier's name
CONVERSION = (
    "import torch, safetensors.torch; saved = torch.load({!r}, 'cpu'); "
    "weights = saved.get('state_dict', saved); "
    "safetensors.torch.save_file({{k: v.contiguous() for k, v in weights.items()}}, 'weights.safetensors')"
)


def model_with_weights(architecture: str, path: Path, size: tuple[int, int] | None) -> Classifier:
    """Nothing is downloaded. The numbers of classes and channels are read off the weights."""
    config, weights = _config_of(architecture), _read_weights(path)
    size = size or config["input_size"][1:]
    shape: dict[str, Any] = {
        "num_classes": _length(weights, config["classifier"], 0),
        "in_chans": _length(weights, config["first_conv"], 1),
        "img_size": size if config["fixed_input_size"] else None,
    }
    refusal = f"{path}: these are not the weights of {architecture} at {size[0]} × {size[1]}"
    try:
        module = timm.create_model(architecture, **shape)
        missing, extra = module.load_state_dict(weights, strict=False)
    except (RuntimeError, AssertionError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split()).partition(": ")[2] or str(error)
        raise ModelError(f"{refusal} ({cause[:200]}).") from error
    if missing or extra:
        found = {"They lack": missing, "It has no place for": extra}
        causes = " ".join(f"{what} {listed(names, 3)}." for what, names in found.items() if names)
        raise ModelError(
            f"{refusal}. {causes} A network with layers of your own is named as package.module:function."
        )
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
        weights = load_file(path)
    except SafetensorError as error:
        raise ModelError(
            f"{path}: it is not a safetensors file, or it is cut short. Pickled checkpoints are not opened. "
            f"Convert one that you trust in Python: {CONVERSION.format(str(path))}"
        ) from error
    # Wrappers such as DataParallel, torch.compile and a Lightning module put one prefix on every name.
    prefix = os.path.commonprefix(list(weights)).rfind(".") + 1  # noqa: RUF071 (they are not paths)
    return {name[prefix:]: weight for name, weight in weights.items()}


def _length(weights: dict[str, Tensor], layers: str | tuple[str, ...] | None, axis: int) -> int | None:
    """Of the first named layer's weight. None keeps timm's default, and loading then says what differs."""
    weight = weights.get(f"{layers[0] if isinstance(layers, tuple | list) else layers}.weight")
    return None if weight is None or weight.ndim < 2 else weight.shape[axis]
