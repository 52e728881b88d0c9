"""What an evaluation found."""

from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from eigentilt.formatting import Section
from eigentilt.results import Result
from eigentilt.vision.attacks.common.outcome import Facts
from eigentilt.vision.evaluation.suite import Attack

FORMAT = {"format": "eigentilt-evaluation", "version": 2}


@dataclass(frozen=True)
class Estimate:
    """A share, a median or an AUROC with its 95% interval.

    Attributes
    ----------
    value, low, high
        The figure, and the ends of its interval. They are None for a median of fewer than six values.
    count
        The number of images behind it.
    """

    value: float
    low: float | None
    high: float | None
    count: int


@dataclass(frozen=True)
class Record:
    """One image of an evaluation, or one failed attempt at an image.

    Attributes
    ----------
    kind
        `clean`, `noise`, `jpeg`, or the attack's name.
    source, file
        The image that it was made from and the file that it is in, where those are known.
    facts
        The fields of an `Outcome` but its image, for an attack whose source is known.
    scores, flagged
        Each detector's score and flag, by name. A failed attack has none.
    """

    kind: str
    source: str | None
    file: str | None = None
    facts: Facts | None = None
    scores: dict[str, float] = field(default_factory=dict)
    flagged: dict[str, bool] = field(default_factory=dict)


@dataclass(frozen=True)
class AttackResult:
    """How one attack did against the model.

    Attributes
    ----------
    attack
        Its method and settings, or None for images that were attacked elsewhere.
    n_scored, n_on_trust
        How many images were scored, and how many of those have no known source to check their success by.
    success
        The share that fooled the model.
    l0, l2, linf
        The median sizes of the successes.
    """

    attack: Attack | None
    n_scored: int
    n_on_trust: int
    success: Estimate | None
    l0: Estimate | None
    l2: Estimate | None
    linf: Estimate | None


@dataclass(frozen=True)
class DetectorResult:
    """How one detector did.

    An entry is missing where an attack never succeeded, or where the images are too few for a threshold.

    Attributes
    ----------
    calibration
        What it was calibrated on, or None where each threshold came from the other images.
    auroc, caught
        The AUROC and the share flagged, by attack.
    false_alarms
        The share flagged among `clean`, `noise` and `jpeg` images.
    mean_auroc, mean_caught
        The means over the attacks.
    """

    calibration: str | None
    auroc: dict[str, Estimate]
    caught: dict[str, Estimate]
    false_alarms: dict[str, Estimate]
    mean_auroc: float | None = field(init=False)
    mean_caught: float | None = field(init=False)

    def __post_init__(self) -> None:
        for name, estimates in (("mean_auroc", self.auroc), ("mean_caught", self.caught)):
            values = [estimate.value for estimate in estimates.values()]
            object.__setattr__(self, name, fmean(values) if values else None)


@dataclass(frozen=True)
class AdaptiveResult:
    """The adaptive attack on one detector, in one setting.

    Attributes
    ----------
    detector, attack
        The detector's name, and the attack's settings.
    setting, stand_in
        In the setting `private`, the attacker has the network `stand_in` in place of the witness. In `known`,
        the attacker has everything.
    fooled, through
        The share that fools the model, and the share that also passes.
    """

    detector: str
    setting: str
    stand_in: str | None
    attack: Attack
    fooled: Estimate
    through: Estimate


@dataclass(frozen=True, repr=False)
class Evaluation(Result):
    """How often the attacks succeeded, and how well each detector caught them.

    Attributes
    ----------
    model, false_alarm_rate
        The model's name, and the chosen rate.
    n_photographs
        The number of clean images.
    n_misclassified
        How many of those the model gets wrong. They count as clean and are not attacked. It is None without
        labels, when every image is attacked.
    left_out
        The names of images that were not used, each with the reason.
    attacks
        An `AttackResult` for each attack, by name.
    detectors
        A `DetectorResult` for each detector and baseline, by name.
    adaptive
        An `AdaptiveResult` for each detector and setting.
    records
        A `Record` for each image or failed attempt.

    Examples
    --------
    >>> evaluation = vision.evaluate(model, images, attacks={"deepfool": vision.Attack("deepfool")})
    >>> evaluation.attacks["deepfool"].success.value
    1.0
    """

    model: str
    false_alarm_rate: float
    n_photographs: int
    n_misclassified: int | None
    left_out: list[tuple[str, str]]
    attacks: dict[str, AttackResult]
    detectors: dict[str, DetectorResult]
    adaptive: list[AdaptiveResult]
    records: list[Record] = field(repr=False)

    @property
    def n_on_trust(self) -> int:
        return sum(attack.n_on_trust for attack in self.attacks.values())

    def to_dict(self) -> dict[str, Any]:
        """The contents of `results.json`, which `evaluate --json` prints. The records are left out."""
        return FORMAT | super().to_dict()

    def to_html(self) -> str:
        """The full report, with intervals and ROC curves, as one self-contained page."""
        from eigentilt.report.evaluation import evaluation_page

        return evaluation_page(self)

    def _summary(self) -> list[Section]:
        from eigentilt.vision.evaluation.wording import summary

        return [[block] for block in summary(self)]
