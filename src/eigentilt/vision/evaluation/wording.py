"""How an evaluation's figures are written, on its page and in the terminal."""

from collections import Counter
from collections.abc import Iterator

from eigentilt.formatting import Rows, counted
from eigentilt.vision.evaluation import Attack, Estimate
from eigentilt.vision.evaluation.results import AdaptiveResult, Evaluation
from eigentilt.vision.evaluation.suite import JPEG_QUALITY, NOISE_LEVELS

HARMLESS_NAMES = {
    "clean": "Clean",
    "noise": f"Noise of ±{NOISE_LEVELS}/255",
    "jpeg": f"JPEG at quality {JPEG_QUALITY}",
}


def value(number: Estimate | float | None, style: str, times: float = 1) -> str:
    if number is None:
        return "–"
    return format((number.value if isinstance(number, Estimate) else number) * times, style)


def interval(estimate: Estimate | None, style: str, times: float = 1) -> str:
    if estimate is None or estimate.low is None or estimate.high is None:
        return ""
    return f"{value(estimate.low, style, times).rstrip('%')}–{value(estimate.high, style, times)}"


def attackers_knowledge(result: AdaptiveResult) -> str:
    return f"all but the witness, with {result.stand_in} in its place" if result.stand_in else "everything"


def settings(attack: Attack | None) -> str:
    if attack is None:
        return "made elsewhere"
    shown = (f"{name} {_in_levels(each)}" for name, each in attack.settings.items() if each is not None)
    return ", ".join([attack.method, *shown])


def _in_levels(setting: object) -> object:
    """4/255 is shown as that, and 0.1 as it is."""
    return (
        f"{setting * 255:g}/255" if isinstance(setting, float) and round(setting, 6) != setting else setting
    )


def summary(evaluation: Evaluation) -> Iterator[str | Rows]:
    text = f"{evaluation.model}, on {counted(evaluation.n_photographs, 'image')}."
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
