"""`Detector.scan_files`, which the command and the service both go through."""

from collections.abc import Generator, Iterable, Iterator, Sized
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from eigentilt.io.atomic import require_report, write_whole
from eigentilt.io.batches import Job, read_source
from eigentilt.io.folders import ImageFile, image_files
from eigentilt.vision import Detector, FileError, FileVerdict, Verdict
from eigentilt.vision.detection.conformal import check_rate
from eigentilt.vision.detection.detector import SHIPPED_SOURCE
from eigentilt.vision.networks.classifier import preprocessing_of
from eigentilt.vision.preprocessing.readings import Readings
from eigentilt.vision.progress import Progress
from eigentilt.workflows.runner import each_result

BATCH_SIZE = 32  # keeps the cores busy, and is all that an interruption loses
Scanned = tuple[ImageFile, Verdict | FileError]


def scan_files(
    detector: Detector,
    items: Any,
    rate: float,
    report: str | Path | None,
    scheduler: str | None,
    progress: Progress,
) -> Generator[FileVerdict | FileError, None, None]:
    check_rate(rate, detector.calibration.n_images)
    if report:
        require_report(Path(report))
    files, work = image_files(items), partial(detector.scan_readings, false_alarm_rate=rate)
    job = Job(preprocessing_of(detector.model), Readings.of, work)
    results: Iterable[Scanned] = each_result(files, job, BATCH_SIZE, "Scanning", progress, scheduler)
    if report:
        results = _reported(
            detector, results, rate, Path(report), len(files) if isinstance(files, Sized) else 0
        )
    source = source_of(detector)
    return (
        result
        if isinstance(result, FileError)
        else FileVerdict(**vars(result), file=file.name, calibration=source)
        for file, result in results
    )


def source_of(detector: Detector) -> str:
    return f"shipped for {detector.model.name}" if detector.source == SHIPPED_SOURCE else detector.source


def _reported(
    detector: Detector, results: Iterable[Scanned], rate: float, path: Path, total: int
) -> Iterator[Scanned]:
    """Pass the results on, and then write the page of those that were finished."""
    from eigentilt.report.scan import scan_page

    verdicts: dict[str, tuple[ImageFile, Verdict]] = {}
    errors: list[str] = []

    def as_scored(name: str) -> Tensor:
        file, verdict = verdicts[name]
        readings: Readings = read_source(file, preprocessing_of(detector.model), Readings.of)
        return readings.images.get(verdict.reading, readings.images[None])

    try:
        for place, (file, result) in enumerate(results):
            if isinstance(result, FileError):
                errors.append(result.error)
            else:  # two uploads may have one name
                verdicts[f"{file.name} (item {place})" if file.name in verdicts else file.name] = file, result
            yield file, result
    finally:
        if done := len(verdicts) + len(errors):
            pairs = [(name, verdict) for name, (_, verdict) in verdicts.items()]
            page = scan_page(
                detector, pairs, errors, as_scored, false_alarm_rate=rate, n_files=max(total, done)
            )
            write_whole(path, page.encode())
