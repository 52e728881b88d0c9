"""What the attacks share. These names are all that a new one needs."""

from eigentilt.vision.attacks.common.balls import LinfBall
from eigentilt.vision.attacks.common.batches import Target, in_batches, require_steps
from eigentilt.vision.attacks.common.criterion import Criterion
from eigentilt.vision.attacks.common.outcome import Outcome
from eigentilt.vision.attacks.common.tangent import Tangent

__all__ = ["Criterion", "LinfBall", "Outcome", "Tangent", "Target", "in_batches", "require_steps"]
