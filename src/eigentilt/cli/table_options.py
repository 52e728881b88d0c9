"""The options that the table commands share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from eigentilt.io.tables import Missing, Table, read_table
from eigentilt.io.tables.marks import Decimal
from eigentilt.io.tables.shelf import Shelf, Store

K = Parameter(name=["--n-components", "-k"])


@Parameter(name="*", group="The table and its PCA")
@dataclass(frozen=True, kw_only=True)
class TableOptions:
    scale: bool = False
    """Standardise the columns, as scikit-learn's StandardScaler does."""
    no_center: bool = False
    """Leave the columns' means in."""
    transpose: bool = False
    """The file has its samples in columns."""
    exclude: tuple[str, ...] = ()
    """A column to leave out: its name, or its position from 0 if it has none. Repeat for more."""
    missing: Missing | None = None
    """What to do about missing cells. Without it they are an error."""
    na: Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True)] = ()
    """A code for a missing cell, such as -200. Repeat for more."""
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    """Whether the first full line holds column names, where its cells leave that open."""
    decimal: Decimal | None = None
    """The decimal mark, where the cells leave that open."""
    encoding: str = "utf-8"
    """The file's text encoding."""
    sheet: str | None = None
    """A workbook's sheet or an .npz file's array, where several hold a table."""

    @property
    def pca(self) -> dict[str, Any]:
        return {"center": not self.no_center, "scale": self.scale}

    def read(self, path: Path, store: Callable[[], Store] = Shelf) -> Table:
        options = {name: value for name, value in vars(self).items() if name not in ("scale", "no_center")}
        return read_table(path, store=store, **options)
