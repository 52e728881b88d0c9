"""Attacks on a classifier, a file each. All end in `outcome.judge`, so none can claim its own success."""

from eigentilt.vision.attacks.outcome import Outcome
from eigentilt.vision.attacks.pgd import pgd

__all__ = ["Outcome", "pgd"]
