"""timm's pretrained classifiers, by name."""

from pathlib import Path
from typing import Any

import timm
from huggingface_hub import try_to_load_from_cache
from timm.data import ImageNetInfo, infer_imagenet_subset
from torch import nn

from eigentilt.errors import ModelError
from eigentilt.vision.networks.classifier import Classifier
from eigentilt.vision.preprocessing import Preprocessing

FOLDER, WEIGHTS = "local-dir:", "model.safetensors"
SOURCES = ("hf-hub:", "hf_hub:", FOLDER)
STAND_INS = ("efficientnet_b0.ra_in1k", "resnet18.a1_in1k")


def is_timm_model(name: str) -> bool:
    """Whether timm lists it. A name with a source of its own, as in hf-hub:owner/model, could be anyone's."""
    return name in timm.list_pretrained() or ("." not in name and timm.is_model_pretrained(name))


def stand_in_for(witness: Classifier, model: Classifier) -> Classifier:
    """What an attacker would try in place of a private witness: a public network, or else the model."""
    if not (is_timm_model(witness.name) and infer_imagenet_subset(witness.module) == "imagenet-1k"):
        return model
    stand_in = load_classifier(next(name for name in STAND_INS if name != witness.name))
    assert isinstance(stand_in.module, nn.Module)
    stand_in.module.to(model.device)
    return stand_in


def load_classifier(name: str, *, preprocessing: Preprocessing | None = None) -> Classifier:
    """A timm model. Its weights are downloaded once, into Hugging Face's cache."""
    if not (is_timm_model(name) or name.startswith(SOURCES)):
        raise ModelError(f'timm has no pretrained model "{name}". timm.list_pretrained() gives the names.')
    # Where it finds no safetensors file, timm would unpickle another.
    if name.startswith(FOLDER) and not Path(name.removeprefix(FOLDER), WEIGHTS).is_file():
        raise ModelError(f'"{name}" has no {WEIGHTS}, and pickled checkpoints are not opened.')
    source = _cached(name) or {"hf_hub_filename": WEIGHTS, "url": None}
    try:
        module: Any = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=source)
    except Exception as error:  # the hub, its HTTP client and the weight reader each have their own errors
        cause = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
        raise ModelError(
            f'The weights of "{name}" could not be downloaded or read ({cause}). '
            f"Check the name and the connection to huggingface.co. The model must have a {WEIGHTS} there."
        ) from error
    if not module.num_classes:
        raise ModelError(f'"{name}" has no classifier head. Choose weights that were trained on classes.')

    config = module.pretrained_cfg
    channels, height, width = config["input_size"]
    class_names = config.get("label_names")
    if class_names is None and (subset := infer_imagenet_subset(module)):
        classes = ImageNetInfo(subset)
        class_names = [
            classes.index_to_description(label).split(",")[0] for label in range(module.num_classes)
        ]
    return Classifier(
        module.eval().requires_grad_(False),
        mean=config["mean"],
        std=config["std"],
        preprocessing=preprocessing
        or Preprocessing((height, width), config["interpolation"], channels=channels),
        class_names=class_names,
        name=name if ":" in name or not config.get("tag") else f"{config['architecture']}.{config['tag']}",
    )


def _cached(name: str) -> dict[str, object] | None:
    """The weights behind timm's own names never change, so the hub is not asked about them again."""
    config = timm.get_pretrained_cfg(name) if is_timm_model(name) else None
    file = config and config.hf_hub_id and try_to_load_from_cache(config.hf_hub_id, WEIGHTS)
    return {"file": file, "custom_load": False} if isinstance(file, str) else None
