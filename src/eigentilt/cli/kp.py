"""eigentilt kp"""

from dataclasses import asdict
from functools import partial
from pathlib import Path

from eigentilt.cli.image_run import DEFAULT_MODEL, described, for_each_image, image_files
from eigentilt.cli.terminal import UNUSABLE_INPUT, print_result
from eigentilt.errors import InputError


def kp(*images: Path, model: str = DEFAULT_MODEL, json: bool = False) -> int:
    """The (k, p) point of Jere et al. for each image.

    k is the largest number of row components at which the prediction differs from the full image's, and p is
    the probability of the class that wins there.

    Parameters
    ----------
    images
        Files or folders.
    model
        A timm model.
    json
        Write one JSON object for each file.
    """
    files = image_files(images)
    from eigentilt.vision import kp_points, load_classifier

    classifier, status = load_classifier(model), 0
    for file, point in for_each_image(
        files, classifier, partial(kp_points, classifier), doing="(k, p)", batch_size=1
    ):
        record: dict[str, object]
        if isinstance(point, InputError):
            record, line, status = {"error": str(point)}, f"error    {point}", UNUSABLE_INPUT
        else:
            change = (
                f"turns into {described(classifier, point.label_at_k)}" if point.k else "holds at every rank"
            )
            record = asdict(point) | {"label_name": classifier.class_name(point.label)}
            label = described(classifier, point.label)
            line = f"k = {point.k:<3}  p = {point.p:.3f}  {file.path}: {label} {change}"
        print_result({"file": str(file.path)} | record if json else line)
    return status
