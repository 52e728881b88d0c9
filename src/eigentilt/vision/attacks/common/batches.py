"""What every attack shares: the checks on its input, batches, and the judgement."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.vision.attacks.common.criterion import Criterion
from eigentilt.vision.attacks.common.outcome import Outcome, judge
from eigentilt.vision.attacks.common.tangent import require_gradients
from eigentilt.vision.host import full_precision
from eigentilt.vision.networks.classifier import Classifier, ready
from eigentilt.vision.preprocessing import as_scanned
from eigentilt.vision.tensors import as_images

Target = int | Sequence[int] | Tensor | None
PIXELS_IN_A_BATCH = 4 * 224 * 224  # more than this falls out of the processor's cache


def in_batches(
    search: Callable[[Classifier, Tensor, Criterion], Tensor],
    model: Classifier,
    images: Tensor,
    target: Target = None,
    confidence: float = 0.0,
    rounded: bool = True,
) -> list[Outcome]:
    """Judge what `search` makes of each batch."""
    model, outcomes = ready(model), list[Outcome]()
    with torch.inference_mode(False), torch.no_grad(), full_precision():
        images = as_scanned(as_images(images).detach(), model.preprocessing)
        targets = _checked_targets(target, images)
        size = max(round(PIXELS_IN_A_BATCH / (images.shape[2] * images.shape[3])), 1)
        for start in range(0, len(images), size):
            batch = images[start : start + size].clamp(0, 1)
            logits = model.logits(batch)
            if start == 0:
                _require_classes(targets, logits.shape[1])
                require_gradients(model, batch[0])
            wanted = None if targets is None else targets[start : start + size]
            criterion = Criterion(logits.argmax(dim=1), wanted, confidence)
            outcomes += judge(model, batch, search(model, batch, criterion), criterion, rounded)
    return outcomes


def require_steps(steps: int) -> None:
    if steps < 1:
        raise InputError(f"An attack needs at least one step, not {steps}.")


def _checked_targets(target: Target, images: Tensor) -> Tensor | None:
    if target is None:
        return None
    refusal = InputError(f"The target must be a class index, or one for each of the {len(images)} images.")
    try:
        targets = torch.as_tensor(target, device=images.device)
    except (TypeError, ValueError, RuntimeError) as error:
        raise refusal from error
    if targets.is_floating_point() or targets.shape not in ((), (len(images),)):
        raise refusal
    return targets.long().expand(len(images)).clone()


def _require_classes(targets: Tensor | None, classes: int) -> None:
    if targets is not None and len(unknown := targets[(targets < 0) | (targets >= classes)]):
        raise InputError(f"The target must be a class from 0 to {classes - 1}, not {int(unknown[0])}.")
