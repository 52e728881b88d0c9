"""Upper limits on the sum of a series' largest values, from a histogram in place of the values."""

import math
from collections.abc import Callable

import numpy as np

from eigentilt.matrices.arrays import Array, Positions

STEPS = 64  # in an octave, so a value is rounded up by 1.1% at most
SPARE_OCTAVES = 14  # below the ceiling's share for one row; smaller values count as that


class Histograms:
    """For each pair of series, the geometric means of their entries. A series may pair with itself."""

    def __init__(self, ceilings: Array, pairs: list[tuple[int, int]], length: int) -> None:
        octaves = math.ceil(math.log2(length)) + SPARE_OCTAVES
        self._top, self._pairs = STEPS * octaves, pairs
        self._floors = np.maximum(ceilings, 1e-290) / 2.0**octaves

    def counted(self, series: Array) -> Positions:
        """Counts that can be added to those of other blocks. `series` is overwritten."""
        series /= self._floors[:, None]
        levels = np.log2(series.clip(1, 2.0 ** (self._top / STEPS) * 0.99, out=series).astype(np.float32))
        levels *= STEPS
        levels += 1.01  # rounds up, past float32's error
        steps = levels.astype(np.intp)
        counts = np.empty((len(self._pairs), 2 * self._top + 1), np.intp)
        for own, (first, second) in zip(counts, self._pairs, strict=True):
            own[:] = np.bincount(steps[first] + steps[second], minlength=len(own))
        return counts

    def sums_of_largest(self, counts: Positions) -> Callable[[int], Array]:
        units = np.sqrt(self._floors)[np.array(self._pairs)].prod(axis=1)
        counts, edges = counts[:, ::-1], np.exp2(np.arange(2 * self._top, -1, -1) / (2 * STEPS))
        seen, sums, each = counts.cumsum(axis=1), (counts * edges).cumsum(axis=1), np.arange(len(counts))

        def limits(count: int) -> Array:
            last = (seen >= count).argmax(axis=1)
            return np.asarray(units * (sums[each, last] - (seen[each, last] - count) * edges[last]))

        return limits
