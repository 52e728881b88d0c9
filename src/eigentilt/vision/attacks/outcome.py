"""An attack counts only as an 8-bit image that fools the float32 model."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from eigentilt.vision.classifier import Classifier

LEVELS = 255


@dataclass(frozen=True, eq=False)
class Outcome:
    success: bool
    image: Tensor = field(repr=False)
    """C × H × W on the 8-bit grid, so that saving it as PNG changes nothing. The last try if it failed."""
    original_label: int
    label: int
    confidence: float
    """The probability of `label`."""
    l0: int
    """Pixels changed, in any channel."""
    l2: float
    linf: float


def judge(model: Classifier, original: Tensor, attempt: Tensor, label: int, target: int | None) -> Outcome:
    image = (attempt.detach().clamp(0, 1) * LEVELS).round() / LEVELS
    confidence, predicted = model.logits(image[None])[0].softmax(dim=0).max(dim=0)
    change = (image - original).abs()
    return Outcome(
        success=int(predicted) != label and target in (None, int(predicted)),
        image=image,
        original_label=label,
        label=int(predicted),
        confidence=float(confidence),
        l0=int((change > 0.5 / LEVELS).any(dim=0).sum()),
        l2=float(torch.linalg.vector_norm(change)),
        linf=float(change.max()),
    )
