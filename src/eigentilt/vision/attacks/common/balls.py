"""The 8-bit images within a budget of a batch, in L∞ or in L2."""

import math

from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.vision.attacks.common.levels import (
    LEVELS,
    bracket,
    lengths,
    levels_within,
    per_image,
    to_levels,
)


class LinfBall:
    DEFAULT_BUDGET = 4 / 255

    def __init__(self, images: Tensor, budget: float) -> None:
        if not 1 / LEVELS - 1e-7 <= budget <= 1:
            raise InputError(f"The budget must lie between 1/255 and 1, such as 4/255, not {budget:g}.")
        self._ends = levels_within(images, budget)

    def unit(self, directions: Tensor) -> Tensor:
        """The step of length 1 that goes furthest in each direction."""
        return directions.sign()

    def project(self, attempts: Tensor) -> Tensor:
        return attempts.clamp(*self._ends)

    def rounded(self, attempts: Tensor) -> Tensor:
        return to_levels(attempts)


class L2Ball:
    DEFAULT_BUDGET = 2.0

    def __init__(self, images: Tensor, budget: float) -> None:
        least = max(float(lengths(to_levels(images) - images).max()), 1 / LEVELS)
        if not least <= budget < math.inf:
            raise InputError(f"An L2 budget must be at least {least:.3g} for 8-bit images, not {budget:g}.")
        self._images, self._budget = images, budget

    def unit(self, directions: Tensor) -> Tensor:
        return directions / per_image(lengths(directions).clamp(min=1e-30))

    def project(self, attempts: Tensor) -> Tensor:
        changes = attempts.clamp(0, 1) - self._images
        return self._images + changes * per_image((self._budget / lengths(changes)).clamp(max=1))

    def rounded(self, attempts: Tensor) -> Tensor:
        """The change is scaled, up or down, until it just fits the budget once rounded."""

        def too_long(changes: Tensor) -> Tensor:
            # A float32 sum of this many squares is only good to five digits.
            return lengths((to_levels(self._images + changes) - self._images).double()) > self._budget

        return to_levels(self._images + bracket(attempts - self._images, too_long)[0])
