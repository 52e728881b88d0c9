"""eigentilt serve"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from eigentilt.cli.image_files import tune_process
from eigentilt.cli.model_options import (
    USUAL_MODEL,
    USUAL_WITNESS,
    ModelOptions,
    WitnessOptions,
    loaded_detector,
)
from eigentilt.cli.terminal import note, print_result
from eigentilt.service.settings import Settings
from eigentilt.workflows import serve as workflow

if TYPE_CHECKING:
    from eigentilt.service.server import Service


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
    tune_process()
    from eigentilt.vision.networks.wording import preprocessing_line

    def announce(service: "Service") -> None:
        calibration = service.detector.calibration
        print_result(f"Serving {service.detector.model.name} at {service.url}/scan. See {service.url}/docs.")
        note(
            f"The {100 * settings.false_alarm_rate:g}% false-alarm rate holds for images like the "
            f"calibration's {calibration.n_images:,} ({calibration.description})."
        )
        note(preprocessing_line(service.detector.model))

    workflow.serve(
        lambda: loaded_detector(detector, model.spec(), witness),
        host=host,
        port=port,
        token=token_file.read_text("utf-8-sig", "replace") if token_file else None,
        on_ready=announce,
        **vars(settings),
    )
