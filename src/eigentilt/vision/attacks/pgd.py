"""Projected gradient descent in L∞ (Madry et al., 2018)."""

import torch
from torch import Tensor

from eigentilt.errors import InputError, ModelError
from eigentilt.vision.attacks.outcome import LEVELS, Outcome, judge
from eigentilt.vision.classifier import Classifier, ready
from eigentilt.vision.tensors import as_images, without_labels

BATCH = 4


def pgd(
    model: Classifier,
    images: Tensor,
    budget: float = 4 / 255,
    *,
    steps: int = 10,
    target: int | None = None,
    seed: int = 0,
) -> list[Outcome]:
    """Move each image away from the model's class for it, or to `target`, by at most `budget` per value."""
    model, images = ready(model), as_images(images).detach()
    if not 1 / LEVELS - 1e-7 <= budget <= 1:
        raise InputError(f"The budget must lie between 1/255 and 1, such as 4/255, not {budget:g}.")
    if steps < 1:
        raise InputError(f"PGD needs at least one step, not {steps}.")
    # One start for all images, so that a result does not depend on its place in the batch.
    start = torch.rand(images.shape[1:], generator=torch.Generator().manual_seed(seed % 2**63)) * 2 - 1

    outcomes = []
    for batch in images.split(BATCH) if len(images) else ():
        logits = model.logits(batch)
        if target is not None and not 0 <= target < logits.shape[1]:
            raise InputError(f"The target must be a class from 0 to {logits.shape[1] - 1}, not {target}.")
        labels = logits.argmax(dim=1)
        # The ends are 8-bit levels, so rounding can't leave the budget.
        low = ((batch - budget) * LEVELS - 1e-4).ceil().clamp(min=0) / LEVELS
        high = ((batch + budget) * LEVELS + 1e-4).floor().clamp(max=LEVELS) / LEVELS
        attempts = (batch + budget * start.to(batch)).clamp(low, high)
        for _ in range(steps):
            direction = _gradient(model, attempts, labels, target).sign()
            attempts = (attempts + 2.5 * budget / steps * direction).clamp(low, high)
        for original, attempt, label in zip(batch, attempts, labels.tolist(), strict=True):
            outcomes.append(judge(model, original, attempt, label, target))
    return outcomes


def _gradient(model: Classifier, images: Tensor, labels: Tensor, target: int | None) -> Tensor:
    """Cross-entropy's direction, from log-odds, whose gradient does not vanish when the model is sure."""
    with torch.inference_mode(False), torch.enable_grad():
        images = images.clone().requires_grad_()
        classes = labels.clone() if target is None else torch.full_like(labels, target)
        logits = model.rough_logits(images)
        if not logits.requires_grad:
            raise ModelError(f'No gradient flows through "{model.name}", and this attack needs one.')
        against = without_labels(logits, classes).logsumexp(dim=1) - logits.gather(1, classes[:, None])[:, 0]
        (gradient,) = torch.autograd.grad(against.sum(), images)
    return gradient if target is None else -gradient
