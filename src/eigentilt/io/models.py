"""A classifier as the command line names it: plain values, which any process can load."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from eigentilt.errors import ModelError
from eigentilt.io.model_code import imported_model, names_code
from eigentilt.vision import Classifier, Preprocessing
from eigentilt.vision.networks.checkpoints import WITH
from eigentilt.vision.networks.devices import chosen_device
from eigentilt.vision.networks.identity import Identity, Origin
from eigentilt.vision.networks.loading import located_model, repository_of, require_published_normalisation
from eigentilt.vision.networks.outputs import Outputs
from eigentilt.vision.networks.timm_models import is_timm_model, mean_colour
from eigentilt.vision.networks.transformers_models import cached_folder
from eigentilt.vision.preprocessing.steps import READING
from eigentilt.vision.preprocessing.transform import Transform

DEFAULT_MODEL = "resnet50.tv_in1k"


@dataclass(frozen=True)
class ModelSpec:
    """None leaves a setting to the model itself."""

    name: str | None = None
    """Whatever `load_classifier` takes, or package.module:function."""
    weights: Path | None = None
    class_names: tuple[str, ...] | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    outputs: Outputs | None = None
    steps: tuple[tuple[str, Any], ...] = ()
    """The arguments of `Preprocessing` that the user has stated."""
    recorded: Preprocessing | None = None
    """A detector file's pre-processing, which takes the place of the model's own."""
    device: str | None = None
    otherwise: Preprocessing | None = None
    """For a network that has no pre-processing of its own."""
    flag: str = "--model"
    """The option that names it, for messages."""
    accelerate: bool | None = None
    for_cluster: bool = False
    """Whether `device` is that of a cluster's workers. The copy here is then on the CPU, to check theirs."""

    def completed(self, recorded: Identity) -> "ModelSpec":
        """With a detector file's record wherever nothing was stated. Code is never taken from it."""
        name, weights = self._located(recorded)
        known = ModelSpec(name, weights, recorded.class_names, recorded.mean, recorded.std, recorded.outputs)
        spec = replace(known, **_stated(vars(self)))
        if recorded.transform and recorded.preprocessing:  # the callable comes with the model
            reading = _stated({step: getattr(recorded.preprocessing, step) for step in READING})
            return replace(spec, steps=tuple((reading | dict(self.steps)).items()))
        return replace(spec, recorded=recorded.preprocessing)

    def _located(self, recorded: Identity) -> tuple[str, Path | None]:
        """The name to load, and the weights that go with it."""
        architecture, _, file = recorded.name.partition(WITH)
        origin = recorded.origin or Origin(recorded.name, None)
        if self.weights:
            if not self.name and names_code(architecture):
                raise ModelError(f"Name the architecture that {self.weights} belongs to, with {self.flag}.")
            return self.name or architecture, self.weights
        if self.name and self.name != origin.name:
            return self.name, None
        missing, weights_flag = f'The detector\'s {self.flag[2:]} "{recorded.name}"', self._option("weights")
        if origin.path:
            if not os.path.exists(origin.path):  # noqa: PTH110 (it never raises)
                flag = weights_flag if origin.name else self.flag
                raise ModelError(f"{missing} is no longer at {origin.path}. Say where it is, with {flag}.")
            # An absolute path is never taken for code.
            place = Path(origin.path).absolute()
            return (origin.name, place) if origin.name else (str(place), None)
        # A stranger's detector file must not start a download of a stranger's model.
        name = origin.name or ""
        if self.name or is_timm_model(name) or (not names_code(name) and cached_folder(repository_of(name))):
            return name, None
        raise ModelError(
            f"{missing} is not one of timm's, and a detector file never has code imported or another model "
            f"downloaded. Give {f'{weights_flag} {file}' if file else f'{self.flag} as for calibrate'}. "
            "In Python, pass it: load_detector(path, model, witness)."
        )

    def _option(self, setting: str) -> str:
        return f"{self.flag}-{setting}".replace("model-", "")

    def anchored(self) -> "ModelSpec":
        """With a path that holds in any working folder."""
        if not self.name or self.weights or is_timm_model(self.name):
            return self
        return replace(self, name=str(path)) if (path := Path(self.name).absolute()).exists() else self

    def beside(self, model: Classifier) -> Classifier:
        """Loaded as a second network: on the model's device, if it has weights to move."""
        shape = model.preprocessing and Preprocessing(
            model.preprocessing.size, channels=model.preprocessing.channels
        )
        base = (spec := replace(self, otherwise=shape, accelerate=model.accelerate))._as_it_comes()
        second = replace(spec, device=str(model.device or "cpu") if base.device else None)._restated(base)
        second.loader = partial(self.beside, model)
        return second

    def load(self) -> Classifier:
        model = (replace(self, device="cpu") if self.for_cluster else self)._restated(self._as_it_comes())
        model.loader = replace(self, for_cluster=False).load
        return model

    def _as_it_comes(self) -> Classifier:
        name, weights = self.name or DEFAULT_MODEL, self.weights
        size = dict(self.steps).get("size", self.recorded.size if self.recorded else None)
        if weights and not self.name and weights.suffix != ".safetensors":  # it may name its architecture
            name, weights = str(weights), None
        elif names_code(name):
            if weights:
                raise ModelError(f"{weights}: weights go with a timm architecture. {name} loads its own.")
            return imported_model(name)
        return located_model(name, weights, size)

    def _restated(self, base: Classifier) -> Classifier:
        if self.mean is None and self.std is None:
            require_published_normalisation(base, f"{self._option('mean')} and {self._option('std')}")
        # A function has no weights to move, and most runtimes take their input from the processor's memory.
        device = chosen_device(self.device) if base.device or self.device else None
        if isinstance(base.module, nn.Module):
            base.module.to(device)
        model = base.restated(
            mean=self.mean,
            std=self.std,
            preprocessing=(preprocessing := self._preprocessing(base)),
            class_names=self.class_names,
            outputs=self.outputs,
            device=device,
            accelerate=self.accelerate,
        )
        model.response(preprocessing.shape)  # so that a mistake shows before any work
        return model

    def _preprocessing(self, base: Classifier) -> Preprocessing:
        stated = dict(self.steps)
        if (own := self.recorded or base.preprocessing or self.otherwise) is None:
            if "size" not in stated:
                example = f"{self._option('size')} 224"
                raise ModelError(f"State the size of the images that {self.name} takes, such as {example}.")
            own = Preprocessing(stated["size"])
        if isinstance(own, Transform):
            if "library" not in stated:
                for step, value in stated.items():
                    if step not in READING and value != getattr(own, step):
                        raise ModelError(
                            f"The pre-processing is {own}, whose {step} can't be changed alone. Change it "
                            "at its source, or replace it with --library, --resize, --crop and --kernel."
                        )
                return replace(own, **stated)
            own = own.nearest_steps
        return replace(own, **_implied(own, stated, self.mean or base.mean) | stated)


def _implied(own: Preprocessing, stated: Mapping[str, Any], mean: tuple[float, ...]) -> dict[str, Any]:
    """The steps that have to follow the stated ones."""
    implied: dict[str, Any] = {}
    size, crop = stated.get("size", own.size), stated.get("crop")
    if size != own.size:  # the crop keeps its share of the image
        height, width = (
            new * whole // old for new, whole, old in zip(size, own.target, own.size, strict=True)
        )
        implied["resize"] = height if height == width else (height, width)
    if "resize" in stated and not crop:  # as in torchvision, where two sides squash and one keeps the shape
        kept = "border" if own.crop == "border" else "center"
        implied["crop"] = "squash" if isinstance(stated["resize"], tuple) else kept
    if crop == "none":
        implied["resize"] = None
    if crop == "border" or stated.get("channels", own.channels) != own.channels:
        implied["fill"] = mean_colour(mean) if (crop or own.crop) == "border" else (0,)
    return implied


def _stated(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}
