"""Limits and p-values from the scores of training rows that were held out."""

from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from eigentilt.matrices.arrays import Array

LONGEST_TAIL = 1.45  # of log scores, as a multiple of a normal distribution's with the same quartiles
NORMAL_IQR = 1.349


def folds(n_rows: int, most: int) -> list[slice]:
    """Blocks of consecutive rows. Short ones would be too much like their neighbours to count as new."""
    count = min(max(n_rows // 50, 4), most)
    return [slice(n_rows * at // count, n_rows * (at + 1) // count) for at in range(count)]


def exceeded_at(ordered: Array, rates: Array) -> Array:
    """What a new score passes at each rate, from sorted ones. Past the largest, the tail is exponential."""
    count = len(ordered)
    places = (1 - rates) * (count + 1) - 1
    below = places.clip(0, count - 2).astype(int)
    within = ordered[below] + (places - below).clip(0, 1) * (ordered[below + 1] - ordered[below])
    tail = ordered[-max(count // 10, 2) :]
    return np.asarray(within + (tail.mean() - tail[0]) * np.maximum(-np.log(rates * (count + 1)), 0))


@lru_cache(16)
def rates_around(rate: float) -> Array:
    return np.unique([*np.geomspace(min(rate / 10, 1e-4), 0.5, 38), *np.linspace(0.55, 1, 10), rate])[::-1]


@dataclass(frozen=True, eq=False)
class Calibration:
    """The share of normal rows that pass each score."""

    scores: Array
    rates: Array

    @classmethod
    def of(cls, held_out: Array, rate: float, *, robust: bool) -> tuple["Calibration", float]:
        """With the limit, of which its scores are multiples.

        Forged rows can own the whole tail. So a robust limit lies no further out than the quartiles allow.
        """
        ordered, rates = np.sort(np.maximum(held_out, 1e-12)), rates_around(rate)
        scores = exceeded_at(ordered, rates)
        if robust:
            high, middle, low = np.log(exceeded_at(ordered, np.array([0.25, 0.5, 0.75])))
            normal = np.array([-NormalDist().inv_cdf(min(each, 0.5)) for each in rates])
            scores = np.minimum(scores, np.exp(middle + LONGEST_TAIL * (high - low) / NORMAL_IQR * normal))
        limit = float(scores[rates == rate][0])
        return cls(scores / limit, rates), limit

    def p_values(self, scores: Array) -> Array:
        return np.asarray(np.interp(scores, self.scores, self.rates))
