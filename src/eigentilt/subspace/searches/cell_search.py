"""Search for the worst errors within a tolerance: push each cell the way the slope points, refit, repeat."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from eigentilt.matrices.arrays import Array, Index, Matrix
from eigentilt.matrices.passes import ALL, Block
from eigentilt.matrices.standardised import Standardised
from eigentilt.matrices.views import Edited, Nudged
from eigentilt.subspace.attack import Attack, refit, tilt_between
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.searches.model import Model, Slope

MOST_REFITS = 40
CELLS_TO_REFIT = 2**23  # in all, so large tables get fewer rounds


def search_cells(fit: Fit, tolerances: Array) -> Attack:
    model = fit.derived(Model)
    refits = min(max(CELLS_TO_REFIT // (fit.data.n_samples * fit.data.n_features), 1), MOST_REFITS)

    def attempt(slope: Slope, at: Fit) -> tuple[Attack, Fit]:
        tamper = _nudging(_Gradient(slope, at.data, fit.data.unit), tolerances, once=refits == 1)
        tampered = refit(fit, tamper(fit.data.values))
        return Attack(tilt_between(fit, tampered), tamper), tampered

    def rank(found: tuple[Attack, Fit]) -> float:
        return found[0].achieved if found[1].determined else -1

    begun = sorted((attempt(aim, fit) for aim in model.aims()[: (refits + 1) // 2]), key=rank, reverse=True)
    found, rounds = begun[:2], (refits - len(begun)) // 2
    for place, latest in enumerate(found):
        for _ in range(rounds):
            latest = attempt(_slope_at(latest[1], model), latest[1])
            gain = rank(latest) - rank(found[place])
            found[place] = max(found[place], latest, key=rank)
            if gain <= 1e-3 * rank(latest):
                break
    return max(found, key=rank)[0]


def _slope_at(tampered: Fit, clean: Model) -> Slope:
    rescaled = tampered.data.unit / clean.data.unit
    return clean.slope(Model(tampered).root * rescaled, clean.data.n_samples * rescaled**2)


class _Gradient:
    """At the table `data`, where `slope` is in columns divided by `unit`."""

    def __init__(self, slope: Slope, data: Standardised, unit: Array) -> None:
        self.data, self.along = data, np.vstack([slope.left, slope.right]) * data.unit / unit
        self._across, self._by_spread = np.vstack([slope.right, slope.left]), 2 * slope.by_spread / unit

    def of_rows(self, block: Block) -> Array:
        return self.of_cells(block, self.data.scores_of(block, self.along), ALL)

    def of_cells(self, block: Block, scores: Array, columns: slice) -> Array:
        across, by_columns = self._across[:, columns], block.strides[0] < block.strides[1]
        gradient: Array = (across.T @ scores).T if by_columns else scores.T @ across
        if self.data.scale:
            gradient += (block - self.data.moments.mean[columns]) * self._by_spread[columns]
        return gradient


class _Signs:
    """The gradient's, from the rows' scores, so that a wide table can be read by columns."""

    def __init__(self, gradient: _Gradient) -> None:
        self._gradient, self._scores = gradient, gradient.data.scores(gradient.along)
        self.shape = gradient.data.values.shape

    def __getitem__(self, piece: Index, /) -> NDArray[np.int8]:
        block = self._gradient.data.values[piece]
        return (
            2 * (self._gradient.of_cells(block, self._scores[:, piece[0]], piece[1]) >= 0).view(np.int8) - 1
        )


def _nudging(gradient: _Gradient, tolerances: Array, *, once: bool) -> Callable[[Matrix], Matrix]:
    """Each cell goes the way of the gradient. A single round is at the clean table, and keeps no signs."""

    def nudged(block: Block) -> Block:
        steps = gradient.of_rows(block)
        return np.add(np.copysign(tolerances, steps, out=steps), block, out=steps)

    if once and gradient.data.is_tall:
        return partial(Edited, edit=nudged)
    signs = _Signs(gradient)
    return partial(Nudged, signs=signs if once else signs[ALL, ALL], tolerances=tolerances)
