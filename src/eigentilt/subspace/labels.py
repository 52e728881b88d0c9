"""What the user calls their rows and columns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Labels:
    row: Callable[[int], str]
    column: Callable[[int], str]

    @classmethod
    def of(cls, X: Any) -> "Labels":
        """A data frame's index and column names, or else positions."""
        rows: Any = getattr(X, "index", None)
        columns: Any = getattr(X, "columns", None)
        return cls(
            (lambda place: str(rows[place])) if hasattr(rows, "__getitem__") else str,
            str if columns is None else lambda place: str(columns[place]),
        )


@dataclass(frozen=True)
class Named:
    position: int
    label: str


@dataclass(frozen=True)
class Influence(Named):
    tilt: float
    """Radians."""


def influences(tilts: Iterable[tuple[int, float]], label: Callable[[int], str]) -> tuple[Influence, ...]:
    return tuple(Influence(int(place), label(int(place)), float(tilt)) for place, tilt in tilts)
