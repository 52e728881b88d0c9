"""Fitting the default chart: scale, clean, find the drifting sensors, and set the limit on held-out rows."""

from typing import NamedTuple

import numpy as np

from eigentilt.matrices.arrays import Array, Positions
from eigentilt.monitoring.calibration import Calibration, folds
from eigentilt.monitoring.cleaning import RIDGE, cell_cut, cleaned, without_worst
from eigentilt.monitoring.residuals import (
    SETTLING_ROWS,
    WEIGHT,
    ResidualChart,
    capped,
    huber,
    root_mean_square,
    with_past,
)
from eigentilt.monitoring.scaling import Scaling, persistence, robust_spread, step_sizes
from eigentilt.monitoring.sequences import Flags, counts_since, smoothed

FOLDS = 10
MARGIN = 3  # times the errors' memory, left out on each side of a held-out block
PAST_RIDGE = 1e-3
ROWS_FOR_DYNAMICS = 6  # for each sensor
LONGEST_GAP = 5  # of rows left out, after which the past starts afresh
DRIFT_IN_READING, DRIFT_IN_ERROR = 0.5, 0.33  # correlations across a twentieth of the training rows
DRIFT_ALLOWANCE = 2.0  # a sensor whose level wanders also changes its pace
PERSISTENCE_ALLOWANCE = 2.0  # a running mean of errors that persist varies more


class Trained(NamedTuple):
    chart: ResidualChart
    calibration: Calibration
    held_out: Array
    """The scores of the rows that were kept, as they came."""
    kept: Flags
    pulled_in: Flags
    memory: float
    """For how many rows the typical sensor's error persists."""


