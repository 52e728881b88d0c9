"""Projected gradient descent (Madry et al., 2018)."""

from typing import Literal

import torch
from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.vision.attacks.common import Criterion, Outcome, Tangent, Target, in_batches, require_steps
from eigentilt.vision.attacks.common.balls import L2Ball, LinfBall
from eigentilt.vision.networks.classifier import Classifier

PATH_LENGTH = 2.5  # in budgets, as in the paper: enough to cross the ball from any start
BALLS: dict[str, type[LinfBall | L2Ball]] = {"linf": LinfBall, "l2": L2Ball}


def pgd(
    model: Classifier,
    images: Tensor,
    budget: float | None = None,
    *,
    norm: Literal["linf", "l2"] = "linf",
    steps: int = 10,
    target: Target = None,
    seed: int = 0,
) -> list[Outcome]:
    """Find a confident mistake within a budget, by projected gradient descent.

    Parameters
    ----------
    model
        The classifier to fool.
    images
        N × C × H × W in [0, 1].
    budget
        The largest change: by default 4/255 in L∞, or 2 in L2.
    norm
        How the budget is measured: `"linf"` or `"l2"`.
    steps
        The number of gradient steps.
    target
        The class to reach, or one for each image. Without it, any class but the model's own answer will do.
    seed
        For the random start.

    Returns
    -------
    list of Outcome
        One for each image.

    Examples
    --------
    >>> vision.attacks.pgd(model, images, budget=32 / 255, target=2)[0].label
    2
    """
    require_steps(steps)
    if norm not in BALLS:
        raise InputError(f'The norm must be "linf" or "l2", not {norm!r}.')
    radius = BALLS[norm].DEFAULT_BUDGET if budget is None else budget

    def search(model: Classifier, batch: Tensor, criterion: Criterion) -> Tensor:
        ball = BALLS[norm](batch, radius)
        # One start for all images, so that a result does not depend on its place in the batch.
        noise = torch.rand(batch[:1].shape, generator=torch.Generator().manual_seed(seed % 2**63)) * 2 - 1
        attempts = ball.project(batch + radius * (ball.unit(noise) * noise.abs()).to(batch))
        for _ in range(steps):
            direction = ball.unit(Tangent(model, attempts).gradient(criterion.log_odds))
            attempts = ball.project(attempts + PATH_LENGTH * radius / steps * direction)
        return ball.rounded(attempts)

    return in_batches(search, model, images, target)
