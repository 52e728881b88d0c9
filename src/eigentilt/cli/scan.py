"""eigentilt scan"""

from collections import Counter
from dataclasses import asdict
from functools import partial
from pathlib import Path

from eigentilt.cli.image_run import Runner, image_files
from eigentilt.cli.model_options import USUAL_MODEL, ModelOptions
from eigentilt.cli.terminal import GATE_FAILED, UNUSABLE_INPUT, note, print_result
from eigentilt.errors import InputError
from eigentilt.report.numbers import counted


def scan(
    *images: Path,
    detector: Path | None = None,
    model: ModelOptions = USUAL_MODEL,
    false_alarm_rate: float = 0.05,
    fail_on_flag: bool = False,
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
    scheduler
        The address of a Dask scheduler, whose workers then do the work.
    json
        Write one JSON object for each file.
    """
    files = image_files(images)
    from eigentilt.io.detectors import DetectorSpec
    from eigentilt.vision import Detector
    from eigentilt.vision.conformal import check_rate

    runner = Runner(DetectorSpec.read(detector, model.spec()), scheduler)
    classifier, calibration = runner.loaded.model, runner.loaded.calibration
    check_rate(false_alarm_rate, calibration.n_images)
    source = str(detector or f"shipped for {classifier.name}")
    (note if json else print_result)(
        f"Calibration: {source}, from {calibration.n_images:,} clean images ({calibration.description}). "
        f"The {100 * false_alarm_rate:g}% false-alarm rate holds for images like those."
    )

    tally: Counter[str] = Counter()
    work = partial(Detector.scan, false_alarm_rate=false_alarm_rate)
    for file, result in runner.each_image(files, work, doing="Scanning", batch_size=16):
        record: dict[str, object]
        if isinstance(result, InputError):
            verdict, record, line = "error", {"error": str(result)}, str(result)
        else:
            verdict = "flagged" if result.flagged else "passed"
            record = asdict(result) | {
                "label_name": classifier.class_name(result.label),
                "calibration": source,
            }
            line = f"p = {result.p_value:.3f}  {file.path}: {classifier.described(result.label)}"
        tally[verdict] += 1
        print_result(
            {"file": str(file.path), "verdict": verdict} | record if json else f"{verdict:<8} {line}"
        )

    screened = len(files) - tally["error"]
    (note if json else print_result)(
        f"{tally['flagged']:,} of {counted(screened, 'image')} flagged; clean ones would raise about "
        f"{screened * false_alarm_rate:.3g} alarms."
        + (f" {counted(tally['error'], 'file')} could not be screened." if tally["error"] else "")
    )
    if tally["error"]:
        return UNUSABLE_INPUT
    return GATE_FAILED if fail_on_flag and tally["flagged"] else 0
