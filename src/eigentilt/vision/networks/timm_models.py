"""timm's pretrained classifiers, by name, and the pre-processing that timm publishes."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import timm
from huggingface_hub import try_to_load_from_cache
from timm.data import ImageNetInfo, infer_imagenet_subset, resolve_data_config

from eigentilt.errors import ModelError
from eigentilt.vision.networks.classifier import Classifier
from eigentilt.vision.preprocessing import Preprocessing
from eigentilt.vision.preprocessing.resizing import Size

HUB, FOLDER, WEIGHTS = "hf-hub:", "local-dir:", "model.safetensors"
SOURCES = (HUB, "hf_hub:", FOLDER)
EMBEDDING_WIDTHS = range(256, 2048)  # timm counts CLIP's projections as classes


def is_timm_model(name: str) -> bool:
    """Whether timm lists it. A name with a source of its own, as in hf-hub:owner/model, could be anyone's."""
    return name in timm.list_pretrained() or ("." not in name and timm.is_model_pretrained(name))


def timm_model(name: str, size: Size | None) -> Classifier:
    """Its weights are downloaded once, into Hugging Face's cache."""
    if not (is_timm_model(name) or name.startswith(SOURCES)):
        raise ModelError(
            f'timm has no pretrained model "{name}", and there is no such file or folder. '
            "timm.list_pretrained() gives the names."
        )
    # Where it finds no safetensors file, timm would unpickle another.
    if name.startswith(FOLDER) and not Path(name.removeprefix(FOLDER), WEIGHTS).is_file():
        raise ModelError(f'"{name}" has no {WEIGHTS}, and pickled checkpoints are not opened.')
    headless = ModelError(f'"{name}" has no classifier head. Choose weights that were trained on classes.')
    source: dict[str, object] = {"hf_hub_filename": WEIGHTS, "url": None}
    if listed := is_timm_model(name) and timm.get_pretrained_cfg(name):
        if listed.num_classes in (0, *EMBEDDING_WIDTHS) and not infer_imagenet_subset(listed.to_dict()):
            raise headless
        # The weights behind timm's own names never change, so the hub is not asked about them again.
        if listed.hf_hub_id and isinstance(file := try_to_load_from_cache(listed.hf_hub_id, WEIGHTS), str):
            source = {"file": file, "custom_load": False}
    try:
        module: Any = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=source)
    except Exception as error:  # the hub, its HTTP client and the weight reader each have their own errors
        raise ModelError(
            f'The weights of "{name}" could not be downloaded or read ({first_sentence(error)}). '
            f"Check the name and the connection to huggingface.co. The model must have a {WEIGHTS} there."
        ) from error
    if not module.num_classes:
        raise headless

    config = module.pretrained_cfg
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
        preprocessing=timm_preprocessing(config, size),
        class_names=class_names,
        name=name if ":" in name or not config.get("tag") else f"{config['architecture']}.{config['tag']}",
    ).as_published()


def timm_preprocessing(
    config: Mapping[str, Any], size: Size | None = None, channels: int | None = None
) -> Preprocessing:
    """The steps of timm's `create_transform`, for a pretrained configuration."""
    data = resolve_data_config(pretrained_cfg=dict(config))
    size, channels = size or data["input_size"][1:], channels or data["input_size"][0]
    height, width = (math.floor(side / data["crop_pct"]) for side in size)
    has_border = data["crop_mode"] == "border" and len(data["mean"]) == channels
    return Preprocessing(
        size,
        data["interpolation"],
        data["crop_mode"],
        channels=channels,  # type: ignore[arg-type]
        resize=height if height == width else (height, width),
        fill=mean_colour(data["mean"]) if has_border else (0,),
    )


def mean_colour(mean: tuple[float, ...]) -> tuple[int, ...]:
    """What timm fills a border with."""
    return tuple(round(255 * value) for value in mean)


def first_sentence(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".") or type(error).__name__
