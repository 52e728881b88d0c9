"""What the user calls their rows and columns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any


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
        rows: Any = getattr(X, "index", None)
        columns: Any = getattr(X, "columns", None)
        return cls(
            lambda places: [str(rows[place] if hasattr(rows, "__getitem__") else place) for place in places],
            str if columns is None else lambda place: str(columns[place]),
            is_named=columns is not None,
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
