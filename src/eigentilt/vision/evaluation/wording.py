"""How an evaluation's figures are written, on its page and in the terminal."""

from eigentilt.vision.evaluation import Attack, Estimate
from eigentilt.vision.evaluation.results import AdaptiveResult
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
    shown = {name: setting for name, setting in attack.settings.items() if setting is not None}
    if attack.method in ("fgsm", "adaptive") or shown.get("norm") == "linf":
        shown["budget"] = f"{shown['budget'] * 255:g}/255"
    return ", ".join([attack.method, *(f"{name} {setting}" for name, setting in shown.items())])
