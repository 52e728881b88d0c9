"""eigentilt calibrate"""

from functools import partial
from pathlib import Path

from eigentilt.cli.image_files import image_files, leave_out
from eigentilt.cli.model_options import USUAL_MODEL, USUAL_WITNESS, ModelOptions, WitnessOptions
from eigentilt.cli.progress import progress_bars
from eigentilt.cli.terminal import UNUSABLE_INPUT, print_result
from eigentilt.formatting import paragraph, printable

WITNESS_ADVICE = (
    "A witness, a second classifier with the same classes, would catch more. "
    "For ImageNet's classes, add --witness mobilenetv3_large_100.ra_in1k."
)


def calibrate(
    *images: Path,
    out: Path,
    model: ModelOptions = USUAL_MODEL,
    witness: WitnessOptions = USUAL_WITNESS,
    method: str = "probes",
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
        The kind of detector. `kp` is that of Jere et al.: AdaBoost on the (k, p) point. It is much slower,
        and misses confident attacks.
    attacked
        For `kp`, a folder of attacked images to train on; the option can be repeated. Without it, a third
        of the clean images are attacked with DeepFool, Carlini–Wagner and JSMA.
    false_alarm_rate
        The rate to check the sample's size against. The detector serves any rate that its size allows.
    description
        What the images are. Every scan shows it. By default, the names of the files or folders.
    """
    files, training = image_files(images), image_files(attacked) if attacked else None
    from eigentilt.vision import FileError
    from eigentilt.vision.networks.wording import preprocessing_line
    from eigentilt.workflows.calibrate import calibrate_files

    classifier, errors = model.spec().load(), list[FileError]()
    names = ", ".join(path.resolve().name for path in images[:3]) + (", …" if len(images) > 3 else "")
    with progress_bars() as progress:
        detector = calibrate_files(
            classifier,
            files,
            out,
            witness=witness.beside(classifier),
            method=method,
            attacked=training,
            false_alarm_rate=false_alarm_rate,
            description=printable(description or names),
            progress=progress,
            on_error=partial(leave_out, errors),
        )
    low, high = detector.calibration.rate_interval(false_alarm_rate)
    print_result(preprocessing_line(classifier))
    print(detector)
    advice = (
        f"Wrote {out}. At a chosen rate of {100 * false_alarm_rate:g}%, this sample's size leaves the true "
        f"rate between {100 * low:.2g}% and {100 * high:.2g}% (95% interval). More images narrow it. The "
        "rate holds for images like these. They must not be the model's training images: it is surer of "
        "those, so new images would raise more alarms."
    )
    print(paragraph(advice))
    if "witness" in detector.calibration.scorer.uses and not detector.witness:
        print(paragraph(WITNESS_ADVICE))
    return UNUSABLE_INPUT if errors else 0
