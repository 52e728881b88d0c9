"""Running means and counts down the rows of a table, which go on from where the last rows ended."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigentilt.matrices.arrays import Array

Flags = NDArray[np.bool_]
BLOCK = 64


def smoothed(values: Array, weight: float, start: Array) -> Array:
    """m[t] = (1 − weight) m[t − 1] + weight values[t], with `start` before the first row.

    Products of blocks are as fast as `scipy.signal.lfilter`, which takes a second to import.
    """
    if len(values) == 1:
        return (1 - weight) * start + weight * values
    weights, decay = _weights(weight)
    means = np.empty(values.shape)
    for first in range(0, len(values), BLOCK):
        block = values[first : first + BLOCK]
        size = len(block)
        means[first : first + size] = weights[:size, :size] @ block + decay[:size] * start
        start = means[first + size - 1]
    return means


@cache
def _weights(weight: float) -> tuple[Array, Array]:
    ages = np.subtract.outer(np.arange(BLOCK), np.arange(BLOCK))
    return np.tril(weight * (1 - weight) ** np.abs(ages)), (1 - weight) ** (ages[:, :1] + 1)


def counts_since(resets: Flags, start: Any, counted: Flags | None = None) -> NDArray[Any]:
    """For each row, how many rows have passed since the last reset, or how many that are `counted`."""
    if len(resets) == 1:
        return np.where(resets, 0, start + (1 if counted is None else counted))
    totals = start + np.cumsum(np.ones(resets.shape, int) if counted is None else counted, axis=0)
    return np.asarray(totals - np.maximum.accumulate(totals * resets, axis=0))


def carried_forward(rows: Array, missing: Flags, last: Array) -> Array:
    """Each missing cell takes the reading before it."""
    sources = np.maximum.accumulate(np.arange(1, len(rows) + 1)[:, None] * ~missing, axis=0)
    return np.take_along_axis(np.vstack([last, rows]), sources, axis=0)
