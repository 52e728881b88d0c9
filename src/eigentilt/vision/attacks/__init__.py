"""Attacks on a classifier, a file each. One shared step judges them, so none can claim its own success."""

from collections.abc import Callable

from eigentilt.vision.attacks.adaptive import adaptive
from eigentilt.vision.attacks.common.outcome import Outcome
from eigentilt.vision.attacks.cw import cw
from eigentilt.vision.attacks.deepfool import deepfool
from eigentilt.vision.attacks.fgsm import fgsm
from eigentilt.vision.attacks.jsma import jsma
from eigentilt.vision.attacks.pgd import pgd

# Every function that is named here is a method of `Attack`, `evaluate` and `eigentilt attack`.
__all__ = ["METHODS", "Outcome", "adaptive", "cw", "deepfool", "fgsm", "jsma", "pgd"]

METHODS: dict[str, Callable[..., list[Outcome]]] = {
    name: globals()[name] for name in __all__ if name.islower()
}
"""The attacks by name."""
