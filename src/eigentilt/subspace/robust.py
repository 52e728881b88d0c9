"""A PCA that resists forged rows, as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from eigentilt.matrices.arrays import Array, unmasked
from eigentilt.subspace.fit import check_n_components, fit_pca, with_fixed_signs
from eigentilt.subspace.forged import set_aside
from eigentilt.subspace.solvers.goal import Goal

FLOATS = [np.float64, np.float32]


class RobustPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Sets aside rows that pile up far out along a leading direction, and fits a plain PCA to the others.

    `outliers_` marks those rows. `score_distances_` and `orthogonal_distances_` are those of all training
    rows, and the other attributes are as in scikit-learn's PCA.
    """

    def __init__(self, n_components: int = 2) -> None:
        self.n_components = n_components

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        least = self.n_components if isinstance(self.n_components, int) else 1
        values = validate_data(
            self, unmasked(X), dtype=FLOATS, ensure_min_samples=2, ensure_min_features=least
        )
        k = check_n_components(self.n_components, values, center=True)
        plain = fit_pca(values, k, Goal(k + 1, k, vectors=True, complete=True), center=True, scale=False)
        outliers, fit = set_aside(plain)
        self.outliers_ = np.isin(np.arange(len(values)), outliers)
        self.mean_, self.components_ = fit.data.moments.mean, with_fixed_signs(fit.components)
        self.singular_values_ = fit.singular_values(k)
        self.explained_variance_ = self.singular_values_**2 / (fit.data.n_samples - 1)
        self.explained_variance_ratio_ = (self.singular_values_ / (fit.data.norm or 1)) ** 2
        self.n_components_ = self._n_features_out = k
        self.score_distances_, self.orthogonal_distances_ = self._distances(values - self.mean_)
        return self

    def transform(self, X: ArrayLike) -> Array:
        return np.asarray(self._centred(X) @ self.components_.T)

    def inverse_transform(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return np.asarray(check_array(unmasked(X)) @ self.components_ + self.mean_)

    def score_distances(self, X: ArrayLike) -> Array:
        """How far out each row is within the subspace, in standard deviations: the root of Hotelling's T²."""
        return self._distances(self._centred(X))[0]

    def orthogonal_distances(self, X: ArrayLike) -> Array:
        """How far each row is from the subspace: the root of Q."""
        return self._distances(self._centred(X))[1]

    def _centred(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return np.asarray(validate_data(self, unmasked(X), dtype=FLOATS, reset=False) - self.mean_)

    def _distances(self, centred: Array) -> tuple[Array, Array]:
        scores, variances = centred @ self.components_.T, self.explained_variance_
        centred -= scores @ self.components_
        standard = scores / np.sqrt(np.where(variances > 0, variances, np.inf))
        return np.linalg.norm(standard, axis=1), np.sqrt(np.einsum("ij,ij->i", centred, centred))
