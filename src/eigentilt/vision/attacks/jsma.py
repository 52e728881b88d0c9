"""The Jacobian saliency map attack (Papernot et al., 2016), with many pixels to a step.

Their saliency asks that a change raise the wanted class and lower the others. One gradient of the
log-odds says both, and its first-order gains add up, so no search over pairs is needed.
"""

import torch
from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.vision.attacks.common import Criterion, Outcome, Tangent, Target, in_batches, require_steps
from eigentilt.vision.attacks.common.levels import LEVELS, levels_within, to_levels
from eigentilt.vision.attacks.common.loop import attack_loop
from eigentilt.vision.networks.classifier import Classifier

SHARE_OF_SHORTFALL = 0.5  # that a step aims at, since saliencies go stale as pixels change
LEAST_GROWTH = 0.05  # of the changed pixels in each step, so that the last steps do not crawl


def jsma(
    model: Classifier,
    images: Tensor,
    budget: float = 0.1,
    *,
    theta: float = 0.1,
    steps: int = 200,
    target: Target = None,
) -> list[Outcome]:
    """Change few pixels, by moving the most salient ones up or down.

    Parameters
    ----------
    model
        The classifier to fool.
    images
        N × C × H × W in [0, 1].
    budget
        The share of the pixels that may change.
    theta
        How far one step moves a value.
    steps
        The largest number of gradient steps.
    target
        The class to reach, or one for each image. Without it, any class but the model's own answer will do.

    Returns
    -------
    list of Outcome
        One for each image.

    Examples
    --------
    >>> vision.attacks.jsma(model, images, budget=0.1)[0].l0 <= 0.1 * 24 * 24
    True
    """
    require_steps(steps)
    if not 0 < budget <= 1:
        raise InputError(f"JSMA's budget is a share of the pixels, such as 0.1, not {budget:g}.")
    if not 1 / LEVELS - 1e-7 <= theta <= 1:
        raise InputError(f"theta must lie between 1/255 and 1, not {theta:g}.")

    def search(model: Classifier, batch: Tensor, criterion: Criterion) -> Tensor:
        originals = to_levels(batch)
        allowed = int(budget * batch[0, 0].numel() + 1e-9)
        if not allowed:
            raise InputError(f"A budget of {budget:g} is less than one pixel of these images.")

        def step(rows: Tensor, attempts: Tensor, tangent: Tangent, wanted: Tensor) -> Tensor:
            gradient = tangent.gradient(criterion[rows].log_odds)
            low, high = levels_within(attempts, theta)
            change = attempts - originals[rows]
            # A value never turns back, or steps could undo each other for ever.
            rises, falls = (gradient > 0) & (change >= 0), (gradient < 0) & (change <= 0)
            moved = high.where(rises, low.where(falls, attempts))
            gains = ((moved - attempts) * gradient).sum(dim=1)
            changed = (change != 0).any(dim=1)
            chosen = _most_salient(gains.flatten(1), changed.flatten(1), wanted, allowed)
            return moved.where(chosen.view_as(gains)[:, None], attempts)

        return attack_loop(model, criterion, originals, step, steps)

    return in_batches(search, model, images, target)


def _most_salient(gains: Tensor, changed: Tensor, wanted: Tensor, allowed: int) -> Tensor:
    """The best pixels that promise a share of the wanted gain, with no more new ones than are left."""
    used = changed.sum(dim=1, keepdim=True)
    gains, order = gains.where(changed | (used < allowed), 0).topk(allowed)
    needed = gains.cumsum(dim=1) - gains < SHARE_OF_SHORTFALL * wanted[:, None]
    needed |= torch.arange(1, gains.shape[1] + 1, device=gains.device) <= LEAST_GROWTH * used
    affordable = used + (~changed.gather(1, order)).cumsum(dim=1) <= allowed
    return torch.zeros_like(changed).scatter(1, order, needed & affordable & (gains > 0))
