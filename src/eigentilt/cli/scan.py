"""eigentilt scan"""

from collections import Counter
from contextlib import closing
from pathlib import Path

from eigentilt.cli.image_files import image_files
from eigentilt.cli.model_options import (
    USUAL_MODEL,
    USUAL_WITNESS,
    ModelOptions,
    WitnessOptions,
    loaded_detector,
)
from eigentilt.cli.progress import progress_bars
from eigentilt.cli.terminal import GATE_FAILED, UNUSABLE_INPUT, note, print_result
from eigentilt.formatting import counted


def scan(
    *images: Path,
    detector: Path | None = None,
    model: ModelOptions = USUAL_MODEL,
    witness: WitnessOptions = USUAL_WITNESS,
    false_alarm_rate: float = 0.05,
    fail_on_flag: bool = False,
    report: Path | None = None,
    scheduler: str | None = None,
    json: bool = False,
) -> int:
    """Screen images for adversarial tampering: a verdict for each.

    Parameters
    ----------
    images
        Files or folders.
    detector
        A file from `eigentilt calibrate`. Without it, the calibration that ships for the model is used.
    false_alarm_rate
        The share of clean images that may be flagged.
    fail_on_flag
        Exit with status 1 if any image is flagged.
    report
        An HTML file to write: the flagged images first, with their reconstructions and labels.
    scheduler
        The address of a Dask scheduler, whose workers then do the work.
    json
        Write one JSON object for each file.
    """
    files = image_files(images)
    from eigentilt.vision.networks.wording import preprocessing_line
    from eigentilt.workflows.scan import source_of

    screen, say = loaded_detector(detector, model.spec(scheduler), witness), note if json else print_result
    tally: Counter[str] = Counter()
    with progress_bars() as progress:
        results = screen.scan_files(
            files, false_alarm_rate, report=report, scheduler=scheduler, progress=progress
        )
        say(
            f"Calibration: {source_of(screen)}, from {screen.calibration.n_images:,} clean images "
            f"({screen.calibration.description}). "
            f"The {100 * false_alarm_rate:g}% false-alarm rate holds for images like those."
        )
        say(preprocessing_line(screen.model))
        with closing(results):  # an interrupted run still writes its report
            for result in results:
                tally[result.verdict] += 1
                print_result(result.to_dict() if json else str(result))
    screened = len(files) - tally["error"]
    say(
        f"{tally['flagged']:,} of {counted(screened, 'image')} flagged; clean ones would raise about "
        f"{round(screened * false_alarm_rate, 2):,g} alarms."
        + (f" {counted(tally['error'], 'file')} could not be screened." if tally["error"] else "")
    )
    if tally["error"]:
        return UNUSABLE_INPUT
    return GATE_FAILED if fail_on_flag and tally["flagged"] else 0
