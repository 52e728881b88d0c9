"""A classifier as the command line names it: plain values, which any process can load."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from huggingface_hub import constants as hub_settings
from torch import nn

from eigentilt.errors import ModelError
from eigentilt.io.model_code import imported_model, names_code
from eigentilt.io.model_weights import WITH, model_with_weights
from eigentilt.vision import Classifier, Preprocessing, load_classifier
from eigentilt.vision.networks.devices import chosen_device
from eigentilt.vision.networks.identity import Identity
from eigentilt.vision.networks.pretrained import is_timm_model

DEFAULT_MODEL = "resnet50.tv_in1k"
WEIGHT_FILES = (".safetensors", ".pt", ".pth", ".ckpt", ".bin", ".onnx", ".h5", ".keras")


@dataclass(frozen=True)
class ModelSpec:
    """None leaves a setting to the model itself."""

    name: str | None = None
    """A timm model, a timm architecture to go with `weights`, or package.module:function."""
    weights: Path | None = None
    class_names: tuple[str, ...] | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    size: tuple[int, int] | None = None
    kernel: str | None = None
    crop: str | None = None
    exif_rotation: bool | None = None
    channels: int | None = None
    device: str | None = None
    otherwise: Preprocessing | None = None
    """For a network that has no pre-processing of its own."""
    flag: str = "--model"
    """The option that names it, for messages."""

    def completed(self, recorded: Identity) -> "ModelSpec":
        """With a detector file's record wherever nothing was stated. Code is never taken from it."""
        architecture, _, file = recorded.name.partition(WITH)
        name = self.name or (architecture if self.weights else recorded.name)
        if not self.name and not self.weights and not is_timm_model(name):
            advice = f"{self._weights_flag} {file}" if file else f"{self.flag} as for calibrate"
            raise ModelError(
                f"The detector's {self.flag[2:]} \"{name}\" is not one of timm's, and a detector file names "
                f"no code or weights to load. Give {advice}. "
                "In Python, pass it: load_detector(path, model, witness)."
            )
        if not self.name and names_code(name):
            raise ModelError(f"Name the architecture that {self.weights} belongs to, with {self.flag}.")
        known = ModelSpec(name, mean=recorded.mean, std=recorded.std, **_steps(recorded.preprocessing))
        return replace(known, **_stated(vars(self)))

    @property
    def _weights_flag(self) -> str:
        return f"{self.flag}-weights".replace("model-", "")

    def on(self, device: str) -> "ModelSpec":
        return replace(self, device=device)

    def beside(self, model: Classifier) -> Classifier:
        """Loaded as a second network, on the model's device."""
        return replace(self, device=str(model.device or "cpu"), otherwise=model.preprocessing).load()

    def load(self) -> Classifier:
        _switch_off_telemetry()
        base = self._as_it_comes()
        # A function has no weights to move, and most runtimes take their input from the processor's memory.
        device = chosen_device(self.device) if base.device or self.device else None
        model = Classifier(
            base.module.to(device) if isinstance(base.module, nn.Module) else base.module,
            mean=self.mean or base.mean,
            std=self.std or base.std,
            preprocessing=(preprocessing := self._preprocessing(base)),
            class_names=self.class_names or base.class_names,
            name=base.name,
            device=device,
        )
        _require_fit(model, preprocessing)
        return model

    def _as_it_comes(self) -> Classifier:
        name = self.name or DEFAULT_MODEL
        if Path(name).suffix in WEIGHT_FILES and not names_code(name):
            raise ModelError(
                f"{name}: {self.flag} takes a timm name such as resnet18, with the file as "
                f"{self._weights_flag}, or package.module:function for any other network."
            )
        if names_code(name):
            if self.weights:
                raise ModelError(
                    f"{self.weights}: weights go with a timm architecture. {name} loads its own."
                )
            return imported_model(name)
        return model_with_weights(name, self.weights, self.size) if self.weights else load_classifier(name)

    def _preprocessing(self, base: Classifier) -> Preprocessing:
        stated = _stated({step.name: getattr(self, step.name) for step in fields(Preprocessing)})
        if "size" not in (steps := _steps(base.preprocessing or self.otherwise) | stated):
            raise ModelError(f"State the size of the images that {self.name} takes, such as --size 224.")
        return Preprocessing(**steps)


def _stated(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _steps(preprocessing: Preprocessing | None) -> dict[str, Any]:
    return asdict(preprocessing) if preprocessing else {}


def _switch_off_telemetry() -> None:
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1")
    hub_settings.HF_HUB_DISABLE_TELEMETRY = True  # it read the variable when timm was imported


def _require_fit(model: Classifier, preprocessing: Preprocessing) -> None:
    """One pass now, so that a wrong setting stops the command before it has written anything."""
    if {len(model.mean), len(model.std)} - {1, preprocessing.channels}:
        raise ModelError(
            f"The images have {preprocessing.channels} channel(s), but the mean is {model.mean} and the std "
            f"{model.std}. State one number for each, or one for each channel."
        )
    classes = len(model.response(preprocessing.shape))
    if model.class_names is not None and len(model.class_names) != classes:
        raise ModelError(
            f'"{model.name}" has {classes:,} classes, but {len(model.class_names):,} class names were given.'
        )
