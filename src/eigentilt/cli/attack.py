"""eigentilt attack"""

from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, Literal

from eigentilt.cli.image_run import DEFAULT_MODEL, described, for_each_image, image_files
from eigentilt.cli.terminal import UNUSABLE_INPUT, counted, print_result
from eigentilt.errors import InputError


def attack(
    *images: Path,
    out: Path,
    method: Literal["pgd"] = "pgd",
    model: str = DEFAULT_MODEL,
    budget: str = "4/255",
    steps: int = 10,
    target: int | None = None,
    seed: int = 0,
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
    model
        A timm model.
    budget
        The largest change of any value in the resized picture, where 1 is the whole range.
    steps
        Gradient steps.
    target
        The class index to reach. Without it, any other class will do.
    seed
        For the random start.
    json
        Write each file's manifest entry as a JSON object.
    """
    settings: dict[str, Any] = {"budget": _fraction(budget), "steps": steps, "target": target, "seed": seed}
    files = image_files(images)
    from eigentilt.io.manifests import MANIFEST, AttackFolder
    from eigentilt.vision import attacks, load_classifier

    classifier = load_classifier(model)
    folder = AttackFolder(out, classifier, {"method": method} | settings)
    work = partial(getattr(attacks, method), classifier, **settings)
    try:
        for file, outcome in for_each_image(files, classifier, work, doing="Attacking", batch_size=4):
            if isinstance(outcome, InputError):
                entry, line = folder.add_error(file, str(outcome)), f"error   {outcome}"
            else:
                entry = folder.add(file, outcome)
                before, after = (
                    described(classifier, label) for label in (outcome.original_label, outcome.label)
                )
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


def _fraction(text: str) -> float:
    try:
        return float(Fraction(text))
    except (ValueError, ZeroDivisionError, OverflowError) as error:
        raise InputError(f'The budget must be a number or a fraction such as 4/255, not "{text}".') from error
