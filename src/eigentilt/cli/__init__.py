"""The command line: a file per command, loaded only when it is called."""

import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

from eigentilt.cli.imports import importing
from eigentilt.cli.terminal import CLOSED_PIPE, CRASHED, UNUSABLE_INPUT, note
from eigentilt.errors import EigentiltError

COMMANDS = {
    "audit": "What it takes to tilt a table's PCA, what it rests on, and which k holds better.",
    "poison": "Write a table as the strongest attack leaves it.",
    "compare": "How far apart two tables' PCAs are, and what accounts for it.",
    "monitor": "Raise alarms on a process's sensors, and find what can be hidden from them.",
    "scan": "Screen images for adversarial tampering: a verdict for each.",
    "calibrate": "Make a detector from clean images like your own.",
    "attack": "Write adversarial PNG files and a manifest.",
    "evaluate": "Attack a model on your images, and measure a detector.",
    "kp": "The (k, p) point of Jere et al. for each image.",
    "serve": "Screen images over HTTP.",
}


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status."""
    app = App(
        name="eigentilt",
        help="Adversarial robustness through principal components.",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    for place, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"eigentilt.cli.{name}:{name}", name=name, help=summary, sort_key=place)
    try:
        if arguments and arguments[0] in COMMANDS:
            with importing():
                import_module(f"eigentilt.cli.{arguments[0]}")
        return int(app(arguments, exit_on_error=False, print_error=False) or 0)
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return CLOSED_PIPE
    except (EigentiltError, CycloptsError, OSError, MemoryError) as error:
        note(f"eigentilt: {str(error) or type(error).__name__}")
        return UNUSABLE_INPUT


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's encoding may lack our arrows and Greek letters
        sys.stdout.reconfigure(errors="backslashreplace")
    stopped_by = signal.SIGINT

    def stop(number: int, _: object) -> NoReturn:
        """As Ctrl-C does, so that finished work is kept and drafts and temporary files are removed."""
        nonlocal stopped_by
        stopped_by = signal.Signals(number)
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, stop)
    try:
        status = run(sys.argv[1:])
    except BaseException as error:  # Polars' panics too. Python's own status would be 1, a failed gate's.
        code = error.code if isinstance(error, SystemExit) else CRASHED
        if isinstance(error, KeyboardInterrupt) or code == 128 + signal.SIGINT:  # Cyclopts exits with that
            sys.exit(128 + stopped_by)
        if isinstance(error, SystemExit) and isinstance(error.__context__, BrokenPipeError):  # Rich's help
            sys.exit(CLOSED_PIPE)
        if code in (None, 0):
            raise
        status = CRASHED
        with suppress(OSError):
            traceback.print_exc()
    sys.exit(status)
