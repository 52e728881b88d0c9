"""The default chart: how badly the other sensors, and the recent past, predict each sensor."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from eigentilt.matrices.arrays import Array
from eigentilt.monitoring.chart import BiasResponse, Step, fill_in
from eigentilt.monitoring.scaling import Scaling
from eigentilt.monitoring.sequences import Flags, counts_since, smoothed

# Stored monitors depend on these constants: a change to one needs a new version of their format.
WEIGHT = 0.12  # of the newest row, in every running mean
SETTLING_ROWS = 20  # until the running mean of the readings has forgotten its start, or a gap
KNEE = 2.0  # in standard deviations of an error
REACH = 50.0  # a reading enters the past as at most so many standard deviations, so that spikes are forgotten
STRONGEST_EVIDENCE = 100.0  # that one row gives against a sensor, so that an old event can't name a new one's


def huber(errors: Array) -> Array:
    """The square up to the knee, and a straight line beyond it."""
    sizes = np.abs(errors)
    inner = np.minimum(sizes, KNEE)
    losses: Array = inner * (sizes + sizes - inner)
    return losses


def root_mean_square(losses: Array) -> Array:
    result: Array = np.sqrt(np.vecdot(losses, losses) / losses.shape[-1])
    return result


def capped(values: Array, ceiling: float) -> Array:
    """Rows whose largest value is above the ceiling shrink as a whole, which keeps their order."""
    result: Array = values * (ceiling / values.max(axis=1, keepdims=True, initial=ceiling))
    return result


def with_past(scaled: Array, drifting: Flags, past: Array) -> tuple[Array, Array]:
    """The readings beside their running means up to the row before, and the means after the last row.

    A drifting sensor is measured from its running mean, and its level is left out.
    """
    bounded = np.minimum(np.maximum(scaled, -REACH), REACH)
    if follows := np.count_nonzero(drifting):
        bounded = np.where(drifting, scaled, bounded)
    means = smoothed(bounded, WEIGHT, past)
    before = np.concatenate([past[None], means[:-1]]) if len(scaled) > 1 else past[None]
    parts = [scaled - before * drifting, before * ~drifting] if follows else [scaled, before]
    return np.concatenate(parts, axis=1), means[-1]


@dataclass
class Memory:
    past: Array
    means: Array
    """Of each error's loss, and then of the evidence against each sensor."""
    complete_rows: int = 0
    has_all_levels: bool = False


@dataclass(frozen=True, eq=False)
class ResidualChart:
    """Each sensor has an error given the other sensors, and one given the running means of all of them too.

    The statistic is the root mean square, over the errors, of the running mean of each one's loss.
    """

    kind: ClassVar[str] = "residuals"
    names: ClassVar[tuple[str, ...]] = ("residuals",)

    scaling: Scaling
    drifting: Flags
    mean: Array
    precision: Array
    """Of the scaled readings. It gives the first error of each sensor."""
    dynamic_weights: Array
    dynamic_offsets: Array
    """These turn the output of `with_past` into the second errors. With few training rows there are none."""
    error_scales: Array
    normal_losses: Array
    limits: Array

    @cached_property
    def _map(self) -> tuple[Array, Array]:
        static = self.precision / np.sqrt(self.precision.diagonal())
        weights = np.hstack([np.vstack([static, np.zeros_like(static)]), self.dynamic_weights])
        return weights, np.concatenate([self.mean @ static, self.dynamic_offsets])

    @cached_property
    def _ceiling(self) -> float:
        """A loss that raises the alarm alone and at once. More would only keep it on after the fault."""
        return float(1.01 * self.limits[0] * len(self.normal_losses) ** 0.5 / WEIGHT)

    def start(self) -> Memory:
        past = np.where(self.drifting, np.nan, 0)
        return Memory(past, np.concatenate([self.normal_losses, np.zeros(len(past))]))

    def advance(self, memory: Memory, rows: Array, missing: Flags | None) -> Step:
        sensors, (weights, offsets) = len(self.mean), self._map
        inputs = self._inputs(memory, self.scaling.apply(rows), missing)
        if missing is None:
            errors = inputs @ weights - offsets
        else:
            deviations, gains = inputs[:, :sensors] - self.mean, np.ones((len(rows), len(offsets)))
            diagonal = self.precision.diagonal()
            for some, left in fill_in(deviations, missing, self.precision):
                gains[some, :sensors] = np.sqrt(diagonal / np.maximum(left, 1e-12 * diagonal))
            inputs[:, :sensors] = deviations + self.mean
            errors = (inputs @ weights - offsets) * gains
        losses = huber(errors / self.error_scales)
        if missing is not None or memory.complete_rows < SETTLING_ROWS:
            unknown = self._unknown(memory, len(rows), missing)
            errors[unknown], losses = 0, np.where(unknown, self.normal_losses, losses)
        # Unscaled, the largest square marks the sensor whose correction would leave the likeliest row.
        evidence = np.square(errors[:, :sensors])
        parts = [capped(losses, self._ceiling), capped(evidence, STRONGEST_EVIDENCE)]
        means = smoothed(np.concatenate(parts, axis=1), WEIGHT, memory.means)
        memory.means = means[-1]
        return Step(root_mean_square(means[:, :-sensors])[:, None], lambda some: means[some, -sensors:])

    def _inputs(self, memory: Memory, scaled: Array, missing: Flags | None) -> Array:
        if missing is None and memory.has_all_levels:
            inputs, memory.past = with_past(scaled, self.drifting, memory.past)
            return inputs
        # A drifting sensor's level starts at its first reading, whenever that comes.
        unread = np.isnan(scaled)
        first = scaled[unread.argmin(axis=0), np.arange(scaled.shape[1])]
        past = np.where(np.isnan(memory.past), first, memory.past)
        known = np.nan_to_num(past)
        inputs, after = with_past(np.where(unread, known, scaled), self.drifting, known)
        memory.past, memory.has_all_levels = np.where(np.isnan(past), np.nan, after), not np.isnan(past).any()
        return inputs

    def _unknown(self, memory: Memory, count: int, missing: Flags | None) -> Flags:
        """The errors that can't be worked out: those of missing readings, and all that need a whole past."""
        sensors = len(self.mean)
        missing = np.zeros((count, sensors), bool) if missing is None else missing
        complete = counts_since(np.count_nonzero(missing, axis=1) > 0, memory.complete_rows)
        memory.complete_rows = int(complete[-1])
        unsettled = np.repeat(complete[:, None] <= SETTLING_ROWS, len(self.dynamic_offsets), axis=1)
        return np.hstack([missing, unsettled])

    def response(self, normal: Array) -> BiasResponse:
        sensors, (weights, offsets) = len(self.mean), self._map
        inputs = self._inputs(self.start(), self.scaling.apply(normal), None)
        errors = (inputs @ weights - offsets)[min(SETTLING_ROWS, len(normal) // 2) :] / self.error_scales
        slopes = (weights[:sensors] + weights[sensors:]) * ~self.drifting[:, None] / self.error_scales

        def measure(bias: Array) -> tuple[Array, Array]:
            moved = errors + bias @ slopes
            losses = huber(moved).mean(axis=0)
            statistic = root_mean_square(losses)
            gradient = slopes @ (losses * 2 * moved.clip(-KNEE, KNEE).mean(axis=0)) / len(losses) / statistic
            return statistic / self.limits, gradient / self.limits[:, None]

        return BiasResponse(measure, slopes @ slopes.T)
