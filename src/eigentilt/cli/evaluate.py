"""eigentilt evaluate"""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from eigentilt.cli.image_files import clean_files, image_files
from eigentilt.cli.image_run import Reader
from eigentilt.cli.imports import importing
from eigentilt.cli.model_options import (
    USUAL_MODEL,
    USUAL_STAND_IN,
    USUAL_WITNESS,
    ModelOptions,
    StandInOptions,
    WitnessOptions,
    detector_spec,
)
from eigentilt.cli.progress import progress_bars
from eigentilt.cli.terminal import UNUSABLE_INPUT, note, print_groups, print_result
from eigentilt.cli.whole_numbers import OptionalWhole
from eigentilt.errors import InputError
from eigentilt.formatting import counted

if TYPE_CHECKING:
    from eigentilt.vision import Attack, Detector, Evaluation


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
        pgd-8-targeted, with commas between.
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
    files = clean_files(images, attacked)
    elsewhere = {name: image_files([path]) for name, path in _by_name(attacked or []).items()}
    with importing():
        from eigentilt import vision
        from eigentilt.io.evaluation_results import results_of
        from eigentilt.io.evaluations import REPORT, EvaluationFolder
        from eigentilt.io.labels import read_labels
        from eigentilt.report.evaluation import evaluation_page
        from eigentilt.vision.networks.classifier import preprocessing_of
        from eigentilt.vision.preprocessing.uncropping import Cropped

    attacks, folder = _chosen(suite), EvaluationFolder(out)
    stand_in_spec, detectors = stand_in.stated(), _detectors(detector, model, witness)
    classifier = next(iter(detectors.values())).model
    classes = len(classifier.response(preprocessing_of(classifier).shape))
    paths = [file.path for file in files]
    true_classes = read_labels(labels, paths, classifier.class_names, classes) if labels else None
    for advice in {each.outdated for each in detectors.values()} - {None}:
        note(str(advice))
    reader = Reader(classifier)
    with progress_bars() as progress:
        evaluation = vision.evaluate(
            classifier,
            reader.named(files, Cropped.of),
            detectors,
            labels=true_classes,
            attacks=attacks,
            attacked={name: reader.named(each, Cropped.of) for name, each in elsewhere.items()},
            adaptive=adaptive,
            stand_in=stand_in_spec.beside(classifier) if stand_in_spec else None,
            false_alarm_rate=false_alarm_rate,
            store=folder,
            progress=progress,
        )
    evaluation.left_out.extend(reader.unreadable)
    if earlier := folder.write_results(evaluation, evaluation_page(evaluation)):
        note(f"The results that were in {out} are now in {earlier}.")
    if json:
        print_result(results_of(evaluation))
    else:
        print_groups(
            [item] for item in (*_summary(evaluation), f"Intervals, sizes and ROC curves: {out / REPORT}")
        )
    return UNUSABLE_INPUT if reader.unreadable else 0


def _detectors(
    paths: Sequence[Path] | None, model: ModelOptions, witness: WitnessOptions
) -> dict[str, "Detector"]:
    """Among several, the witness's options are for those that have one."""
    from eigentilt.io.detectors import read_calibration

    if not paths:
        return {"shipped": detector_spec(None, model, witness).load()}
    witnessed = [path for path in paths if read_calibration(path).witness] or paths
    specs = {
        name: detector_spec(path, model, witness if path in witnessed else USUAL_WITNESS)
        for name, path in _by_name(paths).items()
    }
    if len({str(spec.calibration.model.preprocessing) for spec in specs.values()}) > 1:
        raise InputError("These detectors screen different pixels. Evaluate them one at a time.")
    shared = next(iter(specs.values())).model.load()
    return {name: spec.around(shared) for name, spec in specs.items()}


def _by_name(paths: Sequence[Path]) -> dict[str, Path]:
    """Their last parts as names, where that tells them apart from each other and from the built-in ones."""
    from eigentilt.vision.evaluation.scoring import BASELINES
    from eigentilt.vision.evaluation.suite import HARMLESS, STANDARD_SUITE

    names = Counter([*BASELINES, *HARMLESS, *STANDARD_SUITE, "", *(path.name for path in paths)])
    return {path.name if names[path.name] == 1 else f"{path}/": path for path in paths}


def _chosen(suite: str) -> dict[str, "Attack"]:
    from eigentilt.vision import STANDARD_SUITE

    names = {"all": [*STANDARD_SUITE], "none": []}.get(suite, [name.strip() for name in suite.split(",")])
    if unknown := [name for name in names if name not in STANDARD_SUITE]:
        raise InputError(f'The suite has no attack "{unknown[0]}". It has {", ".join(STANDARD_SUITE)}.')
    return {name: STANDARD_SUITE[name] for name in names}


def _summary(evaluation: "Evaluation") -> Iterator[str | list[list[str]]]:
    from eigentilt.vision.evaluation.wording import HARMLESS_NAMES, attackers_knowledge, value

    text = f"{evaluation.model}, on {counted(evaluation.n_photographs, 'example')}."
    if evaluation.n_misclassified:
        text += f" Misclassified, so not attacked: {evaluation.n_misclassified:,}."
    for reason, count in Counter(reason for _, reason in evaluation.left_out).items():
        text += f" Left out {counted(count, 'image')}: {reason}."
    if on_trust := evaluation.n_on_trust:
        text += f" Taken to fool the model, since no source is among the images: {on_trust:,}."
    rate = evaluation.false_alarm_rate
    yield f"{text} Share flagged at a chosen false-alarm rate of {100 * rate:g}% (AUROC):"

    results = evaluation.detectors.values()
    rows = [["", "Fooled", *evaluation.detectors]]
    for name, attack in evaluation.attacks.items():
        cells = (f"{value(r.caught.get(name), '.0%')} ({value(r.auroc.get(name), '.3f')})" for r in results)
        rows.append([name, value(attack.success, ".0%"), *cells])
    if evaluation.attacks:
        rows.append(
            ["Mean", "", *(f"{value(r.mean_caught, '.0%')} ({value(r.mean_auroc, '.3f')})" for r in results)]
        )
    for kind, name in HARMLESS_NAMES.items():
        rows.append([name, "", *(value(r.false_alarms.get(kind), ".0%") + 8 * " " for r in results)])
    yield rows
    for each in evaluation.adaptive:
        yield (
            f"{each.detector}, against an attacker who knows {attackers_knowledge(each)}: "
            f"{each.through.value:.0%} of {counted(each.through.count, 'image')} fool the model and pass."
        )
    if not all(result.false_alarms for result in results):
        yield f"The baselines need {1 / rate:.0f} images or more for a threshold at that rate."
