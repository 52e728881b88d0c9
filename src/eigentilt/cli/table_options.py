"""The options that the table commands share."""

from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from eigentilt.cli.whole_numbers import OptionalWhole


@dataclass(frozen=True, kw_only=True)
class ReadingOverrides:
    """The options of `read_table`. Those that are not given keep its defaults, or another set's values."""

    transpose: bool | None = None
    """The file has its samples in columns."""
    exclude: tuple[str, ...] = ()
    """A column to leave out: its name, or its position from 0 if it has none. Repeat for more."""
    include: tuple[str, ...] = ()
    """A column to analyse though it looks like an identifier, a time or a counter. Repeat for more."""
    exclude_row: tuple[str, ...] = ()
    """A row to leave out: its label, or its line as in "line 12". Repeat for more."""
    include_row: tuple[str, ...] = ()
    """A row to analyse though it looks like a total or a mean. Repeat for more."""
    missing: Literal["drop-rows", "drop-columns", "mean"] | None = None
    """What to do about missing cells. Without it they are an error."""
    na: Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True)] = ()
    """A code for a missing cell, such as -200. Repeat for more."""
    header: Annotated[bool | None, Parameter(negative="no-header")] = None
    """Whether the first full line holds column names, where its cells leave that open."""
    header_rows: OptionalWhole = None
    """How many lines the header has, where its cells leave that open."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, where the cells leave that open."""
    encoding: str | None = None
    """The file's text encoding, if it is not UTF-8."""
    sheet: str | None = None
    """A workbook's sheet or an .npz file's array, where several hold a table."""

    @property
    def given(self) -> dict[str, Any]:
        """Those that were set, as keyword arguments of `read_table`."""
        plural = {"exclude_row": "exclude_rows", "include_row": "include_rows"}
        options = {
            plural.get(each.name, each.name): getattr(self, each.name) for each in fields(ReadingOverrides)
        }
        return {name: value for name, value in options.items() if value not in (None, ())}


@Parameter(name="*", group="The table and its PCA")
@dataclass(frozen=True, kw_only=True)
class TableOptions(ReadingOverrides):
    scale: bool = False
    """Standardise the columns, as scikit-learn's StandardScaler does."""
    no_center: bool = False
    """Leave the columns' means in."""

    @property
    def pca(self) -> dict[str, Any]:
        return {"center": not self.no_center, "scale": self.scale}

    @property
    def reading(self) -> dict[str, Any]:
        """Keyword arguments for `read_table`."""
        return self.given
