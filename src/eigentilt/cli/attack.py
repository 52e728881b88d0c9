"""eigentilt attack"""

from dataclasses import replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from eigentilt.cli.image_run import Runner, image_files
from eigentilt.cli.model_options import USUAL_MODEL, ModelOptions
from eigentilt.cli.terminal import UNUSABLE_INPUT, print_result
from eigentilt.errors import InputError
from eigentilt.report.numbers import counted

if TYPE_CHECKING:
    from torch import Tensor

    from eigentilt.vision import Attack, Classifier
    from eigentilt.vision.attacks import Outcome


def attack(
    *images: Path,
    out: Path,
    method: Literal["pgd", "fgsm", "deepfool", "cw", "jsma"] = "pgd",
    model: ModelOptions = USUAL_MODEL,
    budget: str | None = None,
    norm: Literal["linf", "l2"] | None = None,
    confidence: float | None = None,
    theta: str | None = None,
    steps: int | None = None,
    target: int | None = None,
    seed: int | None = None,
    scheduler: str | None = None,
    json: bool = False,
) -> int:
    """Write adversarial PNG files and a manifest. A file is written only if it fools the model as saved.

    Parameters
    ----------
    images
        Files or folders.
    out
        A new or empty folder.
    method
        The attack.
    budget
        For pgd and fgsm, the largest change of the resized picture, whose values run from 0 to 1: by default
        4/255 in L∞ and 2 in L2. For jsma, the share of pixels that may change: by default 0.1.
    norm
        For pgd, how the budget is measured: by default linf.
    confidence
        For cw, the lead in logits that the new class must have: by default 0.
    theta
        For jsma, how far one step moves a value: by default 0.1.
    steps
        Gradient steps: by default 10 for pgd and 20 for cw, and at most 50 for deepfool and 200 for jsma.
    target
        The class index to reach, for all but deepfool. Without it, any other class will do.
    seed
        For pgd's random start.
    scheduler
        The address of a Dask scheduler, whose workers then do the work.
    json
        Write each file's manifest entry as a JSON object.
    """
    given = {"budget": _fraction(budget), "theta": _fraction(theta), "norm": norm, "confidence": confidence}
    given |= {"steps": steps, "target": target, "seed": seed}
    files = image_files(images)
    from eigentilt.io.manifests import MANIFEST, AttackFolder
    from eigentilt.vision import Attack

    chosen = Attack(method, **{name: value for name, value in given.items() if value is not None})
    runner = Runner(model.spec(), scheduler)
    classifier = runner.loaded
    folder = AttackFolder(out, classifier, {"method": method} | chosen.settings)
    work = partial(_outcomes, chosen)
    try:
        for file, outcome in runner.each_image(files, work, doing="Attacking", batch_size=8):
            if isinstance(outcome, InputError):
                entry, line = folder.add_error(file, str(outcome)), f"error   {outcome}"
            else:
                entry = folder.add(file, outcome)
                before, after = map(classifier.described, (outcome.original_label, outcome.label))
                verdict = "fooled" if outcome.success else "failed"
                line = f"{verdict}  {file.path}: {before} → {after}, {outcome.confidence:.0%} sure"
            print_result(entry if json else line)
    finally:  # an interrupted run keeps what it finished
        folder.write_manifest()
    if not json:
        fooled = sum(bool(entry["success"]) for entry in folder.entries)
        print_result(
            f"Wrote {fooled:,} of {counted(len(files), 'image')} to {out}; {MANIFEST} lists every attempt."
        )
    return UNUSABLE_INPUT if any("error" in entry for entry in folder.entries) else 0


def _outcomes(attack: "Attack", model: "Classifier", images: "Tensor") -> list["Outcome"]:
    # A copy, since a view would be sent from a worker with its whole batch.
    return [replace(each, image=each.image.to("cpu", copy=True)) for each in attack(model, images)]


def _fraction(text: str | None) -> float | None:
    try:
        return None if text is None else float(Fraction(text))
    except (ValueError, ZeroDivisionError, OverflowError) as error:
        raise InputError(f'"{text}" is not a number, or a fraction such as 4/255.') from error
