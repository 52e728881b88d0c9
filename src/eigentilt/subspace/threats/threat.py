"""What every threat provides, and the cases that all of them share."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np

from eigentilt.errors import InputError
from eigentilt.matrices.arrays import Array
from eigentilt.results import plain
from eigentilt.subspace.angles import RIGHT_ANGLE
from eigentilt.subspace.attack import NO_ATTACK, Tampering, refit
from eigentilt.subspace.dataset import Dataset
from eigentilt.subspace.fit import Fit

MOST_ROWS_TO_REFIT = 100  # times the table's; one wild cell can widen the gap until it takes billions


@dataclass(frozen=True)
class Threat(ABC):
    """What an adversary may do to a table. A subclass gives `title`, `described`, `_bound` and `_attack`."""

    title: ClassVar[str]
    """Over its figure in a report."""
    size_name: ClassVar[str] = "budget"
    """The parameter that says how much the adversary may do."""
    has_formula: ClassVar[bool] = False
    """Whether σ_k and σ_{k+1} alone give its bound."""

    @abstractmethod
    def described(self, dataset: Dataset) -> str:
        """In words that follow "With", such as "3 forged rows of length 2"."""

    def to_dict(self) -> dict[str, Any]:
        return {"name": type(self).__name__} | {name: plain(value) for name, value in vars(self).items()}

    def resolved(self, dataset: Dataset) -> Self:
        """With names, shares of the rows and the user's units turned into those of the analysed table."""
        return self

    def largest_size(self, fit: Fit) -> float:
        """Past this, more changes nothing."""
        return 1e3 * fit.data.norm

    def slack(self, fit: Fit) -> float:
        """About how many times its proved floor an attack needs, on the safe side."""
        return 2.5

    def axis(self, fit: Fit) -> tuple[float, str]:
        """A factor that turns sizes into a unit for people, and that unit."""
        return 1.0, "Rows" if self.counts_rows else "Norm of the change"

    def variance_shares(self, fit: Fit, shares: Array) -> tuple[Array, Array]:
        """The least and the most that the leading components' shares of the variance can become."""
        return np.zeros_like(shares), np.ones_like(shares)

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
        if self._may_change_k(fit):
            return RIGHT_ANGLE
        if fit.spans_everything:
            return 0.0
        if not fit.determined:
            return RIGHT_ANGLE
        return self._bound(fit) if self.size else 0.0

    def may_reach(self, fit: Fit, tilt: float) -> bool:
        return self.bound(fit) >= tilt

    def attack(self, fit: Fit) -> Tampering:
        """The strongest attack that can be built."""
        attack = NO_ATTACK if fit.spans_everything or not self.size else self._attack(fit)
        if fit.selection and self._may_change_k(fit):
            tampered = attack.tamper(fit.data.values)
            can_refit = tampered.shape[0] <= MOST_ROWS_TO_REFIT * fit.data.n_samples
            if can_refit and fit.selection.chosen(refit(fit, tampered, complete=True)) != fit.n_components:
                return replace(attack, achieved=RIGHT_ANGLE)
        return attack

    def _may_change_k(self, fit: Fit) -> bool:
        """A subspace of another dimension has a direction at right angles to the whole of the other."""
        return bool(fit.selection and self.size and fit.selection.may_change(fit, self.variance_shares))

    def check(self, fit: Fit) -> None:  # noqa: B027  (most threats suit any table)
        """Raise if the threat names something that the table lacks."""

    @abstractmethod
    def _bound(self, fit: Fit) -> float: ...

    @abstractmethod
    def _attack(self, fit: Fit) -> Tampering: ...

    def _require_amount(self, name: str) -> None:
        value = getattr(self, name)
        if not isinstance(value, Real) or not 0 <= float(value) < 1e140:
            raise InputError(f"A {name} must be a finite number, 0 or more, not {value!r}.")
        object.__setattr__(self, name, float(value))

    def _require_count(self) -> None:
        count = self.size
        is_share = isinstance(count, float | np.floating) and 0 < count < 1
        kind = "count that is no share between 0 and 1"
        object.__setattr__(self, "count", float(count) if is_share else whole_number(count, kind))

    def _with_whole_count(self, dataset: Dataset) -> Self:
        """A share is rounded up, so that no threat is understated."""
        return (
            self.resized(math.ceil(round(self.size * dataset.values.shape[0], 9)))
            if 0 < self.size < 1
            else self
        )


def whole_number(value: object, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 0 <= int(value) < 2**62:
        raise InputError(f"A {name} must be a whole number, 0 or more, not {value!r}.")
    return int(value)


def require_position(position: int, count: int, noun: str) -> None:
    if position >= count:
        raise InputError(f"There is no {noun} {position}: the table has {count:,}, counted from 0.")
