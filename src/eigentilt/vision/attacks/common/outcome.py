"""An attack counts only as an 8-bit image that fools the float32 model."""

from dataclasses import dataclass, field, fields

from torch import Tensor

from eigentilt.vision.attacks.common.criterion import Criterion
from eigentilt.vision.attacks.common.levels import LEVELS, lengths, to_levels
from eigentilt.vision.networks.classifier import Classifier


@dataclass(frozen=True, eq=False)
class Facts:
    success: bool
    original_label: int
    label: int
    confidence: float
    """The probability of `label`."""
    l0: int
    """Pixels changed, in any channel."""
    l2: float
    linf: float


@dataclass(frozen=True, eq=False)
class Outcome(Facts):
    image: Tensor = field(repr=False)
    """The model's pixels, C × H × W on the 8-bit grid. The last try if it failed."""

    def facts(self) -> Facts:
        return Facts(*(getattr(self, fact.name) for fact in fields(Facts)))


def judge(
    model: Classifier, originals: Tensor, attempts: Tensor, criterion: Criterion, rounded: bool
) -> list[Outcome]:
    images = to_levels(attempts) if rounded else attempts
    logits = model.logits(images)
    confidences, labels = logits.softmax(dim=1).amax(dim=1), logits.argmax(dim=1)
    successes = (labels != criterion.labels) & (criterion.shortfall(logits) < 0)
    changes = (images - originals).abs()
    # Merely rounding a value that was off the grid does not count as changing it.
    changed = (changes > (0.5001 / LEVELS if rounded else 0)).any(dim=1).flatten(1).sum(dim=1)
    facts = (criterion.labels, labels, confidences, changed, lengths(changes), changes.flatten(1).amax(dim=1))
    return list(map(Outcome, successes.tolist(), *(values.tolist() for values in facts), images))
