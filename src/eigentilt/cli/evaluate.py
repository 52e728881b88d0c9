"""eigentilt evaluate"""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from eigentilt.cli.image_files import image_files, leave_out
from eigentilt.cli.imports import importing
from eigentilt.cli.model_options import (
    USUAL_MODEL,
    USUAL_STAND_IN,
    USUAL_WITNESS,
    ModelOptions,
    StandInOptions,
    WitnessOptions,
    loaded_detector,
)
from eigentilt.cli.progress import progress_bars
from eigentilt.cli.terminal import UNUSABLE_INPUT, print_result
from eigentilt.cli.whole_numbers import OptionalWhole
from eigentilt.errors import InputError
from eigentilt.formatting import paragraph

if TYPE_CHECKING:
    from eigentilt.vision import Attack, Detector, FileError


def evaluate(
    *images: Path,
    out: Path,
    detector: list[Path] | None = None,
    model: ModelOptions = USUAL_MODEL,
    witness: WitnessOptions = USUAL_WITNESS,
    stand_in: StandInOptions = USUAL_STAND_IN,
    labels: Path | None = None,
    suite: str = "all",
    attacked: list[Path] | None = None,
    adaptive: OptionalWhole = None,
    false_alarm_rate: float = 0.05,
    json: bool = False,
) -> int:
    """Attack a model on your clean images, and measure a detector beside two baselines.

    Parameters
    ----------
    images
        Files or folders of clean images.
    out
        A folder for the results. Name it again to resume, or to reuse its attacks for another detector.
    detector
        A file from `eigentilt calibrate`; repeat the option to compare several. Without it, the calibration
        that ships for the model is used.
    labels
        A CSV file with the columns `file` and `label`, a class's index or name; or a folder that has a folder
        for each class. Misclassified images are then not attacked.
    suite
        The attacks to run: `all`, `none`, or some of deepfool, cw-0, cw-10, jsma, fgsm-4, pgd-4, pgd-16 and
        pgd-8-targeted, with commas between. A method of `eigentilt attack` runs with its defaults.
    attacked
        A folder of attacked images that you made elsewhere. The option can be repeated.
    adaptive
        How many images to attack through each detector, with its witness private and with all known. By
        default 24, or 0 with `--suite none`.
    false_alarm_rate
        The share of clean images that may be flagged.
    json
        Write the figures as one JSON object.
    """
    files, errors = image_files(images), list["FileError"]()
    elsewhere = {name: image_files([path]) for name, path in _by_name(attacked or []).items()}
    with importing():
        from eigentilt.workflows.evaluate import evaluate_files

    attacks, detectors = _chosen(suite), _detectors(detector, model, witness)
    classifier = next(iter(detectors.values())).model
    with progress_bars() as progress:
        evaluation = evaluate_files(
            classifier,
            files,
            out,
            detectors,
            labels=labels,
            attacks=attacks,
            attacked=elsewhere,
            adaptive=adaptive,
            stand_in=stand_in.beside(classifier),
            false_alarm_rate=false_alarm_rate,
            progress=progress,
            on_error=partial(leave_out, errors),
        )
    if json:
        print_result(evaluation.to_dict())
    else:
        print(evaluation, paragraph(f"Intervals, sizes and ROC curves: {out / 'report.html'}"), sep="\n\n")
    return UNUSABLE_INPUT if errors else 0


def _detectors(
    paths: Sequence[Path] | None, model: ModelOptions, witness: WitnessOptions
) -> dict[str, "Detector"]:
    """They share one model. Among several, the witness's options are for those that have one."""
    from eigentilt.io.detectors import read_calibration

    if not paths:
        return {"shipped": loaded_detector(None, model.spec(), witness)}
    calibrations = {path: read_calibration(path) for path in paths}
    if len({str(each.model.preprocessing) for each in calibrations.values()}) > 1:
        raise InputError("These detectors screen different pixels. Evaluate them one at a time.")
    witnessed = [path for path in paths if calibrations[path].witness] or paths
    shared = model.spec().completed(calibrations[paths[0]].model).load()
    return {
        name: loaded_detector(path, shared, witness if path in witnessed else USUAL_WITNESS)
        for name, path in _by_name(paths).items()
    }


def _by_name(paths: Sequence[Path]) -> dict[str, Path]:
    """Their last parts as names, where that tells them apart from each other and from the built-in ones."""
    from eigentilt.vision.evaluation.scoring import BASELINES
    from eigentilt.vision.evaluation.suite import HARMLESS, STANDARD_SUITE

    names = Counter([*BASELINES, *HARMLESS, *STANDARD_SUITE, "", *(path.name for path in paths)])
    return {path.name if names[path.name] == 1 else f"{path}/": path for path in paths}


def _chosen(suite: str) -> dict[str, "Attack"]:
    from eigentilt.vision import STANDARD_SUITE, Attack, attacks

    names = {"all": [*STANDARD_SUITE], "none": []}.get(suite, [name.strip() for name in suite.split(",")])
    known = {*STANDARD_SUITE, *attacks.METHODS}
    if unknown := [name for name in names if name not in known]:
        raise InputError(f'There is no attack "{unknown[0]}". Choose from {", ".join(sorted(known))}.')
    return {name: STANDARD_SUITE.get(name) or Attack(name) for name in names}
