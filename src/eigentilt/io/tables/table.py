"""A float64 matrix with the names of its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from eigentilt.io.tables.numbers import Flags
from eigentilt.subspace.arrays import Array


@dataclass(frozen=True)
class Table:
    values: Array
    columns: list[str]
    left_out: dict[str, str]
    """The other columns, each with the reason."""
    notes: tuple[str, ...] = ()
    """What else was done to the file's contents."""

    def without(self, unwanted: Flags, reason: str) -> "Table":
        if not unwanted.any():
            return self
        gone = {name: reason for name, drop in zip(self.columns, unwanted, strict=True) if drop}
        kept = [name for name, drop in zip(self.columns, unwanted, strict=True) if not drop]
        return replace(self, values=self.values[:, ~unwanted], columns=kept, left_out=self.left_out | gone)


def listed(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(f'"{name}"' for name in names[:most]) + more
