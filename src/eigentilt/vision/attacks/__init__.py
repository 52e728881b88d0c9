"""Attacks on a classifier, a file each. All end in `outcome.judge`, so none can claim its own success."""

from collections.abc import Callable

from eigentilt.vision.attacks.adaptive import adaptive
from eigentilt.vision.attacks.common.outcome import Outcome
from eigentilt.vision.attacks.cw import cw
from eigentilt.vision.attacks.deepfool import deepfool
from eigentilt.vision.attacks.fgsm import fgsm
from eigentilt.vision.attacks.jsma import jsma
from eigentilt.vision.attacks.pgd import pgd

METHODS: dict[str, Callable[..., list[Outcome]]] = {
    method.__name__: method for method in (deepfool, cw, jsma, fgsm, pgd, adaptive)
}

__all__ = ["METHODS", "Outcome", "adaptive", "cw", "deepfool", "fgsm", "jsma", "pgd"]
