"""A timm architecture with the user's own weights."""

import argparse
import os
import pickle
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PosixPath, PurePosixPath
from typing import Any

import numpy as np
import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from eigentilt.errors import ModelError, listed
from eigentilt.vision.networks.classifier import Classifier
from eigentilt.vision.networks.timm_models import first_sentence, timm_preprocessing
from eigentilt.vision.preprocessing.resizing import Size

Weights = dict[str, Tensor]
WITH = " with "  # between the architecture and the file, in a classifier's name
SUFFIXES = (".safetensors", ".pt", ".pth", ".ckpt", ".bin", ".tar")
# Where training scripts keep the weights. As in timm, averaged ones come first.
KEYS = ("state_dict_ema", "model_ema", "state_dict", "model", "model_state_dict", "model_state", "net")
# Plain data that is often saved beside them: the script's arguments, and its best score.
HARMLESS: list[Any] = [
    argparse.Namespace,
    *(PosixPath, PurePosixPath, np.ndarray, np.float64(0).__reduce__()[0], np.zeros(0).__reduce__()[0]),
    *(np.dtype, np.dtypes.Float64DType, np.dtypes.Float32DType, np.dtypes.Int64DType),
]
# In a Lightning module, and in PyTorch's AveragedModel.
NOT_THE_NETWORK = re.compile(r"\w*(loss|criterion|metric)\w*\.|(class|pos)_weights?$|n_averaged$")
HEAD = re.compile(r"(heads?|fc|classifier|last_linear)\b.*weight")
MISFITS = (RuntimeError, AssertionError, TypeError, ValueError, KeyError, IndexError, AttributeError)


def checkpoint_model(architecture: str | None, path: Path, size: Size | None) -> Classifier:
    """Nothing is downloaded. The numbers of classes and channels are read off the weights."""
    saved = _read(path)
    if not isinstance(architecture := architecture or saved.get("arch"), str):
        raise ModelError(
            f"{path}: it does not say which architecture it is for. Give --model a timm name such as "
            "resnet18, with the file as --weights, or package.module:function for any other network."
        )
    config, weights = _config_of(architecture), _weights_in(saved, path)
    size = size or config["input_size"][1:]
    shape: dict[str, Any] = {
        "num_classes": _length(weights, config["classifier"], 0) or _count_classes(weights),
        "in_chans": _length(weights, config["first_conv"], 1),
        "img_size": size if config["fixed_input_size"] else None,
    }
    refusal = f"{path}: these are not the weights of {architecture} at {size[0]} × {size[1]}"
    try:
        module = timm.create_model(architecture, **shape)
        missing, extra = module.load_state_dict(weights, strict=False)
    except MISFITS as error:
        cause = " ".join(str(error).split()).partition(": ")[2] or str(error)
        if (converted := _converted(architecture, weights, shape, size)) is None:
            raise ModelError(f"{refusal} ({cause[:200]}).") from error
        module, missing, extra = converted, [], []
    if missing and (converted := _converted(architecture, weights, shape, size)) is not None:
        module, missing, extra = converted, [], []
    if missing and not extra and all(map(HEAD.match, missing[:1])):
        raise ModelError(f"{path}: it has no classifier head. Choose weights that were trained on classes.")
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
        preprocessing=timm_preprocessing(config, size, shape["in_chans"]),
        name=f"{architecture}{WITH}{path.name}",
    ).as_published()


def _converted(architecture: str, weights: Weights, shape: dict[str, Any], size: Size) -> nn.Module | None:
    """The network, loaded through timm's renaming of the original authors' or torchvision's keys."""

    def loaded() -> nn.Module:
        # Told the weights' own shape, timm neither replaces the head nor adapts the first layer.
        overlay = {"state_dict": dict(weights), "num_classes": shape["num_classes"], "label_offset": 0}
        overlay["input_size"] = (shape["in_chans"] or 3, *size)
        return timm.create_model(architecture, pretrained=True, pretrained_cfg_overlay=overlay, **shape)

    with suppress(*MISFITS):
        # For some architectures timm leaves missing weights random, and then two copies differ.
        first, second = loaded(), loaded()
        own = first.state_dict()
        is_whole = all(map(torch.equal, own.values(), second.state_dict().values()))
        # It also stretches position embeddings, which would hide that the weights are for another size.
        positions = (name for name in own.keys() & weights.keys() if "pos_embed" in name)
        if is_whole and all(own[name].shape == weights[name].shape for name in positions):
            return first
    return None


def _config_of(architecture: str) -> dict[str, Any]:
    try:
        config = timm.get_pretrained_cfg(architecture)
    except RuntimeError:  # a known architecture with an unknown tag
        config = None
    if config is None:
        raise ModelError(f'timm has no architecture "{architecture}". timm.list_models() gives the names.')
    return vars(config)


def _read(path: Path) -> Mapping[str, Any]:
    if not path.is_file():
        raise ModelError(f"{path}: there is no such file.")
    advice = "Save the weights alone, with torch.save(model.state_dict(), path)."
    try:
        with path.open("rb") as file:
            is_safetensors = file.read(9).endswith(b"{")  # its JSON header follows a length
        with torch.serialization.safe_globals(HARMLESS):
            saved = load_file(path) if is_safetensors else torch.load(path, "cpu", weights_only=True)
    except Exception as error:  # a damaged file can fail in any way
        if isinstance(error, pickle.UnpicklingError) and (code := re.search(r"GLOBAL (\S+)", str(error))):
            raise ModelError(
                f"{path}: it holds more than weights, and opening it would run code ({code[1]}). {advice}"
            ) from error
        cause = "it is TorchScript" if "TorchScript" in str(error) else "it is not one, or it is cut short"
        if isinstance(error, PermissionError):
            cause = first_sentence(error)
        raise ModelError(f"{path}: can't be read as a checkpoint: {cause}. {advice}") from error
    return saved if isinstance(saved, Mapping) else {}


def _weights_in(saved: Mapping[str, Any], path: Path) -> Weights:
    found = next((saved[key] for key in KEYS if isinstance(saved.get(key), Mapping)), saved)
    weights = {
        str(name): weight
        for name, weight in found.items()
        if isinstance(weight, Tensor) and not NOT_THE_NETWORK.match(str(name))
    }
    if not weights:
        raise ModelError(f"{path}: it holds no weights, at its top or under {listed(KEYS, len(KEYS))}.")
    # Wrappers such as DataParallel, torch.compile and a Lightning module put one prefix on every name.
    prefix = os.path.commonprefix([name for name in weights if "." in name])  # noqa: RUF071 (they are not paths)
    return {name.removeprefix(prefix[: prefix.rfind(".") + 1]): weight for name, weight in weights.items()}


def _length(weights: Weights, layers: str | tuple[str, ...] | None, axis: int) -> int | None:
    """One side of the first named layer's weight. None keeps timm's default."""
    weight = weights.get(f"{layers[0] if isinstance(layers, tuple | list) else layers}.weight")
    return None if weight is None or weight.ndim < 2 else weight.shape[axis]


def _count_classes(weights: Weights) -> int | None:
    """The number of classes, where the head has another name than timm's."""
    heads = [weight for name, weight in weights.items() if HEAD.fullmatch(name) and weight.ndim >= 2]
    return len(heads[-1]) if heads else None
