"""eigentilt calibrate"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from eigentilt.cli.image_run import DEFAULT_MODEL, for_each_image, image_files
from eigentilt.cli.terminal import UNUSABLE_INPUT, counted, note, paragraph, printable
from eigentilt.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor


def calibrate(
    *images: Path,
    out: Path,
    model: str = DEFAULT_MODEL,
    false_alarm_rate: float = 0.05,
    description: str | None = None,
) -> int:
    """Make a detector from clean images like your own. They must not be the model's training images.

    Parameters
    ----------
    images
        Files or folders.
    out
        The detector file to write. It may replace an earlier one, but no other file.
    model
        A timm model.
    false_alarm_rate
        The rate to check the sample's size against. The detector serves any rate that its size allows.
    description
        What the images are. Every scan shows it. By default, the names of the files or folders.
    """
    files = image_files(images)
    from eigentilt import vision
    from eigentilt.io.atomic import require_writable
    from eigentilt.io.detectors import read_calibration, save_detector
    from eigentilt.vision.conformal import check_rate

    check_rate(false_alarm_rate, len(files))
    require_writable(out)
    if out.exists():
        try:
            read_calibration(out)
        except InputError as error:
            raise InputError(f"{out}: it exists and is not a detector file. Name another.") from error
    classifier, unreadable = vision.load_classifier(model), []

    def batches() -> Iterator["Tensor"]:
        for file, image in for_each_image(files, classifier, list, doing="Calibrating", batch_size=8):
            if isinstance(image, InputError):
                unreadable.append(file)
                note(f"Left out {image}")
            else:
                yield image[None]

    names = ", ".join(path.resolve().name for path in images[:3]) + (", …" if len(images) > 3 else "")
    detector = vision.calibrate(classifier, batches(), description=printable(description or names))
    calibration = detector.calibration
    low, high = calibration.rate_interval(false_alarm_rate)
    save_detector(detector, out)

    ranked = len(calibration.scores)
    for text in (
        f"Wrote {out} for {classifier.name}, from {calibration.n_images:,} clean images: "
        f"{calibration.n_images - ranked:,} fit the signals and {ranked:,} are ranked. "
        f"Dropped {counted(calibration.n_duplicates, 'duplicate')}.",
        f"At a chosen rate of {100 * false_alarm_rate:g}%, this sample's size leaves the true rate "
        f"between {100 * low:.2g}% and {100 * high:.2g}% (95% interval). More images narrow it.",
        "The rate holds for images like these. They must not be the model's training images: it is surer of "
        "those, so new images would raise more alarms.",
    ):
        print(paragraph(text))
    return UNUSABLE_INPUT if unreadable else 0
