"""eigentilt calibrate"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from eigentilt.cli.image_files import clean_files, image_files
from eigentilt.cli.image_run import Reader
from eigentilt.cli.model_options import USUAL_MODEL, USUAL_WITNESS, ModelOptions, WitnessOptions
from eigentilt.cli.progress import progress_bars
from eigentilt.cli.terminal import UNUSABLE_INPUT, print_result
from eigentilt.errors import InputError
from eigentilt.formatting import counted, paragraph, printable

if TYPE_CHECKING:
    from eigentilt.io.folders import ImageFile

WITNESS_ADVICE = (
    "A witness, a second classifier with the same classes, would catch more. "
    "For ImageNet's classes, add --witness mobilenetv3_large_100.ra_in1k."
)


def calibrate(
    *images: Path,
    out: Path,
    model: ModelOptions = USUAL_MODEL,
    witness: WitnessOptions = USUAL_WITNESS,
    method: Literal["probes", "kp"] = "probes",
    attacked: list[Path] | None = None,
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
    method
        `kp` is the detector of Jere et al.: AdaBoost on the (k, p) point. It is much slower, and misses
        confident attacks.
    attacked
        For `kp`, a folder of attacked images to train on; the option can be repeated. Without it, a third
        of the clean images are attacked with DeepFool, Carlini–Wagner and JSMA.
    false_alarm_rate
        The rate to check the sample's size against. The detector serves any rate that its size allows.
    description
        What the images are. Every scan shows it. By default, the names of the files or folders.
    """
    if attacked and method != "kp":
        raise InputError("Only --method kp trains on attacked images. The default needs clean ones alone.")
    if witness != USUAL_WITNESS and method != "probes":
        raise InputError("--method kp uses no witness.")
    files, attacked_files = clean_files(images, attacked), image_files(attacked) if attacked else None
    from eigentilt import vision
    from eigentilt.io.atomic import require_writable
    from eigentilt.io.detectors import read_calibration, save_detector
    from eigentilt.vision.detection.conformal import check_rate
    from eigentilt.vision.networks.wording import preprocessing_line
    from eigentilt.vision.preprocessing.readings import Readings

    check_rate(false_alarm_rate, len(files))
    require_writable(out)
    if out.exists():
        try:
            read_calibration(out)
        except InputError as error:
            raise InputError(f"{out}: it exists and is not a detector file. Name another.") from error
    witness_spec, classifier = witness.stated(), model.spec().load()
    reader = Reader(classifier)

    def batches(found: Sequence["ImageFile"], doing: str) -> Iterator[Readings]:
        return (readings for _, readings in reader.named(found, Readings.of, doing))

    clean = batches(files, "Calibrating")
    names = ", ".join(path.resolve().name for path in images[:3]) + (", …" if len(images) > 3 else "")
    description = printable(description or names)
    if method == "probes":
        second = witness_spec.beside(classifier) if witness_spec else None
        detector = vision.calibrate(classifier, clean, witness=second, description=description)
    else:
        given = batches(attacked_files, "Training") if attacked_files else None
        with progress_bars() as progress:
            detector = vision.train_kp_detector(
                classifier, clean, given, description=description, progress=progress
            )
    calibration = detector.calibration
    low, high = calibration.rate_interval(false_alarm_rate)
    save_detector(detector, out)

    n_scores = len(calibration.scores)
    networks = {"Model": classifier, "Witness": detector.witness}
    print_result(preprocessing_line(classifier))
    for text in (
        f"Wrote {out} from {calibration.n_images:,} clean images: "
        f"{calibration.n_images - n_scores:,} fit the score and {n_scores:,} are ranked. "
        f"Dropped {counted(calibration.n_duplicates, 'duplicate')}.",
        *(f"{role}: {each.name} ({each.settings})." for role, each in networks.items() if each),
        f"At a chosen rate of {100 * false_alarm_rate:g}%, this sample's size leaves the true rate "
        f"between {100 * low:.2g}% and {100 * high:.2g}% (95% interval). More images narrow it.",
        "The rate holds for images like these. They must not be the model's training images: it is surer of "
        "those, so new images would raise more alarms.",
    ):
        print(paragraph(text))
    if method == "probes" and not detector.witness:
        print(paragraph(WITNESS_ADVICE))
    return UNUSABLE_INPUT if reader.unreadable else 0
