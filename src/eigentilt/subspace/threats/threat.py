"""What every threat provides, and the cases that all of them share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import ClassVar, Self

from eigentilt.errors import InputError
from eigentilt.subspace.angles import RIGHT_ANGLE
from eigentilt.subspace.attack import NO_ATTACK, Attack
from eigentilt.subspace.fit import Fit


@dataclass(frozen=True)
class Threat(ABC):
    size_name: ClassVar[str] = "budget"
    """The parameter that says how much the adversary may do."""
    has_formula: ClassVar[bool] = False
    """Whether σ_k and σ_{k+1} alone give its bound."""

    @property
    def size(self) -> float:
        size: float = getattr(self, self.size_name)
        return size

    @property
    def counts_rows(self) -> bool:
        return self.size_name == "count"

    def resized(self, size: float) -> Self:
        return replace(self, **{self.size_name: size})

    def bound(self, fit: Fit) -> float:
        """A tilt, in radians, that no attack within the threat exceeds."""
        self.check(fit)
        if fit.spans_everything:
            return 0.0
        if not fit.determined:
            return RIGHT_ANGLE
        return self._bound(fit) if self.size else 0.0

    def may_reach(self, fit: Fit, tilt: float) -> bool:
        return self.bound(fit) >= tilt

    def attack(self, fit: Fit) -> Attack:
        """The strongest attack that can be built."""
        return NO_ATTACK if fit.spans_everything or not self.size else self._attack(fit)

    def check(self, fit: Fit) -> None:  # noqa: B027  (most threats suit any table)
        """Raise if the threat names something that the table lacks."""

    @abstractmethod
    def _bound(self, fit: Fit) -> float: ...

    @abstractmethod
    def _attack(self, fit: Fit) -> Attack: ...

    def _require_amount(self, name: str) -> None:
        value = getattr(self, name)
        if not isinstance(value, Real) or not 0 <= float(value) < 1e140:
            raise InputError(f"A {name} must be a finite number, 0 or more, not {value!r}.")
        object.__setattr__(self, name, float(value))

    def _require_whole(self, name: str) -> None:
        object.__setattr__(self, name, whole_number(getattr(self, name), name))


def whole_number(value: object, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 0 <= int(value) < 2**62:
        raise InputError(f"A {name} must be a whole number, 0 or more, not {value!r}.")
    return int(value)


def require_position(position: int, count: int, noun: str) -> None:
    if position >= count:
        raise InputError(f"There is no {noun} {position}: the table has {count:,}, counted from 0.")
