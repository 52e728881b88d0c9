"""How many components carry signal, by Gavish and Donoho's threshold for singular values (2014)."""

import numpy as np

from eigentilt.matrices.arrays import Array
from eigentilt.subspace.fit import Fit

CLEAR_STEP = 2  # times the threshold
LONG_TABLE = 0.1  # the shorter side over the longer
EVEN_WITHIN = 1.05  # times the range that Marchenko and Pastur give for noise
ROUNDING = 1e-7  # of σ_1; a Gram matrix resolves no less
# Columns. Fewer can't tell their own noise from shared signal, and more average it out or cost too much.
LEAST_TO_EQUALISE, MOST_TO_EQUALISE = 8, 2000
FEW_COLUMNS, ROUNDS = 100, 3  # with so few, the first estimate of the noise is rough, and is refined


def signal_range(fit: Fit) -> tuple[int, int]:
    """The count of components above the threshold, and of those above the largest that noise would give.

    Between the two, a component holds some signal but adds more noise. Either count may be 0.
    """
    data = fit.data
    n_samples, n_features = data.n_samples - data.center, int(np.count_nonzero(data.column_squares))
    short, long = sorted((n_samples, n_features))
    values = np.maximum(fit.spectrum.values[:short], ROUNDING * fit.spectrum.values[0])
    if len(values) < short:  # of a huge table only the leading values are known, so their remainder is used
        ranks = np.arange(len(values))
        left = data.norm**2 - np.append(0, np.cumsum(values**2))[ranks]
        noise = np.sqrt(np.maximum(left, 0) / (short - ranks))
        count = int(
            np.logical_and.accumulate(values > _threshold((short - ranks) / (long - ranks)) * noise).sum()
        )
        return count, count
    if (
        data.scale
        and LEAST_TO_EQUALISE <= n_features <= MOST_TO_EQUALISE
        and values[-1] > ROUNDING * values[0]
    ):
        vectors = fit.feature_vectors(short)[:, data.column_squares > 0]
        if count := _count_under_equal_noise(values, vectors, long):
            return count, count
    count, is_step, edge = _above_threshold(values, long)
    return count, count if is_step else int((values > edge).sum())


def _above_threshold(values: Array, long: int) -> tuple[int, bool, float]:
    """The count, whether it ends in a step down to a flat floor, and the largest value that noise gives."""
    short = len(values)
    # For each rank r up to three quarters of the whole, the noise is judged from the values after the r-th.
    ranks = np.arange(3 * short // 4 + 1)
    aspects = (short - ranks) / (long - ranks)
    medians = (values[(ranks + short) // 2] + values[(ranks + short - 1) // 2]) / 2
    thresholds = np.polyval([0.56, -0.95, 1.82, 1.43], aspects) * medians  # their ω(β), for unknown noise
    count, spreads = int((values > thresholds[0]).sum()), np.sqrt(aspects)
    # The median is of noise only if noise makes up most values. Otherwise a step shows where it begins. In a
    # long table noise is so even that a small step will do.
    is_even = values[ranks] * (1 - spreads) <= EVEN_WITHIN * (1 + spreads) * values[-1]
    least_steps = np.where(is_even & (aspects <= LONG_TABLE) & (ranks < short - 2), 1, CLEAR_STEP)
    steps = ranks[
        (values[ranks] <= thresholds) & (values[ranks - 1] >= least_steps * thresholds) & (ranks > 0)
    ]
    is_step = bool(len(steps) and steps[-1] >= count)
    edge = float(thresholds[0] / _threshold(aspects[:1])[0] * (1 + spreads[0]))
    return int(steps[-1]) if is_step else count, is_step, edge


def _count_under_equal_noise(values: Array, vectors: Array, long: int) -> int:
    """The threshold assumes like noise in all columns, and standardising enlarges it where signal is weak.

    So each column is divided by its own noise, as in factor analysis. This gives 0 unless the values then
    show a clear end to the signal.
    """
    factor, n_features = values[:, None] * vectors, vectors.shape[1]

    def noise() -> Array:
        count = _above_threshold(values, long)[0]
        outside = np.maximum((1 - (vectors[:count] ** 2).sum(axis=0)), 1e-6)
        return np.asarray(np.sqrt((values[count:] ** 2 @ vectors[count:] ** 2 + 1e-300) / outside))

    is_tall = len(values) == n_features < long / 2
    # In a tall table, the first estimate is what the other columns can't predict.
    factor = factor / (1 / np.linalg.norm(vectors / values[:, None], axis=0) if is_tall else noise())
    for _ in range(ROUNDS if n_features <= FEW_COLUMNS else 0):
        _, values, vectors = np.linalg.svd(factor, full_matrices=False)
        factor = factor / noise()
    values = np.sqrt(np.abs(np.linalg.eigvalsh(factor @ factor.T)))[::-1]
    count, is_step, edge = _above_threshold(values, long)
    return count if is_step or values[count] <= EVEN_WITHIN * edge else 0


def _threshold(aspects: Array) -> Array:
    """Their λ(β), in units of the noise's SD times the root of the longer side."""
    return np.sqrt(2 * (aspects + 1) + 8 * aspects / (aspects + 1 + np.sqrt(aspects**2 + 14 * aspects + 1)))
