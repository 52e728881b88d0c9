"""Text for people and for programs."""

import json
import os
import sys
import warnings
from collections.abc import Iterable, Mapping

from eigentilt.formatting import Section, as_text, printable
from eigentilt.results import Result

GATE_FAILED, UNUSABLE_INPUT, CRASHED, CLOSED_PIPE = 1, 2, 70, 141  # exit statuses


def print_groups(groups: Iterable[Section]) -> None:
    print(as_text(groups))


def print_result(result: str | Mapping[str, object]) -> None:
    """One line on standard output: text for a person, or JSON."""
    print(printable(result) if isinstance(result, str) else json.dumps(result, allow_nan=False), flush=True)


def print_summary(result: Result, as_json: bool) -> None:
    if as_json:
        print_result(result.to_dict())
    else:
        print(result)


def note(text: str) -> None:
    """On standard error, so that results can be piped."""
    print(printable(text), file=sys.stderr)


def quieten_libraries() -> None:
    warnings.filterwarnings("ignore", module="PIL")  # about files that it goes on to read
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # a failed download gets our one sentence
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")  # and so do missing weights
