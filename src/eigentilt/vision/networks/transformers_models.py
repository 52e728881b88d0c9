"""A Transformers classifier, from the hub or a folder, with its image processor and its class names."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download, try_to_load_from_cache
from PIL import Image

from eigentilt.errors import ModelError, listed, needs_extra
from eigentilt.vision.networks.classifier import Classifier
from eigentilt.vision.networks.timm_models import first_sentence
from eigentilt.vision.preprocessing.transform import Transform, examined

CONFIG, PROCESSOR = "config.json", "preprocessor_config.json"
WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")  # Transformers reads the second with weights_only
# Nothing in a folder may bring in code, and a configuration can also name an attention kernel to download.
NO_CODE: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
ATTENTION = "eager"


def cached_folder(repository: str) -> Path | None:
    """Where its configuration and its weights are, if they have been downloaded."""
    with suppress(ValueError):  # not a repository's name
        if isinstance(config := try_to_load_from_cache(repository, CONFIG), str):
            return Path(config).parent if _has_weights(Path(config).parent) else None
    return None


def downloaded_folder(repository: str) -> Path:
    """The hub is asked only the first time, so that a model does not change under its detector."""
    # Other programs may have fetched the weights without the processor, or only some of their shards.
    is_whole = (folder := cached_folder(repository)) and not any(folder.glob("*.index.json"))
    if folder and is_whole and ((folder / PROCESSOR).is_file() or is_timm_folder(folder)):
        return folder
    try:
        for weights in WEIGHTS:
            if _has_weights(
                folder := Path(snapshot_download(repository, allow_patterns=["*.json", weights]))
            ):
                return folder
    except Exception as error:  # the hub and its HTTP client each have their own errors
        raise ModelError(
            f'There is no folder "{repository}", and it could not be downloaded ({first_sentence(error)}). '
            "Check the name and the connection to huggingface.co."
        ) from error
    raise ModelError(f'"{repository}" has no PyTorch weights on huggingface.co.')


def config_in(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / CONFIG).read_text("utf-8-sig")))
    except (OSError, ValueError, TypeError) as error:
        raise ModelError(
            f"{folder}: a model's folder needs a readable {CONFIG}, as save_pretrained writes."
        ) from error


def is_timm_folder(folder: Path) -> bool:
    config = config_in(folder)
    return "pretrained_cfg" in config and "model_type" not in config


def transformers_model(folder: Path, name: str) -> Classifier:
    with needs_extra("transformers"):
        from transformers import AutoModelForImageClassification
        from transformers.utils import logging

    had_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()  # it would draw one even into a pipe
    try:
        module, report = AutoModelForImageClassification.from_pretrained(
            folder, dtype=torch.float32, attn_implementation=ATTENTION, output_loading_info=True, **NO_CODE
        )
    except Exception as error:  # each architecture and weight reader has errors of its own
        raise ModelError(
            f'"{name}" could not be loaded as an image classifier ({first_sentence(error)}).'
        ) from error
    finally:
        if had_bars:
            logging.enable_progress_bar()
    if missing := sorted(report["missing_keys"]):
        raise ModelError(
            f'"{name}" has no classifier head, or lacks other weights: {listed(missing, 3)} would be random. '
            "Choose weights that were trained on classes."
        )
    # A Trainer's checkpoint may have no processor. The user then states the steps.
    has_processor = (folder / PROCESSOR).is_file() or module.config.model_type == "timm_wrapper"
    return Classifier(
        module.eval().requires_grad_(False),
        preprocessing=processor_in(folder) if has_processor else None,
        class_names=class_names_in(module.config.to_dict()),
        name=name,
    ).as_published()


def processor_in(folder: Path) -> Transform:
    with needs_extra("transformers"):
        from transformers import AutoImageProcessor

    try:
        processor = AutoImageProcessor.from_pretrained(folder, **NO_CODE)
    except Exception as error:  # each processor has errors of its own
        raise ModelError(f"{folder / PROCESSOR}: can't be used ({first_sentence(error)}).") from error
    return examined(
        partial(processor, return_tensors="pt"),
        f"Transformers' {type(processor).__name__}",
        kernel=Image.Resampling(getattr(processor, "resample", Image.Resampling.BICUBIC)).name.lower(),
    )


def class_names_in(config: dict[str, Any]) -> list[str] | None:
    by_label = {int(label): str(name) for label, name in (config.get("id2label") or {}).items()}
    names = [name for _, name in sorted(by_label.items())]
    if all(name == f"LABEL_{label}" for label, name in enumerate(names)):  # Transformers' placeholders
        return None
    return [f"not {names[0]}", *names] if len(names) == 1 else names


def _has_weights(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in WEIGHTS)
