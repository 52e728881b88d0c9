"""Calibrate on files, and save the detector."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from eigentilt.errors import InputError
from eigentilt.io.atomic import require_writable
from eigentilt.io.detectors import read_calibration, save_detector
from eigentilt.io.folders import image_files
from eigentilt.vision import Classifier, Detector, calibrate
from eigentilt.vision.detection.conformal import check_rate
from eigentilt.vision.networks.classifier import ready
from eigentilt.vision.preprocessing.readings import Readings
from eigentilt.vision.progress import Progress, no_progress
from eigentilt.workflows.runner import OnError, clean_files, readable, warn_of


def calibrate_files(
    model: Classifier,
    items: Any,
    out: str | Path | None = None,
    *,
    attacked: Any = None,
    false_alarm_rate: float = 0.05,
    progress: Progress = no_progress,
    on_error: OnError = warn_of,
    **options: Any,
) -> Detector:
    """Make a detector from clean files and save it, as `eigentilt calibrate` does.

    Parameters
    ----------
    model
        A classifier with a pre-processing.
    items
        A path, a folder, bytes, a binary file object or a PIL image, or any iterable of those.
        Attacked images that eigentilt wrote among them are passed over.
    out
        The detector file to write, if any. It may replace an earlier one, but no other file.
    attacked
        Attacked files to train on, for a method that learns from them.
    false_alarm_rate
        The rate to check the number of images against. The detector serves any rate that this allows.
    progress
        Called with what is being done, the count finished and the total.
    on_error
        Called with a `FileError` for each file that can't be read. By default a warning is logged.
    **options
        `witness`, `score`, `method` and `description`, as for `calibrate`.

    Returns
    -------
    Detector

    Examples
    --------
    >>> vision.calibrate_files(model, "clean", "detector.json").calibration.n_images
    30
    """
    model, training = ready(model), list(image_files(() if attacked is None else attacked))
    files = clean_files(items, training)
    check_rate(false_alarm_rate, len(files))
    if out is not None:
        _require_replaceable(Path(out))
    clean, given = (
        (readings for _, readings in readable(found, model, Readings.of, on_error, doing, progress))
        for found, doing in ((files, "Calibrating"), (training, "Training"))
    )
    detector = calibrate(model, clean, attacked=given if training else None, progress=progress, **options)
    check_rate(false_alarm_rate, detector.calibration.n_images)
    if out is None:
        return detector
    save_detector(detector, out)
    return replace(detector, source=str(out))


def _require_replaceable(path: Path) -> None:
    require_writable(path)
    if path.exists():
        try:
            read_calibration(path)
        except InputError as error:
            raise InputError(f"{path}: it exists and is not a detector file. Name another.") from error
