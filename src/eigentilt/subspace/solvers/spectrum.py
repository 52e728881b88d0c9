"""What a solver is asked for, and what it returns."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eigentilt.matrices.arrays import EPSILON, Array


class Spectrum(NamedTuple):
    values: Array
    """Singular values, largest first: those asked for, then rougher ones if the solver has them."""
    vectors: Array
    """The singular vectors of the matrix's short side, in rows."""


@dataclass(frozen=True)
class SpectrumRequest:
    count: int
    """How many leading singular values are needed."""
    first_gap: int = 1
    """From this k on, σ_k − σ_{k+1} is needed too. A narrow gap takes more digits than its two ends."""
    vectors: bool = False
    """Whether the vectors must be as accurate as the values. Otherwise they have half the digits, which
    is enough for an optimal attack: its tilt is stationary in them."""
    complete: bool = False
    """Whether the other values and vectors are needed too, as accurate as a Gram matrix gives them."""
    accuracy: float = 1e-9
    """Relative. A tenth of what the docs promise."""
    rough: bool = False
    """Whether four digits of σ_1 will do."""

    def allowed_errors(self, values: Array) -> Array:
        """How far off each of the leading singular values may be."""
        if self.rough:
            return np.full(self.count, 1e-4 * values[0])
        needed = values[: self.count].copy()
        gaps = needed[self.first_gap - 1 : -1] - needed[self.first_gap :]
        for side in (needed[self.first_gap - 1 : -1], needed[self.first_gap :]):
            np.minimum(side, gaps, out=side)
        return np.maximum(self.accuracy * needed, EPSILON * float(values[0]))


def rounding_error(largest_value: float, length: int) -> float:
    """The error that a float64 SVD itself may leave in any singular value."""
    return float(EPSILON * largest_value * (4 + length**0.5))
