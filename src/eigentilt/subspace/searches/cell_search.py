"""Search for the worst errors within a tolerance: push each cell along the gradient, refit, repeat."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from eigentilt.matrices.arrays import Array, Index, Matrix
from eigentilt.matrices.passes import ALL, Block, is_very_wide
from eigentilt.matrices.standardised import Standardised
from eigentilt.matrices.views import Edited, Nudged
from eigentilt.subspace.angles import RIGHT_ANGLE
from eigentilt.subspace.attack import Tampering, refit, tilt_between
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.reduced import ReducedTable, TiltGradient

MOST_REFITS = 40
CELLS_TO_REFIT = 2**23  # in all, so large tables get fewer rounds


def search_cells(fit: Fit, tolerances: Array) -> Tampering:
    reduced = fit.derived(ReducedTable)
    refits = min(max(CELLS_TO_REFIT // (fit.data.n_samples * fit.data.n_features), 1), MOST_REFITS)

    def measured(tamper: Callable[[Matrix], Matrix]) -> tuple[Tampering, Fit]:
        tampered = refit(fit, tamper(fit.data.values))
        return Tampering(tilt_between(fit, tampered), tamper), tampered

    def attempt(gradient: TiltGradient, at: Fit) -> tuple[Tampering, Fit]:
        return measured(
            _nudging(_CellGradient(gradient, at.data, fit.data.unit), tolerances, once=refits == 1)
        )

    def rank(found: tuple[Tampering, Fit]) -> float:
        return found[0].achieved if found[1].determined else -1

    begun = sorted(
        (attempt(start, fit) for start in reduced.starting_gradients()[: (refits + 1) // 2]),
        key=rank,
        reverse=True,
    )
    found, rounds = begun[:2], (refits - len(begun)) // 2
    for place, latest in enumerate(found):
        for _ in range(rounds):
            latest = attempt(_gradient_at(latest[1], reduced), latest[1])
            gain = rank(latest) - rank(found[place])
            found[place] = max(found[place], latest, key=rank)
            if gain <= 1e-3 * rank(latest):
                break
    # Whole steps overshoot where a tolerance is as large as the last component's own swing.
    if rank(max(found, key=rank)) < RIGHT_ANGLE / 2 and _can_flatten(fit, tolerances):
        flattening = partial(Edited, edit=partial(_flattened, fit.data, fit.components[-1:], tolerances))
        found.append(measured(flattening))
    return max(found, key=rank)[0]


def _can_flatten(fit: Fit, tolerances: Array) -> bool:
    """Whether the tolerances can shrink the last component to the size of the next."""
    reach = float(tolerances / fit.data.unit @ np.abs(fit.components[-1])) * fit.data.n_samples**0.5
    return reach >= fit.gap.kept - fit.gap.dropped and not is_very_wide(fit.data.values)


def _flattened(data: Standardised, component: Array, tolerances: Array, block: Block) -> Block:
    """With as much of this component taken out as the tolerances allow."""
    part = data.scores_of(block, component).T @ component * data.unit
    return np.asarray(block - part.clip(-tolerances, tolerances))


def _gradient_at(tampered: Fit, clean: ReducedTable) -> TiltGradient:
    rescaled = tampered.data.unit / clean.data.unit
    return clean.gradient(ReducedTable(tampered).gram_factor * rescaled, clean.data.n_samples * rescaled**2)


class _CellGradient:
    """At the table `data`, where `gradient` is in columns divided by `unit`."""

    def __init__(self, gradient: TiltGradient, data: Standardised, unit: Array) -> None:
        self.data, self.along = data, np.vstack([gradient.left, gradient.right]) * data.unit / unit
        self._across, self._by_spread = (
            np.vstack([gradient.right, gradient.left]),
            2 * gradient.by_spread / unit,
        )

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

    def __init__(self, gradient: _CellGradient) -> None:
        self._gradient, self._scores = gradient, gradient.data.scores(gradient.along)
        self.shape = gradient.data.values.shape

    def __getitem__(self, index: Index, /) -> NDArray[np.int8]:
        block = self._gradient.data.values[index]
        return (
            2 * (self._gradient.of_cells(block, self._scores[:, index[0]], index[1]) >= 0).view(np.int8) - 1
        )


def _nudging(gradient: _CellGradient, tolerances: Array, *, once: bool) -> Callable[[Matrix], Matrix]:
    """Each cell goes the way of the gradient. A single round is at the clean table, and keeps no signs."""

    def nudged(block: Block) -> Block:
        steps = gradient.of_rows(block)
        return np.add(np.copysign(tolerances, steps, out=steps), block, out=steps)

    if once and gradient.data.is_tall:
        return partial(Edited, edit=nudged)
    signs = _Signs(gradient)
    return partial(Nudged, signs=signs if once else signs[ALL, ALL], tolerances=tolerances)
