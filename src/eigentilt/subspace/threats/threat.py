"""What every threat provides."""

from abc import ABC, abstractmethod

from eigentilt.subspace.attack import Attack
from eigentilt.subspace.fit import Fit


class Threat(ABC):
    @abstractmethod
    def bound(self, fit: Fit) -> float:
        """A tilt, in radians, that no attack within the threat exceeds."""

    @abstractmethod
    def attack(self, fit: Fit) -> Attack:
        """The strongest attack that can be built."""
