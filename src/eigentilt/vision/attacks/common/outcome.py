"""An attack counts only as an 8-bit image that fools the float32 model."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from torch import Tensor

from eigentilt.vision.attacks.common.criterion import Criterion
from eigentilt.vision.attacks.common.levels import LEVELS, lengths, to_levels
from eigentilt.vision.networks.classifier import Classifier
from eigentilt.vision.results import ImageResult

HALF_A_LEVEL = 0.5001 / LEVELS  # a hair over, for float32's rounding


@dataclass(frozen=True, eq=False)
class Facts:
    """An `Outcome` without its image."""

    success: bool
    original_label: int
    label: int
    confidence: float
    l0: int
    l2: float
    linf: float


@dataclass(frozen=True, eq=False, repr=False)
class Outcome(ImageResult, Facts):
    """What an attack made of one image.

    Attributes
    ----------
    success
        Whether the 8-bit image fools the float32 model.
    image
        The model's pixels, C × H × W on the 8-bit grid. For a failure, it is the last try.
    original_label, label
        The model's class before and after.
    confidence
        The probability of `label`.
    l0, l2, linf
        The size of the change. `l0` counts the pixels that changed in any channel.

    Examples
    --------
    >>> outcome = vision.attacks.pgd(model, images, budget=16 / 255)[0]
    >>> outcome.success, round(outcome.linf * 255)
    (True, 16)
    """

    image: Tensor = field(repr=False)

    def facts(self) -> Facts:
        return Facts(*(getattr(self, fact.name) for fact in fields(Facts)))

    def _line(self) -> str:
        return f"{'fooled' if self.success else 'failed'}  {self.change()}; L2 = {self.l2:.3g}"

    def change(self, name_of: Callable[[int], str] = "class {}".format) -> str:
        return f"{name_of(self.original_label)} → {name_of(self.label)}, {self.confidence:.0%} sure"


@dataclass(frozen=True, repr=False)
class FileOutcome(ImageResult):
    """What an attack made of one file. `to_dict` gives its entry in the manifest.

    Attributes
    ----------
    source
        The file that was attacked.
    file
        The PNG file, relative to the folder. It is None unless the attack succeeded.
    success
        Whether that file fools the model through its whole pre-processing.
    facts
        The labels, the confidence and the sizes, as in `Outcome`. It is None if the source can't be read.
    p_value
        The detector's, for an attack that goes through one.
    error
        Why the source can't be read, or None.

    Examples
    --------
    >>> vision.attack_files(model, "uploads", "attacked", "deepfool")[0].file
    '0.png'
    """

    facts: Facts | None = None
    p_value: float | None = None
    error: str | None = None
    source: str = ""
    file: str | None = None
    change: str = ""

    @property
    def success(self) -> bool:
        return self.facts is not None and self.facts.success

    def to_dict(self) -> dict[str, Any]:
        entry = {"source": self.source, "file": self.file, "success": self.success}
        entry |= asdict(self.facts) if self.facts else {"error": self.error}
        return entry if self.p_value is None else entry | {"p_value": self.p_value}

    def _line(self) -> str:
        if self.error:
            return f"error   {self.error}"
        line = f"{'fooled' if self.success else 'failed'}  {self.source}: {self.change}"
        return line if self.p_value is None else f"{line}; the detector's p = {self.p_value:.3f}"


def judge(
    model: Classifier, originals: Tensor, attempts: Tensor, criterion: Criterion, rounded: bool
) -> list[Outcome]:
    images = to_levels(attempts) if rounded else attempts
    logits = model.logits(images)
    confidences, labels = logits.softmax(dim=1).amax(dim=1), logits.argmax(dim=1)
    successes = (labels != criterion.labels) & (criterion.shortfall(logits) < 0)
    changes = (images - originals).abs()
    # Merely rounding a value that was off the grid does not count as changing it.
    changed = (changes > (HALF_A_LEVEL if rounded else 0)).any(dim=1).flatten(1).sum(dim=1)
    facts = (criterion.labels, labels, confidences, changed, lengths(changes), changes.flatten(1).amax(dim=1))
    return list(map(Outcome, successes.tolist(), *(values.tolist() for values in facts), images))
