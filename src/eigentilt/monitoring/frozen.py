"""Sensors that repeat one reading for much longer than they ever did in training."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigentilt.matrices.arrays import Array
from eigentilt.monitoring.sequences import Flags, counts_since

FEWEST_REPEATS = 10
HONEST_SHARE = 0.92
SPELLS, SPELL = 50, 40
BY_CHANCE = 1e-7  # that a sensor with independent repeats reaches its limit on any one row


def _has_run(same: Flags, doublings: int) -> Flags:
    """Whether each column holds 2^doublings times in a row. It is much faster than counting."""
    for shift in (2**each for each in range(doublings)):
        same = same[shift:] & same[:-shift]
    return np.asarray(same.any(axis=0)) if same.any() else np.zeros(same.shape[1], bool)


def allowed_repeats(rows: Array) -> Array:
    """How many repeats in a row make each sensor frozen. It is infinite for one that hardly ever changes."""
    # A sample of short spells shows how often each sensor repeats, and which are worth counting throughout.
    sample = rows
    if len(rows) > SPELLS * SPELL:
        sample = rows[
            np.add.outer(np.linspace(0, len(rows) - SPELL, SPELLS).astype(int), np.arange(SPELL)).ravel()
        ]
    same = sample[1:] == sample[:-1]
    longest, sticky = np.zeros(rows.shape[1]), np.flatnonzero(_has_run(same, 2))
    for sensor in sticky.tolist():
        changes = np.concatenate([[True], rows[1:, sensor] != rows[:-1, sensor], [True]]).nonzero()[0]
        lengths = np.sort(changes[1:] - changes[:-1])
        # Forged rows can make one long spell, so the longest counts only as far as the others bear it out.
        usual = lengths[lengths.cumsum().searchsorted(HONEST_SHARE * len(rows))]
        longest[sensor] = min(lengths[-1], 3 * usual)
    shares = (np.ones(len(same), np.float32) @ same / len(same)).clip(BY_CHANCE, 0.9999)
    limits = np.maximum(3 * longest, np.ceil(np.log(BY_CHANCE) / np.log(shares)))
    return np.where(3 * longest > len(rows), np.inf, np.maximum(limits, FEWEST_REPEATS))


class Repeats:
    """Each sensor's last reading, and how often it has come again. Missing readings don't count."""

    def __init__(self, allowed: Array) -> None:
        self.allowed, self.last = allowed, np.full(len(allowed), np.nan)
        self.counts: NDArray[Any] = np.zeros(len(allowed), int)

    def frozen(self, rows: Array, missing: Flags | None) -> Flags | None:
        """None if no cell is. A missing cell must hold the sensor's last reading."""
        same, before = np.empty(rows.shape, bool), self.counts
        np.equal(rows[0], self.last, out=same[0])
        self.last = rows[-1].copy()
        some: Any = slice(None)
        if len(rows) > 1:
            np.equal(rows[1:], rows[:-1], out=same[1:])
        if len(rows) > 8 and missing is None:
            # Only the sensors that repeat eight times, or that started to earlier, need counting throughout.
            some = np.flatnonzero(_has_run(same, 3) | (before + 8 > self.allowed))
            self.counts = same[:-9:-1].argmin(axis=0)
            if not len(some):
                return None
        counts = counts_since(~same[:, some], before[some], None if missing is None else ~missing)
        self.counts[some] = counts[-1]
        if not np.count_nonzero(beyond := counts >= self.allowed[some]):
            return None
        frozen = np.zeros(rows.shape, bool)
        frozen[:, some] = beyond
        return frozen
