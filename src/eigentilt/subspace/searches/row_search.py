"""Search for the best value of one free row, which is what editing a row and forging many come down to."""

from dataclasses import dataclass

import numpy as np

from eigentilt.matrices.arrays import Array
from eigentilt.subspace.searches.climb import climb
from eigentilt.subspace.searches.model import Model, Slope


@dataclass(frozen=True)
class FreeRow:
    """After a step s, the table's root is `rest` and then row + weight · s."""

    model: Model
    rest: Array
    row: Array
    weight: float
    spreads: tuple[Array, Array, float]
    """The columns' spreads are a quadratic in s. These are its coefficients, from the constant up."""

    def slope(self, step: Array) -> Slope:
        constant, linear, quadratic = self.spreads
        root = np.vstack([self.rest, self.row + self.weight * step])
        return self.model.slope(root, constant + (linear + quadratic * step) * step)

    def best_step(self, length: float) -> Array:
        model, starts = self.model, []
        for aim in model.aims():
            diagonal = aim.left.sum(axis=0) + aim.right.sum(axis=0)  # halfway between the two components
            starts.append(diagonal if diagonal @ self.row >= 0 else -diagonal)
        starts.append(starts[0] - starts[1])
        if model.data.scale:  # all of it in one column moves the scaler most
            starts.append(np.eye(1, len(self.row), int(np.abs(model.subspace[-1]).argmax()))[0])
            if (asleep := model.spreads == 0).any():
                starts.append(asleep.astype(np.float64))
        return climb(self._objective, starts, length)[1]

    def _objective(self, step: Array) -> tuple[float, Array]:
        slope, (_, linear, quadratic) = self.slope(step), self.spreads
        by_values = self.weight * slope.by_values(self.row[None] + self.weight * step)[0]
        return slope.score, by_values + slope.by_spread * (linear + 2 * quadratic * step)
