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


def _whole_or_share(kind: object, tokens: Sequence[Token]) -> float:
    text = tokens[-1].value
    with suppress(ValueError):
        share = float(text)
        if 0 < share < 1:
            return share
        if share != 1 or text.isdecimal():  # "1.0" could mean all as well as one
            return _whole(kind, tokens)
    raise InputError(f'"{text}" is neither a whole number nor a share between 0 and 1.')


WHOLE_OR_SHARE = Parameter(converter=_whole_or_share)
N_COMPONENTS = Parameter(name=["--n-components", "-k"], converter=_whole_or_share)
Whole = Annotated[int, Parameter(converter=_whole)]
OptionalWhole = Annotated[int | None, Parameter(converter=_whole)]
