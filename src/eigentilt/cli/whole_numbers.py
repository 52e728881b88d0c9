"""Options that take a whole number. Cyclopts would round 0.05 to 0, and a gate could pass on that."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

from cyclopts import Parameter, Token

from eigentilt.errors import InputError


def _whole(_: object, tokens: Sequence[Token]) -> int:
    text = tokens[-1].value
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        if float(text).is_integer():
            return int(float(text))
    raise InputError(f'"{text}" is not a whole number.')


Whole = Annotated[int, Parameter(converter=_whole)]
OptionalWhole = Annotated[int | None, Parameter(converter=_whole)]
