"""An attack on a table, and the refit that measures it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from eigentilt.matrices.arrays import Array, Matrix, Positions
from eigentilt.matrices.moments import moments_left
from eigentilt.matrices.passes import is_large
from eigentilt.matrices.views import Edited, Tampered, Without
from eigentilt.subspace.angles import largest_angle
from eigentilt.subspace.fit import Fit, fit_pca
from eigentilt.subspace.solvers.gram import solve_gram
from eigentilt.subspace.solvers.spectrum import SpectrumRequest


@dataclass(frozen=True)
class Tampering:
    achieved: float
    tamper: Callable[[Matrix], Matrix]
    deleted: Positions | tuple[()] = ()


NO_ATTACK = Tampering(0.0, lambda values: values)


def refit(fit: Fit, values: Matrix, *, complete: bool = False) -> Fit:
    """The same PCA, scaler included, of another table."""
    k = fit.n_components
    return fit_pca(
        values,
        k,
        SpectrumRequest(k + 1, k, vectors=True, complete=complete),
        center=fit.data.center,
        scale=fit.data.scale,
    )


def refit_without(fit: Fit, gone: Positions, *, complete: bool = False) -> Fit:
    """`gone` is sorted. A large table's other rows need not be multiplied out again."""
    rest, k = Without(fit.data.values, gone), fit.n_components
    is_worth_it = len(gone) and is_large(rest) and not fit.data.is_sparse
    if is_worth_it and (moments := moments_left(fit.data.moments, rest)):
        data = replace(fit.data, values=rest, moments=moments)
        return Fit(data, solve_gram(data, SpectrumRequest(min(k + 1, data.n_features), k, vectors=True)), k)
    return refit(fit, rest, complete=complete)


def in_the_span_of_its_rows(fit: Fit) -> Fit:
    """A wide table's scores on all its components have the same tilts as the table, in far fewer columns.

    Not if a scaler turns the span, if the Gram matrix lost the gap's digits, or if a choice of rows may have
    too few distinct ones to settle k components.
    """
    data, (values, vectors) = fit.data, fit.spectrum
    is_wide = data.n_features > data.n_samples == len(values) >= 8 * fit.n_components
    if not is_wide or data.scale or fit.gap.kept**2 - fit.gap.dropped**2 <= 1e-6 * values[0] ** 2:
        return fit
    return refit(fit, vectors.T * values)


def tilt_between(first: Fit, second: Fit) -> float:
    return largest_angle(first.components, second.components)


def refitted(fit: Fit, tamper: Callable[[Matrix], Matrix]) -> Tampering:
    return Tampering(tilt_between(fit, refit(fit, tamper(fit.data.values))), tamper)


@dataclass(frozen=True)
class AlongSamples:
    """The change Σ u_i · row_i, in the units that the PCA sees. Its norm and rank are those of `rows`.

    The u_i are as long as the table, so they are computed only when the change is applied.
    """

    fit: Fit
    rows: Array

    def __call__(self, values: Matrix) -> Matrix:
        used = np.flatnonzero(self.rows.any(axis=1))
        if not len(used):
            return values
        data, count = self.fit.data, int(used[-1]) + 1
        right = self.rows[used] * data.unit
        if (
            is_large(values)
            and not data.is_sparse
            and (weights := self.fit.sample_weights(count)) is not None
        ):
            own = weights[used]
            return Edited(values, lambda block: block + (own @ data.seen(block).T).T @ right)
        return Tampered(values, self.fit.sample_vectors(count)[used], right)
