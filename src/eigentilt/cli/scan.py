"""eigentilt scan"""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from eigentilt.cli.image_files import image_files
from eigentilt.cli.image_run import Runner
from eigentilt.cli.model_options import (
    USUAL_MODEL,
    USUAL_WITNESS,
    ModelOptions,
    WitnessOptions,
    detector_spec,
)
from eigentilt.cli.terminal import GATE_FAILED, UNUSABLE_INPUT, note, print_result
from eigentilt.errors import InputError
from eigentilt.formatting import counted

if TYPE_CHECKING:
    from torch import Tensor

    from eigentilt.vision import Classifier, Detector, Verdict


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
    from eigentilt.io.atomic import require_report
    from eigentilt.vision import Detector
    from eigentilt.vision.detection.conformal import check_rate
    from eigentilt.vision.networks.wording import preprocessing_line
    from eigentilt.vision.preprocessing.readings import Readings

    if report:
        require_report(report)
    runner = Runner(detector_spec(detector, model, witness), scheduler)
    classifier, calibration = runner.loaded.model, runner.loaded.calibration
    check_rate(false_alarm_rate, calibration.n_images)
    source = str(detector or f"shipped for {classifier.name}")
    (note if json else print_result)(
        f"Calibration: {source}, from {calibration.n_images:,} clean images ({calibration.description}). "
        f"The {100 * false_alarm_rate:g}% false-alarm rate holds for images like those."
    )
    (note if json else print_result)(preprocessing_line(classifier))
    if advice := runner.loaded.outdated:
        note(advice)

    tally: Counter[str] = Counter()
    work = partial(Detector.scan_readings, false_alarm_rate=false_alarm_rate)
    kept: list[tuple[Path, Verdict | InputError]] = []  # only for a report, so that memory stays level
    try:
        for file, result in runner.each_image(files, Readings.of, work, doing="Scanning", batch_size=32):
            record, line = _described(classifier, file.path, result, source)
            tally[str(record["verdict"])] += 1
            print_result(record if json else f"{record['verdict']:<8} {line}")
            if report:
                kept.append((file.path, result))
    finally:  # an interrupted run keeps what it finished
        if report and kept:
            _write_report(report, runner.loaded, kept, false_alarm_rate, len(files))

    screened = len(files) - tally["error"]
    (note if json else print_result)(
        f"{tally['flagged']:,} of {counted(screened, 'image')} flagged; clean ones would raise about "
        f"{round(screened * false_alarm_rate, 2):,g} alarms."
        + (f" {counted(tally['error'], 'file')} could not be screened." if tally["error"] else "")
    )
    if tally["error"]:
        return UNUSABLE_INPUT
    return GATE_FAILED if fail_on_flag and tally["flagged"] else 0


def _described(
    model: "Classifier", path: Path, result: "Verdict | InputError", source: str
) -> tuple[dict[str, object], str]:
    """As a JSON object and as a line of text."""
    if isinstance(result, InputError):
        return {"file": str(path), "verdict": "error", "error": str(result)}, str(result)
    record = {"file": str(path), "verdict": "flagged" if result.flagged else "passed"}
    line = f"p = {result.p_value:.3f}  {path}: {model.described(result.label)}"
    if result.flagged and result.reading:
        line += f"; flagged when read {result.reading}"
    if result.suggested_label is not None:
        line += f"; the probes point to {model.described(result.suggested_label)}"
    return record | result.with_names(model) | {"calibration": source}, line


def _write_report(
    path: Path,
    detector: "Detector",
    results: list[tuple[Path, "Verdict | InputError"]],
    false_alarm_rate: float,
    n_files: int,
) -> None:
    from eigentilt.io.atomic import write_whole
    from eigentilt.io.images import read_image
    from eigentilt.report.scan import scan_page
    from eigentilt.vision.networks.classifier import preprocessing_of
    from eigentilt.vision.preprocessing.readings import Readings

    verdicts = {str(file): result for file, result in results if not isinstance(result, InputError)}

    def as_scored(name: str) -> "Tensor":
        images = read_image(Path(name), preprocessing_of(detector.model), Readings.of).images
        return images.get(verdicts[name].reading, images[None])

    page = scan_page(
        detector,
        list(verdicts.items()),
        [str(result) for _, result in results if isinstance(result, InputError)],
        as_scored,
        false_alarm_rate=false_alarm_rate,
        n_files=n_files,
    )
    write_whole(path, page.encode())
