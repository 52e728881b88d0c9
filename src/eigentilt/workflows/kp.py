"""The (k, p) point of each file."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from eigentilt.io.atomic import require_report, write_whole
from eigentilt.io.batches import Job
from eigentilt.io.folders import image_files
from eigentilt.io.images import shown_pixels
from eigentilt.vision import Classifier, FileError, KPPoint, kp_curves, kp_points
from eigentilt.vision.networks.classifier import preprocessing_of, ready
from eigentilt.vision.progress import Progress, no_progress
from eigentilt.workflows.runner import each_result


@dataclass(frozen=True, repr=False, kw_only=True)
class FileKPPoint(KPPoint):
    """The `KPPoint` of a file that could be read.

    Attributes
    ----------
    file
        Its path, or for an item without one, its position such as `item 0`.
    error
        Always None. A `FileError` has the cause here.

    Examples
    --------
    >>> next(vision.kp_files(model, "uploads")).file
    'uploads/0.png'
    """

    file: str
    error = None

    def to_dict(self) -> dict[str, Any]:
        """The object that `kp --json` prints for the file."""
        return {"file": self.file} | super().to_dict()

    def _line(self, subject: str = "") -> str:
        return super()._line(f"{self.file}: ")


def kp_files(
    model: Classifier,
    items: Any,
    *,
    report: str | Path | None = None,
    scheduler: str | None = None,
    progress: Progress = no_progress,
) -> Generator[FileKPPoint | FileError, None, None]:
    """Find each file's (k, p) point, as `eigentilt kp` does. The work is done as the results are taken.

    Parameters
    ----------
    model
        A classifier with a pre-processing.
    items
        A path, a folder, bytes, a binary file object or a PIL image, or any iterable of those.
    report
        An HTML file to write once the results have been taken, with each image's reconstructions.
    scheduler
        The address of a Dask scheduler, whose workers then do the work. The items must be paths.
    progress
        Called with what is being done, the count finished and the total.

    Yields
    ------
    FileKPPoint or FileError
        One for each file, in order.

    Examples
    --------
    >>> len(list(vision.kp_files(model, "uploads", report="kp.html")))
    4
    """
    if report:
        require_report(Path(report))
    files, panels, errors = list(image_files(items)), [], []
    job = Job(preprocessing_of(ready(model)), shown_pixels, partial(_points, model, bool(report)))
    try:
        for file, result in each_result(files, job, 1, "(k, p)", progress, scheduler):
            if isinstance(result, FileError):
                errors.append(result.error)
                yield result
                continue
            point, panel = result
            if panel:
                panels.append(replace(panel, name=file.name))
            yield FileKPPoint(**vars(point), file=file.name)
    finally:  # an interrupted run keeps what it finished
        if report and (finished := len(panels) + len(errors)):
            if finished < len(files):
                errors.append(
                    f"{len(files) - finished:,} of {len(files):,} files, since the run was stopped."
                )
            from eigentilt.report.kp import kp_page

            write_whole(Path(report), kp_page(model, panels, errors).encode())


def _points(model: Classifier, with_panel: bool, images: list[Tensor]) -> list[tuple[KPPoint, Any]]:
    (image,) = images
    if not with_panel:
        return [(kp_points(model, image[None].to(model.device))[0], None)]
    from eigentilt.report.kp import kp_panel  # Matplotlib is slow to import

    (curve,) = kp_curves(model, image[None].to(model.device))
    return [
        (curve.point, kp_panel(model, "", image, replace(curve, probabilities=curve.probabilities.cpu())))
    ]
