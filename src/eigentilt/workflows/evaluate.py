"""Evaluate on files, into a folder."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from eigentilt.io.evaluations import EvaluationFolder
from eigentilt.io.folders import image_files
from eigentilt.io.labels import read_labels
from eigentilt.report.evaluation import evaluation_page
from eigentilt.vision import Classifier, Detector, Evaluation, FileError, evaluate
from eigentilt.vision.evaluation.examples import Labels
from eigentilt.vision.networks.classifier import preprocessing_of, ready
from eigentilt.vision.preprocessing.uncropping import Cropped
from eigentilt.vision.scorers.custom import ScoringFunction
from eigentilt.workflows.runner import OnError, clean_files, logger, readable, warn_of


def evaluate_files(
    model: Classifier,
    items: Any,
    out: str | Path,
    detectors: Mapping[str, Detector | ScoringFunction] | None = None,
    *,
    labels: str | Path | Labels | None = None,
    attacked: Mapping[str, Any] | None = None,
    on_error: OnError = warn_of,
    **options: Any,
) -> Evaluation:
    """Attack a model on clean files and measure detectors, as `eigentilt evaluate` does.

    Parameters
    ----------
    model
        A classifier with a pre-processing.
    items
        A path, a folder, bytes, a binary file object or a PIL image, or any iterable of those.
        Attacked images that eigentilt wrote among them are passed over.
    out
        A folder for `report.html`, `results.json`, `scores.csv` and the attacked images. Name it again to
        resume, or to reuse its attacks for another detector.
    detectors
        Detectors or scoring functions, by name.
    labels
        A CSV file with the columns `file` and `label`, a folder that has a folder for each class, or labels
        as for `evaluate`.
    attacked
        Files or folders that were attacked elsewhere, by a name for each set.
    on_error
        Called with a `FileError` for each file that can't be read. By default a warning is logged.
    **options
        `attacks`, `adaptive`, `stand_in`, `baselines`, `false_alarm_rate` and `progress`, as for `evaluate`.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> vision.evaluate_files(model, "uploads", "results", {"mine": detector}, attacks={}).n_photographs
    4
    """
    elsewhere = {name: list(image_files(each)) for name, each in (attacked or {}).items()}
    files, folder, unreadable = clean_files(items, chain(*elsewhere.values())), EvaluationFolder(out), []
    if isinstance(labels, str | Path):
        classes = len(ready(model).response(preprocessing_of(model).shape))
        labels = read_labels(Path(labels), [Path(file.name) for file in files], model.class_names, classes)

    def leave_out(error: FileError) -> None:
        unreadable.append((error.file, error.error.removeprefix(f"{error.file}: ").rstrip(".")))
        on_error(error)

    clean = readable(files, model, Cropped.of, leave_out)
    sets = {name: readable(each, model, Cropped.of, leave_out) for name, each in elsewhere.items()}
    evaluation = evaluate(model, clean, detectors, labels=labels, attacked=sets, store=folder, **options)
    evaluation.left_out.extend(unreadable)
    if earlier := folder.write_results(evaluation, evaluation_page(evaluation)):
        logger.warning("The results that were in %s are now in %s.", out, earlier)
    return evaluation
