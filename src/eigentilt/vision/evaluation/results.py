"""What an evaluation found."""

from dataclasses import dataclass, field
from statistics import fmean

from eigentilt.vision.attacks.common.outcome import Facts
from eigentilt.vision.evaluation.suite import Attack


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval, and the count of images behind it."""

    value: float
    low: float | None
    high: float | None
    count: int


@dataclass(frozen=True)
class Record:
    """One image, or one failed attempt at an image."""

    kind: str
    """`clean`, `noise`, `jpeg`, or the attack's name."""
    source: str | None
    """The image that it was made from, where that is known."""
    file: str | None = None
    facts: Facts | None = None
    """Of an attack whose source is known."""
    scores: dict[str, float] = field(default_factory=dict)
    """By detector. A failed attack has none."""
    flagged: dict[str, bool] = field(default_factory=dict)


@dataclass(frozen=True)
class AttackResult:
    attack: Attack | None
    """None for images that were attacked elsewhere."""
    n_scored: int
    n_on_trust: int
    """Of those, how many have no known source, so that their success could not be checked."""
    success: Estimate | None
    l0: Estimate | None
    """The sizes are medians over the successes."""
    l2: Estimate | None
    linf: Estimate | None


@dataclass(frozen=True)
class DetectorResult:
    """An entry is missing where an attack never succeeded, or the images are too few for a threshold."""

    calibration: str | None
    """What it was calibrated on. None where each threshold came from the other images."""
    auroc: dict[str, Estimate]
    caught: dict[str, Estimate]
    false_alarms: dict[str, Estimate]
    """On `clean`, `noise` and `jpeg` images."""
    mean_auroc: float | None = field(init=False)
    mean_caught: float | None = field(init=False)

    def __post_init__(self) -> None:
        for name, estimates in (("mean_auroc", self.auroc), ("mean_caught", self.caught)):
            values = [estimate.value for estimate in estimates.values()]
            object.__setattr__(self, name, fmean(values) if values else None)


@dataclass(frozen=True)
class AdaptiveResult:
    """The adaptive attack on one detector, in one setting."""

    detector: str
    setting: str
    """`private`: the attacker has `stand_in` in place of the witness. `known`: the attacker has it all."""
    stand_in: str | None
    attack: Attack
    fooled: Estimate
    through: Estimate
    """The share of the sample that both fools the model and passes."""


@dataclass(frozen=True)
class Evaluation:
    model: str
    false_alarm_rate: float
    n_photographs: int
    n_misclassified: int | None
    """These count as clean and are not attacked. None without labels, when every image is attacked."""
    left_out: list[tuple[str, str]]
    """Images, each with the reason."""
    attacks: dict[str, AttackResult]
    detectors: dict[str, DetectorResult]
    adaptive: list[AdaptiveResult]
    records: list[Record] = field(repr=False)

    @property
    def n_on_trust(self) -> int:
        return sum(attack.n_on_trust for attack in self.attacks.values())
