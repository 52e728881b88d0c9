"""Each sensor's centre, spread and skew, measured so that a few forged rows can't move them."""

from dataclasses import dataclass

import numpy as np

from eigentilt.matrices.arrays import Array

DECILE = 1.2816  # of the standard normal distribution
TRIMMED_RMS = 0.7893  # of a standard normal sample without its largest tenth
LEAST_SKEW = 0.3  # a twentieth of the rows, forged, adds about 0.12 to the measured skew
SKEW_ERROR = 1.6  # the standard error of the measured skew, times the root of the number of rows
TIED = 0.2  # a sensor with this share of its readings at one value counts in steps
FURTHEST = 1e9  # in standard deviations; it keeps infinite readings out of the sums


def robust_spread(deviations: Array) -> Array:
    """Each column's standard deviation about zero, judged without its largest tenth."""
    kept = len(deviations) - len(deviations) // 10
    squares = np.partition(deviations**2, kept - 1, axis=0)[:kept]
    return np.asarray(np.sqrt(squares.mean(axis=0)) / TRIMMED_RMS)


def persistence(values: Array, lag: int) -> Array:
    """Each column's robust correlation with itself `lag` rows later."""
    spread = robust_spread(values - np.median(values, axis=0))
    change = robust_spread(values[lag:] - values[:-lag])
    return np.asarray(1 - change**2 / np.maximum(2 * spread**2, 1e-300))


def step_sizes(rows: Array) -> Array:
    """The usual step of each sensor that counts in steps, and 0 for the others."""
    distances = np.abs(rows - np.quantile(rows, 0.5, axis=0, method="lower"))
    tied = (distances == 0).mean(axis=0)
    steps = np.zeros(rows.shape[1])
    for sensor in np.flatnonzero((tied >= TIED) & (tied < 1)):
        steps[sensor] = np.median(distances[distances[:, sensor] > 0, sensor])
    return steps


def unit_of_constant(centre: Array) -> Array:
    """So small that any real change in a sensor that never changed raises an alarm."""
    return np.asarray(1e-6 * np.where(centre == 0, 1, np.abs(centre)))


@dataclass(frozen=True, eq=False)
class Scaling:
    """Readings as standard deviations from the median, on a logarithmic scale where they are skewed.

    With z = (x − centre) / unit and the skew g, the result is log(1 + g z) / g, which makes a log-normal
    sensor normal. Two standard deviations out on the short side, it goes on as a straight line.
    """

    centre: Array
    unit: Array
    skew: Array

    @classmethod
    def of(cls, rows: Array) -> "Scaling":
        low, centre, high = np.quantile(rows, [0.1, 0.5, 0.9], axis=0)
        steps = step_sizes(rows)
        unit = np.maximum(robust_spread(rows - centre), steps / 2)
        unit = np.where(unit > 0, unit, unit_of_constant(centre))
        smooth = (steps == 0) & (low < centre) & (centre < high)
        skew = np.log(np.where(smooth, high - centre, 1) / np.where(smooth, centre - low, 1)) / DECILE
        # A slow sensor has few independent readings, and often looks skewed by chance.
        alike = persistence(rows, 1).clip(0, 0.999)
        error = SKEW_ERROR * np.sqrt((1 + alike**2) / (1 - alike**2) / len(rows))
        skew = np.where(np.abs(skew) > np.maximum(LEAST_SKEW, 3 * error), skew.clip(-2, 2), 0)
        at = np.flatnonzero(skew)
        unit[at] = (high - low)[at] * skew[at] / (2 * np.sinh(DECILE * skew[at]))
        return cls(centre, unit, skew)

    def apply(self, rows: Array) -> Array:
        scaled: Array = rows - self.centre
        scaled /= self.unit
        scaled.clip(-FURTHEST, FURTHEST, out=scaled)
        if len(at := self.skew.nonzero()[0]):
            skew = self.skew[at]
            ratio = 1 + skew * scaled[..., at]
            curved = np.maximum(ratio, np.exp(-2 * np.abs(skew)))
            scaled[..., at] = (np.log(curved) + ratio / curved - 1) / skew
        return scaled

    def invert(self, scaled: Array) -> Array:
        plain = np.array(scaled)
        at = np.flatnonzero(self.skew)
        skew = self.skew[at]
        logarithm = np.minimum(skew * plain[..., at], 300)
        curved = np.maximum(logarithm, -2 * np.abs(skew))
        plain[..., at] = (np.exp(curved) * (1 + logarithm - curved) - 1) / skew
        return np.asarray(self.centre + self.unit * plain)
