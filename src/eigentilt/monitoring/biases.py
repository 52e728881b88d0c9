"""The largest steady bias that a sensor can carry unseen, alone or with the help of others."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigentilt.matrices.arrays import Array
from eigentilt.monitoring.model import Model
from eigentilt.monitoring.run import Run

EXTRA_ALARMS = 0.05  # the share of rows by which a bias may raise the alarms, and still count as unseen
TOLERANCE = 1e-3  # of the searches, by which a bound is rounded up
MOST_ROWS = 1000
SENSORS_PAIRED, ACCOMPLICES_TRIED = 60, 2


@dataclass(frozen=True)
class UnseenBias:
    """How far one sensor's readings can be moved without being seen. Sizes are in its own units.

    Attributes
    ----------
    sensor
        The one that carries the bias.
    accomplices
        Others whose readings the attacker moves too, so as to cover it.
    bound
        Any larger steady bias, up or down, lifts the average of a statistic over normal rows above its limit.
        It is None for a drifting sensor, on which a slow change of any size goes unseen.
    achieved
        The size of a bias that was added to the normal rows, and raised their alarms by 5 points at most.
    attack
        That bias on each sensor.
    standard_deviation
        The sensor's own, for comparison.
    """

    sensor: str
    accomplices: tuple[str, ...]
    bound: float | None
    achieved: float | None
    attack: dict[str, float]
    standard_deviation: float

    @property
    def relative_bound(self) -> float:
        """The bound in standard deviations."""
        return np.inf if self.bound is None else self.bound / self.standard_deviation


def _bound_from(extremes: Sequence[Array], sensor: int) -> float:
    return max(abs(float(each[sensor])) for each in extremes) * (1 + TOLERANCE)


class Biases:
    """Of one monitor, on one stretch of normal rows."""

    def __init__(self, model: Model, normal: Array, spreads: Array | None = None) -> None:
        self.model, self.normal, self.scaling = model, normal[:MOST_ROWS], model.chart.scaling
        self.measure, self.curvature = model.chart.response(self.normal)
        own = np.where(np.ptp(normal, axis=0) > 0, normal.std(axis=0), self.scaling.unit)
        self.spreads = own if spreads is None else spreads

    def bound(self, sensor: int, accomplices: Sequence[int] = ()) -> float:
        if self.model.chart.drifting[sensor]:
            return np.inf
        return _bound_from(self.extremes(sensor, accomplices), sensor)

    def unseen(self, sensor: int, accomplices: Sequence[int] = ()) -> UnseenBias:
        names, spread = self.model.sensors, float(self.spreads[sensor])
        helpers = tuple(names[at] for at in accomplices)
        if self.model.chart.drifting[sensor]:
            return UnseenBias(names[sensor], helpers, None, None, {}, spread)
        extremes = self.extremes(sensor, accomplices)
        attack = max(map(self._quiet_part, extremes), key=lambda each: abs(each[sensor]))
        moved = {names[at]: float(attack[at]) for at in (sensor, *accomplices)}
        bound = _bound_from(extremes, sensor)
        return UnseenBias(names[sensor], helpers, bound, abs(moved[names[sensor]]), moved, spread)

    def extremes(self, sensor: int, accomplices: Sequence[int] = ()) -> list[Array]:
        """The biases that move the sensor furthest up and down, and keep every average within its limit.

        The averages are convex in the bias, so these biases are the global optima.
        """
        free = [sensor, *(at for at in accomplices if not self.model.chart.drifting[at])]
        scaled = (self._extreme(free, sign) for sign in (1, -1))
        return [self.scaling.invert(each) - self.scaling.centre for each in scaled]

    def _extreme(self, free: list[int], sign: int) -> Array:
        # In these coordinates the unseen biases are nearly a ball, however alike the sensors are.
        variances, axes = np.linalg.eigh(self.curvature[np.ix_(free, free)])
        basis = np.zeros((len(free), len(self.curvature)))
        basis[:, free] = (axes / np.sqrt(np.maximum(variances, 1e-14 * variances.max()))).T
        goal = sign * basis[:, free[0]] / np.linalg.norm(basis[:, free[0]])
        point = self._boundary(goal @ basis) * goal
        if len(free) > 1 and point.any():
            from scipy.optimize import minimize

            within = {
                "type": "ineq",
                "fun": lambda point: 1 - self.measure(point @ basis)[0],
                "jac": lambda point: -self.measure(point @ basis)[1] @ basis.T,
            }
            options = {"ftol": 1e-10, "maxiter": 300}
            found = minimize(
                lambda x: (-goal @ x, -goal), point, jac=True, constraints=within, options=options
            )  # type: ignore[call-overload]
            point = max(point, self._boundary(found.x @ basis) * found.x, key=lambda each: float(goal @ each))
        return np.asarray(point @ basis)

    def _boundary(self, ray: Array) -> float:
        """The multiple of a bias at which an average reaches its limit, by Newton's method from outside."""
        if self.measure(0 * ray)[0].max() >= 1:
            return 0
        size = 1.0
        while self.measure(size * ray)[0].max() <= 1:
            size *= 4
        for _ in range(50):
            ratios, gradients = self.measure(size * ray)
            step = (ratios.max() - 1) / (gradients[ratios.argmax()] @ ray)
            size -= step
            if step < 1e-7 * size:
                break
        return size

    def _alarm_rate(self, bias: Array) -> float:
        return float(Run(self.model).scan(self.normal + bias).alarm.mean())

    @cached_property
    def _allowed_rate(self) -> float:
        return self._alarm_rate(np.zeros(len(self.model.sensors))) + EXTRA_ALARMS

    def _quiet_part(self, bias: Array) -> Array:
        low, high, allowed = 0.0, 1.0, self._allowed_rate
        for _ in range(7):
            middle = (low + high) / 2
            low, high = (middle, high) if self._alarm_rate(middle * bias) <= allowed else (low, middle)
        return low * bias

    def worst_pairs(self, count: int) -> list[UnseenBias]:
        """All pairs are ranked by the quadratic form's closed solution, and the leading ones are solved."""
        steady = np.flatnonzero(~self.model.chart.drifting)
        form = self.curvature[np.ix_(steady, steady)]
        own = form.diagonal()
        left = np.maximum(own[:, None] - form**2 / own, 1e-14 * own[:, None])
        sizes = (self.scaling.unit / self.spreads)[steady, None] / np.sqrt(left)
        np.fill_diagonal(sizes, 0)
        # Each sensor comes once, or a weak one would fill the list with any accomplice at all.
        candidates = [
            (int(steady[at]), int(steady[other]))
            for at in np.argsort(-sizes.max(axis=1, initial=0))[:SENSORS_PAIRED]
            for other in np.argsort(-sizes[at])[: min(ACCOMPLICES_TRIED, len(steady) - 1)]
        ]
        worst: dict[int, int] = {}
        for sensor, other in sorted(
            candidates, key=lambda pair: -self.bound(pair[0], pair[1:]) / self.spreads[pair[0]]
        ):
            if worst.get(other) != sensor:
                worst.setdefault(sensor, other)
        return [self.unseen(sensor, [other]) for sensor, other in list(worst.items())[:count]]
