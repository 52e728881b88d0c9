"""Step until the float32 model is fooled, and no further."""

from collections.abc import Callable

import torch
from torch import Tensor

from eigentilt.vision.attacks.common.criterion import Criterion
from eigentilt.vision.attacks.common.tangent import Tangent
from eigentilt.vision.networks.classifier import Classifier

# As shares of the leading logits: within the first, the fast path can't tell whether an attack succeeds.
# The second is a lead that the rounding of another machine or batch size does not undo.
TOLERANCE, SAFE_LEAD = 0.01, 5e-5
# Steps fall short on a curved boundary, so each aims a little further past it than the last.
FIRST_OVERSHOOT, GROWTH = 3 * SAFE_LEAD, 1.4

Step = Callable[[Tensor, Tensor, Tangent, Tensor], Tensor]
"""From the rows still at work, their images, the tangent there and the lead to gain, the next images."""


def attack_loop(model: Classifier, criterion: Criterion, attempts: Tensor, step: Step, steps: int) -> Tensor:
    """Take up to `steps` steps. Images leave the batch as they meet the criterion."""
    attempts, rows = attempts.clone(), torch.arange(len(attempts), device=attempts.device)
    for done in range(steps):
        current = attempts[rows]
        tangent = Tangent(model, current)
        shortfall = criterion[rows].shortfall(tangent.logits)
        if done == 0:  # where both logits vanish at the boundary, the way there gives the scale
            least_scale = shortfall.abs() / 10
        scale = tangent.logits.topk(2).values.abs().amax(dim=1).maximum(least_scale[rows])
        if (near := shortfall < TOLERANCE * scale).any():
            shortfall[near] = criterion[rows[near]].shortfall(model.logits(current[near]))
        if not (unfinished := shortfall >= -SAFE_LEAD * scale).any():
            break
        wanted = shortfall + min(FIRST_OVERSHOOT * GROWTH**done, TOLERANCE) * scale
        attempts[rows[unfinished]] = step(rows, current, tangent, wanted)[unfinished]
        rows = rows[unfinished]
    return attempts