def train(rows: Array, places: Positions, rate: float, *, robust: bool) -> Trained:
    """`places` has each row's position in time."""
    scaling = Scaling.of(rows)
    scaled = scaling.apply(rows)
    steps, sensors = step_sizes(scaled), rows.shape[1]
    # With few rows for each sensor, the smallest variances are mostly chance.
    noise = steps**2 / 12 + RIDGE + 0.1 * max(sensors / len(rows) - 1 / 3, 0)
    clean, kept = cleaned(scaled, steps) if robust else (scaled, np.ones(len(rows), bool))
    drifting = _drifting(clean[kept], noise)
    if robust and drifting.any():
        levels = scaled[kept] - _inputs(scaled[kept], places[kept], drifting)[0][:, :sensors]
        levels = levels[np.maximum(kept.cumsum() - 1, 0)]
        clean, kept = cleaned(scaled - levels, steps)
        clean += levels

    memory = _memory(_inputs(clean[kept], places[kept], drifting)[0][:, :sensors], noise)
    margin = min(MARGIN * int(memory), len(rows) // 8)

    # A row may be ordinary in itself, yet out of keeping with the rows before it.
    for last in (not robust, False, True):
        inputs, settled = _inputs(clean[kept], places[kept], drifting)
        regressions = _Regressions(inputs, settled, noise, margin)
        errors = regressions.held_out(inputs)
        usable = settled if regressions.is_dynamic else np.ones(len(inputs), bool)
        cut = cell_cut(errors.size) * np.maximum(robust_spread(errors[usable]), 1) if robust else np.inf
        if last or (left := without_worst(kept, (np.abs(errors) / cut).max(axis=1))).sum() == kept.sum():
            break
        kept = left

    errors = errors.clip(-cut, cut)
    scales = np.maximum(np.sqrt((errors[usable] ** 2).mean(axis=0)), 1)
    scales *= np.sqrt(1 + PERSISTENCE_ALLOWANCE * persistence(errors[usable], 3).clip(0, 1))
    scales *= np.resize(np.where(drifting, DRIFT_ALLOWANCE, 1), len(scales))
    normal_losses = huber(errors[usable] / scales).mean(axis=0)

    def statistic(errors: Array) -> Array:
        losses = huber(errors / scales)
        losses[~settled, sensors:] = normal_losses[sensors:]
        return root_mean_square(smoothed(capped(losses, 1e3), WEIGHT, normal_losses))

    # The scales come from these very errors, which makes them look a little smaller than new ones.
    optimism = 1 + 3 / usable.sum()
    calibration, limit = Calibration.of(optimism * statistic(errors), rate, robust=robust)
    chart = ResidualChart(
        scaling, drifting, *regressions.without(slice(0)), scales, normal_losses, np.array([limit])
    )
    as_they_came = regressions.held_out(_inputs(scaled[kept], places[kept], drifting)[0])
    pulled_in = kept & (np.abs(clean - scaled).max(axis=1) > 1e-6)
    return Trained(chart, calibration, optimism * statistic(as_they_came) / limit, kept, pulled_in, memory)


def _mean_and_precision(rows: Array, ridge: Array) -> tuple[Array, Array]:
    """`ridge` is added to the columns' variances."""
    mean = rows.mean(axis=0)
    centred = rows - mean
    return mean, np.linalg.inv(centred.T @ centred / len(rows) + np.diag(ridge))


def _errors(rows: Array, noise: Array) -> Array:
    mean, precision = _mean_and_precision(rows, noise)
    return np.asarray((rows - mean) @ precision)


def _memory(rows: Array, noise: Array) -> float:
    """For how many rows the typical sensor's error persists."""
    alike = float(np.median(persistence(_errors(rows, noise), 1)).clip(0, 0.999))
    return alike / (1 - alike)


def _drifting(rows: Array, noise: Array) -> Flags:
    """The sensors that wander slowly, in a way that the others don't explain."""
    lag = len(rows) // 20
    if lag < 5:
        return np.zeros(rows.shape[1], bool)
    slow = persistence(rows, lag) > DRIFT_IN_READING
    slow &= persistence(_errors(rows, noise), lag) > DRIFT_IN_ERROR
    return slow & (robust_spread(rows - np.median(rows, axis=0)) > 0)


def _inputs(rows: Array, places: Positions, drifting: Flags) -> tuple[Array, Flags]:
    """The rows beside their past, and which of them have a whole past."""
    fresh = np.diff(places, prepend=-np.inf) > LONGEST_GAP + 1
    stretches = np.split(rows, np.flatnonzero(fresh)[1:])
    inputs = np.vstack([with_past(each, drifting, each[0] * drifting)[0] for each in stretches])
    return inputs, counts_since(fresh, 0) >= SETTLING_ROWS


class _Regressions:
    """Of each sensor on the others, and on the past too, from all the rows but a block and its margin."""

    def __init__(self, inputs: Array, settled: Flags, noise: Array, margin: int) -> None:
        self.sensors, self.settled = len(noise), settled
        self.is_dynamic = settled.sum() >= ROWS_FOR_DYNAMICS * self.sensors + 60
        self.ridge = np.concatenate([noise, np.full(self.sensors, PAST_RIDGE)])
        self.static, self.dynamic = inputs[:, : self.sensors], inputs
        blocks = folds(len(inputs), FOLDS)
        self.folds = [(b, self.without(slice(max(b.start - margin, 0), b.stop + margin))) for b in blocks]
        # A fit to fewer rows predicts worse, by the factor that Akaike's final prediction error gives.
        widths = np.repeat([1, 2][: 1 + self.is_dynamic], self.sensors) * self.sensors / len(inputs)
        widths = np.where(widths < 0.5, widths, 0)  # past that, the ridge governs the errors
        self.correction = np.sqrt((1 - widths * len(blocks) / (len(blocks) - 1)) / (1 - widths))

    def without(self, block: slice) -> tuple[Array, Array, Array, Array]:
        """The mean and precision of the readings, and the weights and offsets of the second errors."""
        mean, precision = _mean_and_precision(
            np.delete(self.static, block, axis=0), self.ridge[: self.sensors]
        )
        if not self.is_dynamic:
            return mean, precision, np.zeros((2 * self.sensors, 0)), np.zeros(0)
        used = self.settled.copy()
        used[block] = False
        joint_mean, joint = _mean_and_precision(
            self.dynamic[used if used.any() else self.settled], self.ridge
        )
        weights = joint[:, : self.sensors] / np.sqrt(joint.diagonal()[: self.sensors])
        return mean, precision, weights, joint_mean @ weights

    def held_out(self, inputs: Array) -> Array:
        parts = []
        for block, (mean, precision, weights, offsets) in self.folds:
            static = (inputs[block, : self.sensors] - mean) @ precision / np.sqrt(precision.diagonal())
            parts.append(np.hstack([static, (inputs[block] @ weights - offsets) * self.settled[block, None]]))
        return np.asarray(np.vstack(parts) * self.correction)
