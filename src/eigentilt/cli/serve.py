"""eigentilt serve"""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from eigentilt.cli.imports import importing
from eigentilt.cli.model_options import (
    USUAL_MODEL,
    USUAL_WITNESS,
    ModelOptions,
    WitnessOptions,
    detector_spec,
)
from eigentilt.cli.terminal import note, print_result, quieten_libraries
from eigentilt.errors import needs_extra
from eigentilt.service.settings import Settings

USUAL_SETTINGS = Settings()


def serve(
    *,
    detector: Path | None = None,
    model: ModelOptions = USUAL_MODEL,
    witness: WitnessOptions = USUAL_WITNESS,
    host: str = "127.0.0.1",
    port: int = 8000,
    token_file: Path | None = None,
    settings: Annotated[Settings, Parameter(name="*")] = USUAL_SETTINGS,
) -> None:
    """Screen images over HTTP: post one to /scan for its label and verdict.

    Parameters
    ----------
    detector
        A file from `eigentilt calibrate`. Without it, the calibration that ships for the model is used.
    host
        The address to listen on. Any but a loopback one needs a token.
    port
        0 takes any free one.
    token_file
        A file with the token that clients must send. Without it, `EIGENTILT_TOKEN` is used if it is set.
    """
    quieten_libraries()  # or uploads could fill the log
    token = token_file.read_text("utf-8-sig", "replace") if token_file else os.environ.get("EIGENTILT_TOKEN")
    with needs_extra("serve"):
        from eigentilt.service.access import listen

    listener = listen(host, port, token and token.strip())  # first, since loading the model takes seconds
    with listener.socket:
        with needs_extra("serve"), importing():
            from eigentilt.service.server import Service
        from eigentilt.vision.networks.wording import preprocessing_line

        screen = detector_spec(detector, model, witness).load()
        service, calibration = Service(screen, listener, settings), screen.calibration
        with _stopping_on_signal(service.stop):
            print_result(f"Serving {screen.model.name} at {listener.url}/scan. See {listener.url}/docs.")
            note(
                f"The {100 * settings.false_alarm_rate:g}% false-alarm rate holds for images like the "
                f"calibration's {calibration.n_images:,} ({calibration.description})."
            )
            note(preprocessing_line(screen.model))
            if advice := screen.outdated:
                note(advice)
            service.run()


@contextmanager
def _stopping_on_signal(stop: Callable[[], None]) -> Iterator[None]:
    """The first signal restores the usual handlers, so a second one does not wait."""

    def handle(*_: object) -> None:
        handlers.close()
        stop()

    with ExitStack() as handlers:
        for number in (signal.SIGINT, signal.SIGTERM):
            handlers.callback(signal.signal, number, signal.signal(number, handle))
        yield
