"""The textbook chart: Hotelling's T² and the squared residual Q of a PCA of standardised readings."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from eigentilt.errors import InputError
from eigentilt.matrices.arrays import Array, Positions
from eigentilt.matrices.passes import Block, sum_over_rows
from eigentilt.monitoring.calibration import Calibration, folds
from eigentilt.monitoring.chart import BiasResponse, Step, fill_in
from eigentilt.monitoring.scaling import FURTHEST, Scaling, unit_of_constant
from eigentilt.monitoring.sequences import Flags

FOLDS = 4
ENOUGH_ALARMS = 100  # among the held-out rows that are scored, to set the rate within a tenth of itself
ROUNDING = 1e-12  # as a share of a row's squared length, Q is no more exact than this


@np.errstate(over="ignore", invalid="ignore")
def t2_and_q(centred: Array, unit: Array, components: Array, variances: Array) -> Array:
    """It overwrites `centred`, and scales the components in place of the rows, which saves two passes."""
    scores = centred @ (components / unit).T
    statistics = np.square(scores, out=scores) @ np.array([1 / variances, -np.ones(len(variances))]).T
    statistics[:, 1] += np.square(centred, out=centred) @ unit**-2.0
    return np.asarray(np.fmin(np.maximum(statistics, 0), FURTHEST**2))  # an infinite reading leaves NaN


@dataclass(frozen=True, eq=False)
class TextbookChart:
    kind: ClassVar[str] = "textbook"
    names: ClassVar[tuple[str, ...]] = ("t2", "q")

    scaling: Scaling
    components: Array
    variances: Array
    limits: Array

    @property
    def drifting(self) -> Flags:
        return np.zeros(self.components.shape[1], bool)

    @cached_property
    def _forms(self) -> Array:
        """T² and Q over their limits, as quadratic forms."""
        within = self.components.T @ (self.components / self.variances[:, None])
        outside = np.eye(len(within)) - self.components.T @ self.components
        return np.array([within / self.limits[0], outside / self.limits[1]])

    @cached_property
    def _both(self) -> Array:
        return np.asarray(self._forms[0] + self._forms[1])

    def start(self) -> None:
        return None

    def advance(self, memory: None, rows: Array, missing: Flags | None) -> Step:
        scaling = self.scaling
        if missing is not None:
            scaled = scaling.apply(rows)
            for _ in fill_in(scaled, missing, self._both):
                pass
            rows = np.where(missing, scaling.invert(scaled), rows)

        def contributions(some: Positions) -> Array:
            """By how much each sensor's correction would lower the sum of both forms (Alcala and Qin)."""
            return np.asarray(np.square(scaling.apply(rows[some]) @ self._both) / self._both.diagonal())

        return Step(
            t2_and_q(rows - scaling.centre, scaling.unit, self.components, self.variances), contributions
        )

    def response(self, normal: Array) -> BiasResponse:
        scaled = self.scaling.apply(normal)
        mean = scaled.mean(axis=0)
        usual = (
            t2_and_q(scaled - mean, np.ones(len(mean)), self.components, self.variances).mean(axis=0)
            / self.limits
        )

        def measure(bias: Array) -> tuple[Array, Array]:
            halves = self._forms @ (mean + bias)
            return usual + halves @ (mean + bias), 2 * halves

        return BiasResponse(measure, self._both)


class Trained(NamedTuple):
    chart: TextbookChart
    calibration: Calibration
    held_out: Array


def train(rows: Array, n_components: int, rate: float, *, textbook_limits: bool) -> Trained:
    n_samples, sensors = rows.shape
    blocks = folds(n_samples, FOLDS)
    centres, covariances = _moments(rows, blocks)
    spreads = np.sqrt(np.einsum("fjj->fj", covariances).clip(0))
    varies = spreads > 1e-14 * np.abs(centres)
    whole = np.where(varies[0], spreads[0], unit_of_constant(centres[0]))
    units = np.where(varies, spreads, whole)
    values, vectors = np.linalg.eigh(covariances / units[:, :, None] / units[:, None, :])
    variances, components = values[:, : -n_components - 1 : -1], vectors.mT[:, : -n_components - 1 : -1]
    floor = ROUNDING * sensors
    if (most := min(int((values > floor).sum(axis=1).min()), sensors - 1)) < n_components:
        raise InputError(
            f"With n_features = {sensors}, these rows support {most} components at most, not {n_components}."
        )

    held_out, most_scored = [], int(ENOUGH_ALARMS / rate / len(blocks))
    for at, block in enumerate(blocks, 1):
        sample = rows[block][:: -(-(block.stop - block.start) // most_scored)]
        held_out.append(t2_and_q(sample - centres[at], units[at], components[at], variances[at]))
    statistics = np.vstack(held_out)
    if textbook_limits:
        limits = _textbook_limits(values[0], n_components, n_samples, rate)
    else:  # these only weigh the two against each other, and a common factor sets the rate
        limits = np.sort(statistics, axis=0)[int((1 - max(rate, 0.02)) * len(statistics))]
    limits = np.maximum(limits, 100 * floor)
    scores = np.maximum(*(statistics / limits).T)
    calibration, factor = Calibration.of(scores, rate, robust=False)
    if textbook_limits:
        calibration, factor = Calibration(calibration.scores * factor, calibration.rates), 1
    scaling = Scaling(centres[0], whole, np.zeros(sensors))
    chart = TextbookChart(scaling, components[0].copy(), variances[0].copy(), limits * factor)
    return Trained(chart, calibration, scores / factor)


def _moments(rows: Array, blocks: list[slice]) -> tuple[Array, Array]:
    """The means and covariances of all the blocks, and then without each one, from a single pass."""
    sample = rows[:: max(len(rows) // 16, 1)]
    shift = sample[0] + (sample - sample[0]).mean(axis=0)  # it keeps large offsets out of the products

    def sums_and_products(block: Block, _: int) -> Array:
        shifted = block - shift
        return np.concatenate([np.ones((1, len(block))) @ shifted, shifted.T @ shifted])

    parts = np.array([sum_over_rows(rows[block], sums_and_products, 1024) for block in blocks])
    used = np.concatenate([np.ones((1, len(blocks))), 1 - np.eye(len(blocks))])
    totals = (used @ parts.reshape(len(blocks), -1)).reshape(len(used), *parts.shape[1:])
    counts = (used @ [block.stop - block.start for block in blocks])[:, None, None]
    sums, products = totals[:, :1], totals[:, 1:]
    return shift + (sums / counts)[:, 0], (products - sums.mT * (sums / counts)) / (counts - 1)


def _textbook_limits(ascending: Array, n_components: int, n_samples: int, rate: float) -> Array:
    from eigentilt.subspace.outliers.outlier_map import RowModel

    kept, others, unused = ascending[-n_components:], ascending[:-n_components].clip(0), np.zeros(0)
    moments = float(others.sum()), float(others @ others)
    return np.array(RowModel(unused, unused, unused, kept, n_samples, moments).limits(1 - rate))
