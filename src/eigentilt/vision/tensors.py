"""The check that users' images pass on the way in, and what is read off logits."""

import numpy as np
import torch
from torch import Tensor

from eigentilt.errors import InputError

ROUNDING = 1e-5  # how far float32 arithmetic may leave a value outside [0, 1]


def as_images(images: object) -> Tensor:
    """`images` as float32, N × C × H × W in [0, 1]."""
    try:
        batch = torch.as_tensor(np.ascontiguousarray(images) if isinstance(images, np.ndarray) else images)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"Images must be one tensor, N × 3 × H × W, not a {type(images).__name__}."
        ) from error
    if batch.ndim != 4 or batch.shape[1] not in (1, 3) or min(batch.shape[2:]) < 2:
        hint = " For one image, pass image[None]." if batch.ndim == 3 else ""
        raise InputError(f"Images must be N × 3 × H × W (or N × 1 × H × W), not {tuple(batch.shape)}.{hint}")
    batch = batch.float()
    if len(batch):
        low, high = (float(end) for end in batch.detach().aminmax())
        if not -ROUNDING <= low <= high <= 1 + ROUNDING:
            normalised = "They look normalised already, but the classifier normalises them itself."
            advice = "Divide them by 255." if low >= 0 and high > 4 else normalised
            advice = advice if batch.isfinite().all() else "Some values are not finite."
            raise InputError(
                f"Images must lie in [0, 1], but these run from {low:.3g} to {high:.3g}. {advice}"
            )
    return batch


def margins(logits: Tensor, labels: Tensor) -> Tensor:
    """How far each row's label leads the best other class; negative where it does not lead."""
    return logits.gather(1, labels[:, None])[:, 0] - without_labels(logits, labels).amax(dim=1)


def without_labels(logits: Tensor, labels: Tensor) -> Tensor:
    return logits.scatter(1, labels[:, None], -torch.inf)
