"""The attacks that an evaluation runs, and the harmless changes that it tries beside them."""

import inspect
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.vision.attacks import METHODS, Outcome
from eigentilt.vision.attacks.common.levels import LEVELS, to_levels
from eigentilt.vision.attacks.pgd import BALLS
from eigentilt.vision.copies import digest
from eigentilt.vision.detection.detector import Detector
from eigentilt.vision.networks.classifier import Classifier
from eigentilt.vision.preprocessing import as_pil_image, as_tensor

NOISE_LEVELS, JPEG_QUALITY = 8, 75  # as large as a usual attack, and Pillow's default


@dataclass(frozen=True, init=False)
class Attack:
    """A method of `vision.attacks` with its settings.

    Parameters
    ----------
    method
        The function's name, such as `"pgd"`.
    **settings
        Its parameters. `target="random"` draws a class for each image.

    Attributes
    ----------
    method, settings
        As given. The settings include the defaults, so that a record of them is complete.

    Examples
    --------
    >>> vision.Attack("fgsm", budget=0.1).settings
    {'budget': 0.1, 'target': None}
    """

    method: str
    settings: dict[str, Any]

    def __init__(self, method: str, **settings: Any) -> None:
        object.__setattr__(self, "method", method)
        object.__setattr__(self, "settings", _completed(method, settings))

    @property
    def needs_detector(self) -> bool:
        """Whether it attacks a detector, and not a model alone."""
        return "detector" in inspect.signature(METHODS[self.method]).parameters

    def __call__(
        self, victim: Classifier | Detector, images: Tensor, stand_in: Classifier | None = None
    ) -> list[Outcome]:
        """The adaptive attack takes a detector, and maybe a stand-in. The others take a model."""
        settings = self.settings | ({} if stand_in is None else {"stand_in": stand_in})
        if settings.get("target") == "random":
            logits = (victim.model if isinstance(victim, Detector) else victim).logits(images)
            steps = torch.tensor([_random(image).integers(1, logits.shape[1]) for image in images])
            settings = settings | {"target": (logits.argmax(dim=1).cpu() + steps) % logits.shape[1]}
        return METHODS[self.method](victim, images, **settings)


def _completed(method: str, settings: dict[str, Any]) -> dict[str, Any]:
    if method not in METHODS:
        raise InputError(f'There is no attack "{method}". Choose from {", ".join(METHODS)}.')
    parameters: Sequence[inspect.Parameter] = list(inspect.signature(METHODS[method]).parameters.values())
    # An attack counts only as a saved file, so `rounded` is not on offer; and a network is not a setting.
    defaults = {
        each.name: each.default for each in parameters[2:] if each.name not in ("rounded", "stand_in")
    }
    if unknown := settings.keys() - defaults.keys():
        raise InputError(f"{method} takes no {min(unknown)}. Its settings are {', '.join(defaults)}.")
    # NumPy's and PyTorch's numbers become Python's, which can be stored.
    completed = defaults | {
        name: np.asarray(value).tolist() for name, value in settings.items() if value is not None
    }
    if completed.get("budget", 0) is None and completed.get("norm") in BALLS:
        completed["budget"] = BALLS[completed["norm"]].DEFAULT_BUDGET
    if isinstance(completed.get("target"), list):
        raise InputError('An Attack takes one target for all images, or target="random".')
    return completed


STANDARD_SUITE = {
    "deepfool": Attack("deepfool"),
    "cw-0": Attack("cw", confidence=0.0),
    "cw-10": Attack("cw", confidence=10.0),
    "jsma": Attack("jsma"),
    "fgsm-4": Attack("fgsm", budget=4 / 255),
    "pgd-4": Attack("pgd", budget=4 / 255, steps=10),
    "pgd-16": Attack("pgd", budget=16 / 255, steps=10),
    "pgd-8-targeted": Attack("pgd", budget=8 / 255, steps=20, target="random"),
}
"""The attacks that `evaluate` runs by default, by name."""


def _random(image: Tensor) -> np.random.Generator:
    """Seeded by the image, so that a resumed or reordered run draws the same."""
    return np.random.default_rng(int(digest(image), 16))


def with_noise(image: Tensor) -> Tensor:
    noise = _random(image).integers(-NOISE_LEVELS, NOISE_LEVELS + 1, image.shape)
    return to_levels(image + torch.from_numpy(noise).to(image) / LEVELS)


def resaved(image: Tensor) -> Tensor:
    file = io.BytesIO()
    as_pil_image(image).save(file, "JPEG", quality=JPEG_QUALITY)
    return as_tensor(Image.open(file)).to(image)


CLEAN = "clean"
HARMLESS: dict[str, Callable[[Tensor], Tensor]] = {CLEAN: torch.clone, "noise": with_noise, "jpeg": resaved}
