"""The L2 attack of Carlini and Wagner (2017): minimise ‖δ‖² + c · max(shortfall, 0).

They search for c by bisection, with a whole descent for each value. Here one descent sets c anew at each
step, to the least value that keeps the tangent at the criterion. Both end where δ is parallel to the gradient
and the lead is just the confidence.
"""

import math

import torch
from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.vision.attacks.common import Criterion, Outcome, Tangent, Target, in_batches, require_steps
from eigentilt.vision.attacks.common.boundary import Walk
from eigentilt.vision.networks.classifier import Classifier

CANDIDATES = 4  # rival classes compared at the first step; each costs a backward pass
FIRST_SHRINKAGE = 0.4  # the share of δ that the descent on ‖δ‖² takes off; it falls to 0 along a cosine
FINISHING_STEPS = 100  # at most, to cross the boundary that the descent ends next to


def cw(
    model: Classifier,
    images: Tensor,
    confidence: float = 0.0,
    *,
    steps: int = 20,
    target: Target = None,
    rounded: bool = True,
) -> list[Outcome]:
    """Find the shortest change in L2 that gives another class a lead, as Carlini and Wagner do.

    Parameters
    ----------
    model
        The classifier to fool.
    images
        N × C × H × W in [0, 1].
    confidence
        The lead in logits that the new class must have.
    steps
        The number of gradient steps.
    target
        The class to reach, or one for each image. Without it, any class but the model's own answer will do.
    rounded
        False leaves the 8-bit grid, as papers and other libraries do. Saving undoes such an attack.

    Returns
    -------
    list of Outcome
        One for each image.

    Examples
    --------
    >>> vision.attacks.cw(model, images, confidence=5)[0].success
    True
    """
    require_steps(steps)
    if not 0 <= confidence < math.inf:
        raise InputError(f"The confidence is a lead in logits, 0 or more, not {confidence:g}.")

    def search(model: Classifier, batch: Tensor, criterion: Criterion) -> Tensor:
        walk, rows = Walk(model, batch, criterion, CANDIDATES, rounded), torch.arange(len(batch))
        attempts = walk.attempts()
        for done in range(steps):
            tangent = Tangent(model, attempts)
            walk.changes *= 1 - FIRST_SHRINKAGE * (1 + math.cos(math.pi * done / steps)) / 2
            attempts = walk.step(rows, attempts, tangent, criterion.shortfall(tangent.logits))
        return walk.cross(FINISHING_STEPS, overshoot=0)

    return in_batches(search, model, images, target, confidence, rounded)
