"""The options that name a threat."""

import math
import re
from dataclasses import dataclass, fields
from typing import Annotated, Any

from cyclopts import Parameter

from eigentilt.cli.whole_numbers import WHOLE_OR_SHARE
from eigentilt.errors import InputError
from eigentilt.subspace import threats

THREATS: dict[str, Any] = {
    re.sub(r"\B([A-Z])", r"-\1", name).lower(): getattr(threats, name)
    for name in threats.__all__
    if name != "Threat"
}


@Parameter(name="*", group="The threat")
@dataclass(frozen=True, kw_only=True)
class ThreatOptions:
    threat: Annotated[str | None, Parameter(help=f"One of {', '.join(THREATS)}.")] = None
    budget: float | None = None
    """The Frobenius norm of a change or an edit, in the units that the PCA sees."""
    count: Annotated[float | None, WHOLE_OR_SHARE] = None
    """How many rows are inserted or deleted, or between 0 and 1 their share of the table's."""
    radius: float | None = None
    """How far from the mean an inserted row may be, in the units that the PCA sees."""
    row: str | None = None
    """The edited row: its name, its line as in "line 12", or its position from 0."""
    columns: Annotated[tuple[str, ...], Parameter(consume_multiple=True)] = ()
    """The edited columns' names."""
    tolerance: Annotated[tuple[str, ...], Parameter(consume_multiple=True)] = ()
    """For per-cell, in the table's own units: one number, or one for each analysed column."""

    def built(self) -> threats.Threat | None:
        given: dict[str, Any] = {name: value for name, value in vars(self).items() if value not in (None, ())}
        if (name := given.pop("threat", None)) is None:
            if given:
                raise InputError(f"--{next(iter(given))} belongs to a threat. Name one with --threat.")
            return None
        kinds = {key.replace("-", ""): kind for key, kind in THREATS.items()}
        if not (kind := kinds.get(name.lower().replace("-", "").replace("_", ""))):
            raise InputError(f'There is no threat "{name}". Choose from {", ".join(THREATS)}.')
        if given.keys() != {field.name for field in fields(kind)}:
            flags = " and ".join(f"--{field.name}" for field in fields(kind))
            raise InputError(f"The threat {name} takes {flags}, and nothing else.")
        if self.tolerance:
            given["tolerance"] = _tolerance(",".join(self.tolerance))
        threat: threats.Threat = kind(**given)
        return threat


def limit_in_radians(max_tilt: float | None) -> float | None:
    if max_tilt is not None and not 0 <= max_tilt < 90:
        raise InputError("--max-tilt takes an angle from 0 to below 90 degrees.")
    return None if max_tilt is None else math.radians(max_tilt)


def _tolerance(text: str) -> float | list[float]:
    try:
        numbers = list(map(float, text.split(",")))
    except ValueError as error:
        raise InputError(f'The tolerance must be numbers, not "{text}".') from error
    return numbers if len(numbers) > 1 else numbers[0]
