"""Column means and spreads in one pass, exact to rounding whatever the columns' offsets."""

from dataclasses import dataclass

import numpy as np

from eigentilt.errors import InputError
from eigentilt.subspace.arrays import EPSILON, Array, Matrix
from eigentilt.subspace.blocks import spans, sum_blocks

ALL = slice(None)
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
    n_samples, n_features = values.shape
    shift = _rough_mean(values)

    @np.errstate(invalid="ignore", over="ignore")
    def sums_and_products(rows: slice) -> Array:
        block = values[rows, ALL]
        block = np.asarray(block if shift is None else block - shift, dtype=np.float64)
        products = block.T @ block if with_scatter else np.einsum("ij,ij->j", block, block)
        return np.vstack([np.ones(len(block)) @ block, products])

    totals = sum_blocks(sums_and_products, spans(n_samples, n_features, 1024 if with_scatter else 8))
    drift, products = totals[0] / n_samples, totals[1:]
    squares = products.diagonal() if with_scatter else products[0]
    mean = drift if shift is None else shift + drift
    if not (squares + mean**2).max() < LARGEST_VALUE**2:
        raise _unusable_cell(values)

    cancelled = n_samples * drift**2
    std = np.sqrt(np.maximum(squares - cancelled, 0) / n_samples)
    std[std <= 2 * EPSILON * np.abs(mean)] = 0
    for column in np.flatnonzero((std < SMALLEST_SPREAD) & (np.abs(mean) < SMALLEST_SPREAD)):
        if values[ALL, slice(column, column + 1)].any():
            raise InputError(f"Column {column} holds only values near 0 (1e-140 or less). Rescale it.")
    scatter = products - n_samples * np.outer(drift, drift) if with_scatter else None
    return Moments(mean, std, scatter, cancelled)


def _rough_mean(values: Matrix) -> Array | None:
    """A shift that keeps large offsets out of the sums of squares, or None where there are none."""
    n_samples, n_features = values.shape
    sample_size = 64 if n_features <= 1024 else 16
    sample = np.asarray(values[slice(None, None, max(n_samples // sample_size, 1)), ALL], dtype=np.float64)
    mean: Array = sample.sum(axis=0) / len(sample)
    mean_square = np.einsum("ij,ij->j", sample, sample) / len(sample)
    return None if (2 * mean**2 <= mean_square).all() else mean


def _unusable_cell(values: Matrix) -> InputError:
    for rows in spans(*values.shape):
        block = values[rows, ALL]
        if len(found := np.argwhere(~np.isfinite(block))):
            row, column = found[0]
            return InputError(
                f"Row {rows.start + row}, column {column} is {block[row, column]}. "
                "Drop or fill missing and infinite values first."
            )
    return InputError("The data has values too large to square (near 1e140 or more). Rescale it.")
