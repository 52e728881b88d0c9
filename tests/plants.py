"""Simulated sensors for the monitor's tests."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

NAMES = ["flow", "level", "pressure", "temperature", "valve", "current"]


def readings(n_rows, seed=0, sensors=6, persistence=0.5):
    """Two slow causes drive every sensor, and each has noise, an offset and units of its own."""
    fixed, random = np.random.default_rng(99), np.random.default_rng(seed)
    causes = lfilter([1], [1, -persistence], random.normal(size=(n_rows + 50, 2)), axis=0)[50:]
    rows = causes @ fixed.normal(size=(2, sensors)) + 0.4 * random.normal(size=(n_rows, sensors))
    return (rows + fixed.uniform(5, 50, sensors)) * 10.0 ** fixed.integers(-2, 3, sensors)


def frame(rows):
    return pd.DataFrame(
        rows, columns=NAMES, index=pd.date_range("2026-03-01", periods=len(rows), freq="min", name="time")
    )


def biased(rows, sensor, size, during=slice(None)):
    """`size` is in the sensor's standard deviations."""
    changed = rows.copy()
    changed[during, sensor] += size * rows[:, sensor].std()
    return changed
