"""The 8-bit grid, and how to size a step when its result is rounded."""

from collections.abc import Callable

import torch
from torch import Tensor

LEVELS = 255
BISECTIONS = 16  # finds a step's length to 0.03%
SHORTEST, LONGEST = -24.0, 8.0  # powers of 2: float32's resolution, and a step that saturates every value


def to_levels(images: Tensor) -> Tensor:
    return images.clamp(0, 1).mul_(LEVELS).round_().div_(LEVELS)


def levels_within(images: Tensor, budget: float) -> tuple[Tensor, Tensor]:
    """The lowest and highest level within `budget` of each value. Rounding can't leave that range."""
    low = ((images - budget) * LEVELS - 1e-4).ceil().clamp(min=0)
    high = ((images + budget) * LEVELS + 1e-4).floor().clamp(max=LEVELS)
    return low / LEVELS, high / LEVELS


def bracket(direction: Tensor, is_enough: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
    """For each image, the longest step along `direction` that is not enough, and the shortest that is.

    Clipping and rounding make a step's effect a staircase, so its length is found by bisection.
    """
    unit = direction / per_image(direction.abs().flatten(1).amax(dim=1).clamp(min=1e-30))
    low, high = unit.new_full((len(unit),), SHORTEST), unit.new_full((len(unit),), LONGEST)
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        enough = is_enough(unit * per_image(middle.exp2()))
        low, high = low.where(enough, middle), middle.where(enough, high)
    return unit * per_image(low.exp2()), unit * per_image(high.exp2())


def per_image(values: Tensor) -> Tensor:
    return values[:, None, None, None]


def lengths(changes: Tensor) -> Tensor:
    norms: Tensor = torch.linalg.vector_norm(changes, dim=(1, 2, 3))
    return norms
