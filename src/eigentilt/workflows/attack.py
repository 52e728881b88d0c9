"""Attack files into a folder, with a manifest."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from eigentilt.errors import InputError
from eigentilt.io.batches import Job
from eigentilt.io.folders import image_files
from eigentilt.io.images import attacked_file
from eigentilt.io.manifests import AttackFolder
from eigentilt.vision import Attack, Classifier, Detector, FileError, FileOutcome
from eigentilt.vision.networks.classifier import preprocessing_of, ready
from eigentilt.vision.preprocessing.uncropping import Cropped
from eigentilt.vision.progress import Progress, no_progress
from eigentilt.workflows.runner import each_result

BATCH_SIZE = 8  # all that an interruption loses


def attack_files(
    victim: Classifier | Detector,
    items: Any,
    out: str | Path,
    attack: Attack | str = "pgd",
    *,
    stand_in: Classifier | None = None,
    scheduler: str | None = None,
    progress: Progress = no_progress,
    on_result: Callable[[FileOutcome], None] = lambda _: None,
) -> list[FileOutcome]:
    """Write adversarial PNG files and a manifest, as `eigentilt attack` does.

    A file is written only if it fools the model through its whole pre-processing.

    Parameters
    ----------
    victim
        A classifier with a pre-processing, or a detector for the adaptive attack.
    items
        A path, a folder, bytes, a binary file object or a PIL image, or any iterable of those.
    out
        A new or empty folder.
    attack
        An `Attack` with its settings, or a method's name for its defaults.
    stand_in
        The network that an adaptive attacker has in place of the detector's witness.
    scheduler
        The address of a Dask scheduler, whose workers then do the work. The items must be paths.
    progress
        Called with what is being done, the count finished and the total.
    on_result
        Called with each outcome as soon as its file is written.

    Returns
    -------
    list of FileOutcome
        One for each file, in order.

    Examples
    --------
    >>> outcomes = vision.attack_files(model, "uploads", "attacked", vision.Attack("pgd", budget=16 / 255))
    >>> [outcome.success for outcome in outcomes]
    [True, True, True, True]
    """
    attack = attack if isinstance(attack, Attack) else Attack(attack)
    if not attack.needs_detector and (isinstance(victim, Detector) or stand_in):
        raise InputError(f"{attack.method} attacks a model alone, and takes no detector or stand-in.")
    settings = {"method": attack.method} | attack.settings
    if isinstance(victim, Detector):
        settings |= {"detector": victim.source, "stand_in": stand_in and stand_in.name}
    model, files = victim.model if isinstance(victim, Detector) else ready(victim), image_files(items)
    folder = AttackFolder(Path(out), model, settings)
    job = Job(preprocessing_of(model), Cropped.of, partial(_attacked, attack, victim, model, stand_in))
    try:
        for file, result in each_result(files, job, BATCH_SIZE, "Attacking", progress, scheduler):
            outcome, png = (
                (FileOutcome(error=result.error), None) if isinstance(result, FileError) else result
            )
            on_result(folder.add(file, outcome, png))
    finally:  # an interrupted run keeps what it finished
        folder.write_manifest()
    return folder.outcomes


def _attacked(
    attack: Attack,
    victim: Classifier | Detector,
    model: Classifier,
    stand_in: Classifier | None,
    sources: list[Cropped],
) -> list[tuple[FileOutcome, bytes | None]]:
    images, results = torch.stack([source.image for source in sources]).to(model.device), []
    for source, attempt in zip(sources, attack(victim, images, stand_in), strict=True):
        outcome, png = attacked_file(model, source.image, source.surroundings, attempt)
        p_value = (
            victim.calibration.p_value(victim.assess(outcome.image[None])[0].score)
            if isinstance(victim, Detector)
            else None
        )
        results.append((FileOutcome(outcome.facts(), p_value, change=outcome.change(model.described)), png))
    return results
