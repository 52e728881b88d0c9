"""Column means and spreads in one pass, exact to rounding whatever the columns' offsets."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from eigentilt.errors import InputError
from eigentilt.matrices.arrays import EPSILON, Array, Matrix
from eigentilt.matrices.passes import ALL, Block, over_rows, sum_over_rows
from eigentilt.matrices.views import Chosen, Without, sparse_form

# Beyond these, sums of squares leave the range of float64.
LARGEST_VALUE, SMALLEST_SPREAD = 1e140, 1e-140


@dataclass(frozen=True)
class Moments:
    mean: Array
    std: Array
    """Exactly 0 for a column that varies by rounding at most."""
    scatter: Array | None
    """Cross-products of the centred columns, if they were asked for."""
    cancelled: Array
    """What centring took off each column's sum of squares afterwards; its rounding stays in `scatter`."""


@np.errstate(invalid="ignore", over="ignore")
def column_moments(values: Matrix, *, with_scatter: bool) -> Moments:
    """The columns' moments. This is also where NaN and infinite cells come to light."""
    n_samples, hidden = values.shape[0], 0.0
    if sparse := sparse_form(values):
        shift: Array | None = (means := sparse.column_sums() / n_samples)
        centred = sparse.shifted(means)
        totals = np.vstack(
            [centred.column_sums(), centred.gram() if with_scatter else centred.column_squares()]
        )
        hidden = n_samples * centred.right[-1] ** 2
    else:
        shift = _rough_mean(values)
        totals = sum_over_rows(
            values, partial(_sums_and_products, shift, with_scatter), 1024 if with_scatter else 8
        )
    drift, products = totals[0] / n_samples, totals[1:]
    squares = products.diagonal() if with_scatter else products[0]
    mean = drift if shift is None else shift + drift
    if not (squares + mean**2).max() < LARGEST_VALUE**2:
        raise _unusable_cell(values)

    cancelled = n_samples * drift**2
    std = np.sqrt(np.maximum(squares - cancelled, 0) / n_samples)
    std[std <= 2 * EPSILON * np.abs(mean)] = 0
    if len(tiny := np.flatnonzero((std < SMALLEST_SPREAD) & (np.abs(mean) < SMALLEST_SPREAD))):
        if sparse:
            used = abs(sparse.cells).sum(axis=0)[tiny]
        else:
            used = sum_over_rows(values, lambda block, _: np.count_nonzero(block[:, tiny], axis=0))
        if used.any():
            raise InputError(
                f"Column {tiny[used > 0][0]} holds only values near 0 (1e-140 or less). Rescale it."
            )
    scatter = products - n_samples * np.outer(drift, drift) if with_scatter else None
    return Moments(mean, std, scatter, cancelled + hidden)


def moments_left(whole: Moments, rest: Without) -> Moments | None:
    """From the rows that are gone alone. None if they held so much that digits would cancel."""
    if whole.scatter is None:
        return None
    gone, n_samples = Chosen(rest.values, rest.gone), rest.shape[0]
    totals = sum_over_rows(gone, partial(_sums_and_products, whole.mean, True), 1024)
    drift = -totals[0] / n_samples
    lost = totals[1:] + n_samples * np.outer(drift, drift)
    scatter, varies = whole.scatter - lost, whole.std > 0
    # The whole's mean is rounded, and the drift multiplies that error.
    cancelled = whole.cancelled + lost.diagonal() + np.abs(whole.mean * totals[0])
    if (cancelled - whole.cancelled > scatter.diagonal())[varies].any():
        return None
    return Moments(whole.mean + drift, np.sqrt(scatter.diagonal() * varies / n_samples), scatter, cancelled)


@np.errstate(invalid="ignore", over="ignore")
def _sums_and_products(shift: Array | None, with_scatter: bool, block: Block, _: int) -> Array:
    block = np.asarray(block if shift is None else block - shift, dtype=np.float64)
    products = block.T @ block if with_scatter else np.einsum("ij,ij->j", block, block)
    return np.vstack([np.ones(len(block)) @ block, products])


def _rough_mean(values: Matrix) -> Array | None:
    """A shift that keeps large offsets out of the sums of squares, or None where there are none."""
    n_samples, n_features = values.shape
    sample_size = 64 if n_features <= 1024 else 16
    sample = np.asarray(values[slice(None, None, max(n_samples // sample_size, 1)), ALL], dtype=np.float64)
    mean: Array = sample.sum(axis=0) / len(sample)
    mean_square = np.einsum("ij,ij->j", sample, sample) / len(sample)
    return None if (2 * mean**2 <= mean_square).all() else mean


def _unusable_cell(values: Matrix) -> InputError:
    def first_in(block: Block, start: int) -> str | None:
        for row, column in np.argwhere(~np.isfinite(block))[:1]:
            return f"Row {start + row}, column {column} is {block[row, column]}."
        return None

    if cell := over_rows(values, first_in, lambda first, _: first):
        return InputError(f"{cell} Drop or fill missing and infinite values first.")
    return InputError("The data has values too large to square (near 1e140 or more). Rescale it.")
