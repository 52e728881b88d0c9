"""What every result can do: print a summary, show it in a notebook, and give plain data or a page."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from html import escape
from typing import Annotated, Any, get_args

from eigentilt.formatting import Section, as_text

Radians = Annotated[float, "radians"]
"""An angle. `to_dict` gives a field of this type in degrees, under a key that ends in `_deg`."""


class Result(ABC):
    """The base of the dataclasses that public calls return."""

    @abstractmethod
    def _summary(self) -> list[Section]:
        """The findings in words, the main one first."""

    def __str__(self) -> str:
        return as_text(self._summary())

    def __repr__(self) -> str:
        return str(self)

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data that `json.dumps` takes, with angles in degrees."""
        return _fields_of(self)

    def to_html(self) -> str:
        """A self-contained page, which loads nothing from the network."""
        return (
            f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{type(self).__name__}</title>'
            f'<body style="font: 15px/1.5 system-ui, sans-serif">{self._repr_html_()}</body></html>'
        )

    def _repr_html_(self) -> str:
        def row(cells: list[str], tag: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

        blocks = (
            f"<p>{escape(block)}</p>"
            if isinstance(block, str)
            else f"<table>{row(block[0], 'th')}{''.join(row(cells, 'td') for cells in block[1:])}</table>"
            for section in self._summary()
            for block in section
        )
        # Notebooks would otherwise typeset a name between two dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


def plain(value: Any, in_degrees: bool = False) -> Any:
    """Dataclasses as dictionaries, and tuples, arrays and tensors as lists."""
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if is_dataclass(value):
        return _fields_of(value)
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return [plain(each, in_degrees) for each in value]
    if in_degrees and value is not None:
        return round(math.degrees(value), 12)
    return value.tolist() if hasattr(value, "tolist") else value


def _fields_of(result: Any) -> dict[str, Any]:
    """Fields with `repr=False` are bulky or internal, and are left out."""
    record = {}
    for field in fields(result):
        if field.repr:
            is_angle = Radians in (field.type, *get_args(field.type))
            name = f"{field.name}_deg" if is_angle else field.name
            record[name] = plain(getattr(result, field.name), is_angle)
    return record
