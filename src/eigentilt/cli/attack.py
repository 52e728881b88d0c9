"""eigentilt attack"""

from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal

from eigentilt.cli.image_files import image_files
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
from eigentilt.formatting import counted


def attack(
    *images: Path,
    out: Path,
    method: str = "pgd",
    detector: Path | None = None,
    model: ModelOptions = USUAL_MODEL,
    witness: WitnessOptions = USUAL_WITNESS,
    stand_in: StandInOptions = USUAL_STAND_IN,
    budget: str | None = None,
    norm: Literal["linf", "l2"] | None = None,
    confidence: float | None = None,
    theta: str | None = None,
    steps: OptionalWhole = None,
    target: OptionalWhole = None,
    seed: OptionalWhole = None,
    setting: list[str] | None = None,
    scheduler: str | None = None,
    json: bool = False,
) -> int:
    """Write adversarial PNG files and a manifest. A file is written only if it fools the model as deployed.

    Parameters
    ----------
    images
        Files or folders.
    out
        A new or empty folder.
    method
        An attack of `vision.attacks`, such as pgd, fgsm, deepfool, cw or jsma. `adaptive` goes through a
        detector, so as to pass it as well.
    detector
        For adaptive, a file from `eigentilt calibrate`: by default the one that ships for the model.
    budget
        For pgd, fgsm and adaptive, the largest change of the resized image, whose values run from 0 to 1:
        by default 4/255 in L∞ and 2 in L2. For jsma, the share of pixels that may change: by default 0.1.
    norm
        For pgd, how the budget is measured: by default linf.
    confidence
        For cw, the lead in logits that the new class must have: by default 0.
    theta
        For jsma, how far one step moves a value: by default 0.1.
    steps
        Gradient steps: by default 10 for pgd and 20 for cw, and at most 30 for adaptive, 50 for deepfool and
        200 for jsma.
    target
        The class index to reach, for all but deepfool. Without it, any other class will do.
    seed
        For pgd's random start, and the zooms that adaptive shows a stand-in.
    setting
        Any other parameter of the attack's function, as in `candidates=3`. The option can be repeated.
    scheduler
        The address of a Dask scheduler, whose workers then do the work.
    json
        Write each file's manifest entry as a JSON object.
    """
    given = {"budget": _fraction(budget), "theta": _fraction(theta), "norm": norm, "confidence": confidence}
    given |= {"steps": steps, "target": target, "seed": seed}
    given |= dict(map(_setting, setting or ()))
    files = image_files(images)
    from eigentilt.vision import Attack, Classifier, Detector
    from eigentilt.workflows.attack import attack_files

    chosen = Attack(method, **{name: value for name, value in given.items() if value is not None})
    victim: Classifier | Detector
    if chosen.needs_detector:
        victim = loaded_detector(detector, model.spec(scheduler), witness)
    elif detector or witness != USUAL_WITNESS or stand_in != USUAL_STAND_IN:
        raise InputError("Only --method adaptive takes a detector, a witness or a stand-in.")
    else:
        victim = model.spec(scheduler).load()
    with progress_bars() as progress:
        outcomes = attack_files(
            victim,
            files,
            out,
            chosen,
            stand_in=stand_in.beside(victim.model) if isinstance(victim, Detector) else None,
            scheduler=scheduler,
            progress=progress,
            on_result=lambda outcome: print_result(outcome.to_dict() if json else str(outcome)),
        )
    if not json:
        fooled = f"{sum(outcome.success for outcome in outcomes):,} of {counted(len(files), 'image')}"
        print_result(f"Wrote {fooled} to {out}; manifest.json lists every attempt.")
    return UNUSABLE_INPUT if any(outcome.error for outcome in outcomes) else 0


def _setting(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    with suppress(ValueError):
        return name, int(value)
    return name, value if value.isidentifier() else _fraction(value)


def _fraction(text: str | None) -> float | None:
    try:
        return None if text is None else float(Fraction(text))
    except (ValueError, ZeroDivisionError, OverflowError) as error:
        raise InputError(f'"{text}" is not a number, or a fraction such as 4/255.') from error
