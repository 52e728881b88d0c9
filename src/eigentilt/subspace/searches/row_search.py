"""Search for the best value of one free row, which is what editing a row and forging many come down to."""

from dataclasses import dataclass

import numpy as np

from eigentilt.matrices.arrays import Array
from eigentilt.subspace.reduced import ReducedTable, TiltGradient
from eigentilt.subspace.searches.ascent import ascend


@dataclass(frozen=True)
class FreeRow:
    """After a step s, the table's gram_factor is `rest` and then row + weight · s."""

    reduced: ReducedTable
    rest: Array
    row: Array
    weight: float
    spreads: tuple[Array, Array, float]
    """The columns' spreads are a quadratic in s. These are its coefficients, from the constant up."""

    def gradient(self, step: Array) -> TiltGradient:
        constant, linear, quadratic = self.spreads
        gram_factor = np.vstack([self.rest, self.row + self.weight * step])
        return self.reduced.gradient(gram_factor, constant + (linear + quadratic * step) * step)

    def best_step(self, length: float) -> Array:
        reduced, starts = self.reduced, []
        for start in reduced.starting_gradients():
            diagonal = start.left.sum(axis=0) + start.right.sum(axis=0)  # halfway between the two components
            starts.append(diagonal if diagonal @ self.row >= 0 else -diagonal)
        starts.append(starts[0] - starts[1])
        if reduced.data.scale:  # all of it in one column moves the scaler most
            starts.append(np.eye(1, len(self.row), int(np.abs(reduced.subspace[-1]).argmax()))[0])
            if (constant := reduced.spreads == 0).any():
                starts.append(constant.astype(np.float64))
        return ascend(self._objective, starts, length)[1]

    def _objective(self, step: Array) -> tuple[float, Array]:
        gradient, (_, linear, quadratic) = self.gradient(step), self.spreads
        by_values = self.weight * gradient.by_values(self.row[None] + self.weight * step)[0]
        return gradient.score, by_values + gradient.by_spread * (linear + 2 * quadratic * step)
