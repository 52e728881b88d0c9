"""Search for the worst errors within a tolerance: push each cell the way the slope points, refit, repeat."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from eigentilt.subspace.arrays import Array
from eigentilt.subspace.attack import Attack, refit, tilt_between
from eigentilt.subspace.blocks import join_blocks, spans
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.model import Model, Slope
from eigentilt.subspace.views import Nudged

MOST_REFITS = 40
CELLS_TO_REFIT = 2**23  # in all, so large tables get fewer rounds


def search_cells(fit: Fit, tolerances: Array) -> Attack:
    model = fit.derived(Model)
    refits = min(max(CELLS_TO_REFIT // (fit.data.n_samples * fit.data.n_features), 1), MOST_REFITS)

    def attempt(slope: Slope, at: Fit) -> tuple[Attack, Fit]:
        tamper = partial(Nudged, signs=_signs(slope, at, fit.data.unit), tolerances=tolerances)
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


def _signs(slope: Slope, at: Fit, unit: Array) -> NDArray[np.int8]:
    """Of the gradient at the table `at`, where `slope` is in columns divided by `unit`."""
    data = at.data

    def signs(span: slice) -> NDArray[np.int8]:
        rows = data.rows(span)
        if data.scale:
            rows *= data.unit / unit
        gradient = slope.by_values(rows)
        if data.scale:
            gradient += 2 * slope.by_spread * (rows - data.offset * data.unit / unit)
        return np.asarray(2 * (gradient >= 0).view(np.int8) - 1).T

    return np.asarray(join_blocks(signs, spans(data.n_samples, 4 * data.n_features)), np.int8).T
