"""What the user calls their rows and columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from eigentilt.results import Radians


@dataclass(frozen=True)
class Labels:
    rows: Callable[[Sequence[int]], list[str]]
    """For many positions at once, since the names may be on disk or on a cluster."""
    column: Callable[[int], str]
    is_named: bool
    """Whether the columns go by more than their positions."""

    def row(self, position: int) -> str:
        return self.rows([position])[0]

    @classmethod
    def of(cls, X: Any) -> "Labels":
        """A data frame's index and column names, or else positions."""
        return cls.named(getattr(X, "index", None), getattr(X, "columns", None))

    @classmethod
    def named(cls, rows: Any, columns: Any) -> "Labels":
        return cls(partial(_labels, rows), partial(_label, columns), is_named=columns is not None)


def _label(names: Any, position: int) -> str:
    return str(names[position] if hasattr(names, "__getitem__") else position)


def _labels(names: Any, positions: Sequence[int]) -> list[str]:
    return [_label(names, position) for position in positions]


@dataclass(frozen=True)
class Named:
    position: int
    label: str


@dataclass(frozen=True)
class Influence(Named):
    tilt: Radians
