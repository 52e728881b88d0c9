"""eigentilt kp"""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from eigentilt.cli.image_files import image_files
from eigentilt.cli.image_run import Runner
from eigentilt.cli.model_options import USUAL_MODEL, ModelOptions
from eigentilt.cli.terminal import UNUSABLE_INPUT, print_result
from eigentilt.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

    from eigentilt.report.kp import Panel
    from eigentilt.vision import Classifier, KPPoint


def kp(
    *images: Path,
    model: ModelOptions = USUAL_MODEL,
    report: Path | None = None,
    scheduler: str | None = None,
    json: bool = False,
) -> int:
    """The (k, p) point of Jere et al. for each image.

    k is the largest number of row components at which the prediction differs from the full image's, and p is
    the probability of the class that wins there.

    Parameters
    ----------
    images
        Files or folders.
    report
        An HTML file to write, with each image's reconstructions and its class probabilities by rank.
    scheduler
        The address of a Dask scheduler, whose workers then do the work.
    json
        Write one JSON object for each file.
    """
    files = image_files(images)
    from eigentilt.io.atomic import require_report, write_whole
    from eigentilt.io.images import shown_pixels

    if report:
        from eigentilt.report.kp import kp_page

        require_report(report)
    runner, panels, errors = Runner(model.spec(), scheduler), [], []
    classifier = runner.loaded
    try:
        for file, result in runner.each_image(
            files, shown_pixels, _with_panels if report else _points, doing="(k, p)", batch_size=1
        ):
            if isinstance(result, InputError):
                errors.append(str(result))
                print_result({"file": str(file.path), "error": str(result)} if json else f"error    {result}")
                continue
            point, panel = result
            if panel:
                panels.append(replace(panel, name=str(file.path)))
            record = {
                "file": str(file.path),
                **asdict(point),
                "label_name": classifier.class_name(point.label),
            }
            print_result(record if json else _line(classifier, file.path, point))
    finally:  # an interrupted run keeps what it finished
        if report and (finished := len(panels) + len(errors)):
            if finished < len(files):
                errors.append(
                    f"{len(files) - finished:,} of {len(files):,} files, since the run was stopped."
                )
            write_whole(report, kp_page(classifier, panels, errors).encode())
    return UNUSABLE_INPUT if errors else 0


def _points(model: "Classifier", images: list["Tensor"]) -> list[tuple["KPPoint", "Panel | None"]]:
    from eigentilt.vision import kp_points

    return [(kp_points(model, image[None].to(model.device))[0], None) for image in images]


def _with_panels(model: "Classifier", images: list["Tensor"]) -> list[tuple["KPPoint", "Panel | None"]]:
    from eigentilt.report.kp import kp_panel
    from eigentilt.vision import kp_curves

    curves = [kp_curves(model, image[None].to(model.device))[0] for image in images]
    curves = [replace(curve, probabilities=curve.probabilities.cpu()) for curve in curves]
    return [
        (curve.point, kp_panel(model, "", image, curve)) for image, curve in zip(images, curves, strict=True)
    ]


def _line(model: "Classifier", path: Path, point: "KPPoint") -> str:
    change = f"turns into {model.described(point.label_at_k)}" if point.k else "holds at every rank"
    return f"k = {point.k:<3}  p = {point.p:.3f}  {path}: {model.described(point.label)} {change}"
