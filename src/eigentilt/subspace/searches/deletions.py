"""Deleting given rows, and on small tables every choice of them."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from eigentilt.matrices.arrays import Positions
from eigentilt.matrices.views import Without
from eigentilt.subspace.angles import RIGHT_ANGLE
from eigentilt.subspace.attack import NO_ATTACK, Tampering, refit_without, tilt_between
from eigentilt.subspace.fit import Fit

MOST_CHOICES, MOST_CELLS = 2000, 5e7  # to refit: a second or two


def deletion(fit: Fit, rows: Sequence[int] | Positions) -> tuple[Tampering, bool]:
    """The attack, and whether the other rows still determine a subspace."""
    tamper = partial(Without, gone=(gone := np.sort(np.asarray(rows, np.intp))))
    rest = refit_without(fit, gone)
    return Tampering(tilt_between(fit, rest), tamper, gone), rest.determined


class Worst(NamedTuple):
    bound: float
    attack: Tampering


class EveryDeletion:
    def __init__(self, fit: Fit) -> None:
        self._fit, self._by_count = fit, [Worst(0.0, NO_ATTACK)]

    def worst(self, count: int) -> Worst | None:
        """Of up to `count` rows. None if the choices are too many to try."""
        n_samples, n_features = self._fit.data.values.shape
        choices = 0
        for size in range(1, count + 1):
            choices += math.comb(n_samples, size)
            if choices > min(MOST_CHOICES, MOST_CELLS / (n_samples * n_features)):
                return None
        for size in range(len(self._by_count), count + 1):
            bound, best = self._by_count[-1]
            for rows in combinations(range(n_samples), size):
                attack, determined = deletion(self._fit, rows)
                bound = max(bound, attack.achieved if determined else RIGHT_ANGLE)
                best = attack if determined and attack.achieved > best.achieved else best
            self._by_count.append(Worst(bound, best))
        return self._by_count[count]
