"""Text for people and for programs."""

import json
import os
import shutil
import sys
import textwrap
import warnings
from collections.abc import Iterable, Mapping, Sequence

GATE_FAILED, UNUSABLE_INPUT, CRASHED = 1, 2, 70  # exit statuses


def printable(text: str) -> str:
    """Users' text with control characters spelled out, so that a name can't drive the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def paragraph(text: str) -> str:
    width = min(shutil.get_terminal_size((100, 24)).columns, 110)
    return textwrap.fill(printable(text), width, break_on_hyphens=False, break_long_words=False)


def columns(rows: Sequence[Sequence[str]]) -> str:
    """Right-aligned columns."""
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(("  " + "   ".join(map(str.rjust, row, widths))).rstrip() for row in rows)


def print_groups(groups: Iterable[Sequence[str | Sequence[Sequence[str]]]]) -> None:
    """Paragraphs and tables, with an empty line between groups."""
    blocks = (
        [paragraph(item) if isinstance(item, str) else columns(item) for item in group] for group in groups
    )
    print("\n\n".join("\n".join(group) for group in blocks if group))


def print_result(result: str | Mapping[str, object]) -> None:
    """One line on standard output: text for a person, or JSON."""
    print(printable(result) if isinstance(result, str) else json.dumps(result, allow_nan=False), flush=True)


def note(text: str) -> None:
    """On standard error, so that results can be piped."""
    print(printable(text), file=sys.stderr)


def quieten_libraries() -> None:
    warnings.filterwarnings("ignore", module="PIL")  # about files that it goes on to read
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # a failed download gets our one sentence
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")  # and so do missing weights
