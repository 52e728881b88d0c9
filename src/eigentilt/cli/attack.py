"""eigentilt attack"""

from fractions import Fraction
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from eigentilt.cli.image_files import image_files
from eigentilt.cli.image_run import Runner
from eigentilt.cli.model_options import (
    USUAL_MODEL,
    USUAL_STAND_IN,
    USUAL_WITNESS,
    ModelOptions,
    StandInOptions,
    WitnessOptions,
    detector_spec,
)
from eigentilt.cli.terminal import UNUSABLE_INPUT, print_result
from eigentilt.cli.whole_numbers import OptionalWhole
from eigentilt.errors import InputError
from eigentilt.formatting import counted

if TYPE_CHECKING:
    from eigentilt.io.models import ModelSpec
    from eigentilt.vision import Attack, Classifier, Detector
    from eigentilt.vision.attacks.common.outcome import Facts, Outcome
    from eigentilt.vision.networks.identity import Identity
    from eigentilt.vision.preprocessing.uncropping import Cropped


def attack(
    *images: Path,
    out: Path,
    method: Literal["pgd", "fgsm", "deepfool", "cw", "jsma", "adaptive"] = "pgd",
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
        The attack. `adaptive` goes through a detector, so as to pass it as well.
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
    scheduler
        The address of a Dask scheduler, whose workers then do the work.
    json
        Write each file's manifest entry as a JSON object.
    """
    given = {"budget": _fraction(budget), "theta": _fraction(theta), "norm": norm, "confidence": confidence}
    given |= {"steps": steps, "target": target, "seed": seed}
    files = image_files(images)
    from eigentilt.io.batches import classifier_of, identity_of
    from eigentilt.io.manifests import MANIFEST, AttackFolder
    from eigentilt.vision import Attack
    from eigentilt.vision.preprocessing.uncropping import Cropped

    chosen = Attack(method, **{name: value for name, value in given.items() if value is not None})
    settings = {"method": method} | chosen.settings
    runner: Runner[Any]
    lent = None
    if method == "adaptive":
        runner = Runner(detector_spec(detector, model, witness), scheduler)
        if spec := stand_in.stated():
            lent = spec, identity_of(_loaded(spec, runner.loaded.model))
        settings |= {"detector": str(detector or "shipped"), "stand_in": stand_in.model}
    elif detector or witness != USUAL_WITNESS or stand_in != USUAL_STAND_IN:
        raise InputError("Only --method adaptive takes a detector, a witness or a stand-in.")
    else:
        runner = Runner(model.spec(), scheduler)
    classifier = classifier_of(runner.loaded)
    folder, work = AttackFolder(out, classifier, settings), partial(_outcomes, chosen, lent)
    try:
        for file, result in runner.each_image(files, Cropped.of, work, doing="Attacking", batch_size=8):
            if isinstance(result, InputError):
                entry, line = folder.add_error(file, str(result)), f"error   {result}"
            else:
                facts, png, p_value = result
                entry, line = (
                    folder.add(file, facts, png, p_value),
                    _line(classifier, file.path, facts, p_value),
                )
            print_result(entry if json else line)
    finally:  # an interrupted run keeps what it finished
        folder.write_manifest()
    if not json:
        fooled = sum(bool(entry["success"]) for entry in folder.entries)
        print_result(
            f"Wrote {fooled:,} of {counted(len(files), 'image')} to {out}; {MANIFEST} lists every attempt."
        )
    return UNUSABLE_INPUT if any("error" in entry for entry in folder.entries) else 0


def _outcomes(
    attack: "Attack",
    lent: "tuple[ModelSpec, Identity] | None",
    victim: "Classifier | Detector",
    sources: list["Cropped"],
) -> list[tuple["Facts", bytes | None, float | None]]:
    import torch

    from eigentilt.io.batches import classifier_of, require_identity
    from eigentilt.io.images import attacked_file

    model, results = classifier_of(victim), []
    stand_in = None
    if lent:
        spec, expected = lent
        require_identity(stand_in := _loaded(spec, model), expected)
    images = torch.stack([source.image for source in sources]).to(model.device)
    for source, attempt in zip(sources, attack(victim, images, stand_in), strict=True):
        outcome, png = attacked_file(model, source.image, source.surroundings, attempt)
        results.append((outcome.facts(), png, _p_value(victim, outcome)))
    return results


@lru_cache(maxsize=1)
def _loaded(stand_in: "ModelSpec", model: "Classifier") -> "Classifier":
    return stand_in.beside(model)


def _p_value(victim: "Classifier | Detector", outcome: "Outcome") -> float | None:
    from eigentilt.vision import Detector

    if not isinstance(victim, Detector):
        return None
    return victim.calibration.p_value(victim.read(outcome.image[None])[0].score)


def _line(model: "Classifier", path: Path, outcome: "Facts", p_value: float | None) -> str:
    before, after = map(model.described, (outcome.original_label, outcome.label))
    verdict = "fooled" if outcome.success else "failed"
    line = f"{verdict}  {path}: {before} → {after}, {outcome.confidence:.0%} sure"
    return line if p_value is None else f"{line}; the detector's p = {p_value:.3f}"


def _fraction(text: str | None) -> float | None:
    try:
        return None if text is None else float(Fraction(text))
    except (ValueError, ZeroDivisionError, OverflowError) as error:
        raise InputError(f'"{text}" is not a number, or a fraction such as 4/255.') from error
