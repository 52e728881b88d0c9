"""eigentilt kp"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from eigentilt.cli.image_run import for_each_image, image_files
from eigentilt.cli.model_options import USUAL_MODEL, ModelOptions
from eigentilt.cli.terminal import UNUSABLE_INPUT, print_result
from eigentilt.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

    from eigentilt.vision import Classifier, KPPoint


def kp(
    *images: Path, model: ModelOptions = USUAL_MODEL, report: Path | None = None, json: bool = False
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
    json
        Write one JSON object for each file.
    """
    files = image_files(images)
    from eigentilt.io.atomic import require_report, write_whole
    from eigentilt.vision import KPCurve, kp_curves, kp_points

    if report:
        from eigentilt.report.kp import kp_page, kp_panel

        require_report(report)
    classifier, panels, errors = model.spec().load(), [], []

    def work(batch: "Tensor") -> list[tuple["Tensor", "KPPoint | KPCurve"]]:
        return list(zip(batch, (kp_curves if report else kp_points)(classifier, batch), strict=True))

    for file, result in for_each_image(files, classifier, work, doing="(k, p)", batch_size=1):
        if isinstance(result, InputError):
            errors.append(str(result))
            print_result({"file": str(file.path), "error": str(result)} if json else f"error    {result}")
            continue
        image, point = result
        if isinstance(point, KPCurve):
            panels.append(kp_panel(classifier, str(file.path), image, point))
            point = point.point
        record = {"file": str(file.path)} | asdict(point) | {"label_name": classifier.class_name(point.label)}
        print_result(record if json else _line(classifier, file.path, point))
    if report:
        write_whole(report, kp_page(classifier, panels, errors).encode())
    return UNUSABLE_INPUT if errors else 0


def _line(model: "Classifier", path: Path, point: "KPPoint") -> str:
    change = f"turns into {model.described(point.label_at_k)}" if point.k else "holds at every rank"
    return f"k = {point.k:<3}  p = {point.p:.3f}  {path}: {model.described(point.label)} {change}"
