"""The cross-validated error of a regression on the leading components, on clean and on tampered data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eigentilt.errors import InputError
from eigentilt.matrices.arrays import Array, Matrix, Positions
from eigentilt.matrices.passes import Block, sum_over_rows
from eigentilt.matrices.views import Chosen, Without
from eigentilt.subspace.findings.bootstrap import block_length_in_rows
from eigentilt.subspace.fit import Fit, fit_pca
from eigentilt.subspace.solvers.spectrum import SpectrumRequest
from eigentilt.subspace.tilt import Tilt, tampered

FOLDS = 10
LEADING = 3  # components whose memory sets the length of a fold's runs of rows


@dataclass(frozen=True)
class Response:
    name: str
    values: Array


@dataclass(frozen=True)
class Regression:
    """A linear regression of a response on the leading components. Errors are root mean squares.

    Attributes
    ----------
    response
        The response's name.
    errors
        The cross-validated error with 1, 2, 3 … components, in the response's units.
    error
        That of the audited k.
    error_of_the_mean
        That of predicting the mean, which needs no component.
    """

    response: str
    errors: tuple[float, ...]
    error: float
    error_of_the_mean: float


class CrossValidation:
    """Runs of rows are dealt to the folds in turn, so that a row's neighbours in time don't give it away."""

    def __init__(self, fit: Fit, response: Array) -> None:
        self._data, n_samples = fit.data, fit.data.n_samples
        if n_samples < FOLDS:
            raise InputError(f"Cross-validation needs {FOLDS} rows or more.")
        self._response = response - response.mean()
        length = min(block_length_in_rows(fit.with_components(LEADING - 1)), n_samples // FOLDS)
        self._folds = np.arange(n_samples) // length % FOLDS
        self.most_components = min(n_samples - int(np.bincount(self._folds).max()) - 2, fit.data.n_features)

    def errors(self, count: int) -> Array:
        """With 0 to `count` components."""
        return self._errors(self._data.values, (), count)

    def error_after(self, tilt: Tilt) -> float:
        """Trained on the tampered rows, and tried on clean ones. Forged rows shape only the components."""
        return float(self._errors(*tampered(tilt), tilt.n_components)[-1])

    def _errors(self, training: Matrix, deleted: Sequence[int] | Positions, count: int) -> Array:
        data, squares = self._data, np.zeros(count + 1)
        folds, response = (
            np.delete(each, np.asarray(deleted, np.intp)) for each in (self._folds, self._response)
        )
        for fold in range(FOLDS):
            rows = Without(training, np.flatnonzero(folds == fold))
            k = max(min(count, rows.shape[0] - 2, data.n_features), 1)
            request = SpectrumRequest(k, vectors=True, rough=True)
            fit = fit_pca(rows, k, request, center=data.center, scale=data.scale)
            held_out = np.flatnonzero(self._folds == fold)
            own = _squared_errors(
                fit, response[folds != fold], Chosen(data.values, held_out), self._response[held_out]
            )
            squares += np.pad(own, (0, count + 1 - len(own)), mode="edge")
        return np.sqrt(squares / data.n_samples)


def _squared_errors(fit: Fit, response: Array, new_rows: Matrix, new_response: Array) -> Array:
    """Of the nested regressions on 0, 1, 2 … components, from one Cholesky factor."""
    values = fit.spectrum.values[: fit.n_components]
    count = int((values > 1e-6 * values[0]).sum())
    whitening = fit.feature_vectors(count) / values[:count, None]

    def design(block: Block) -> Array:
        scores = fit.data.scores_of(block, whitening)
        return np.vstack([np.full(len(block), len(response) ** -0.5), scores])

    def products(block: Block, start: int) -> Array:
        own = response[start : start + len(block)]
        rows = design(block)[:, : len(own)]
        return np.asarray(rows @ np.vstack([rows, own]).T)

    sums = sum_over_rows(fit.data.values, products)
    # The ridge is for a component that only forged rows have.
    inverse = np.linalg.inv(np.linalg.cholesky(sums[:, :-1] + 1e-10 * np.eye(count + 1)))
    weights = (inverse @ sums[:, -1])[:, None] * inverse

    def squares(block: Block, start: int) -> Array:
        predictions = (weights @ design(block)).cumsum(axis=0)
        return np.asarray(((predictions - new_response[start : start + len(block)]) ** 2).sum(axis=1))

    return sum_over_rows(new_rows, squares)
