"""A PCA that resists forged rows, as a scikit-learn transformer."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from eigentilt.errors import InputError
from eigentilt.matrices.arrays import Array, unmasked
from eigentilt.matrices.labels import Labels
from eigentilt.subspace.attack import refit
from eigentilt.subspace.fit import Fit, fit_pca, with_fixed_signs
from eigentilt.subspace.outliers.outlier_map import OutlierMap, RowModel
from eigentilt.subspace.outliers.suspects import set_aside
from eigentilt.subspace.selection import n_components_for
from eigentilt.subspace.solvers.spectrum import SpectrumRequest

FLOATS = [np.float64, np.float32]


class RobustPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A PCA that first sets aside wild rows and forged clusters, and keeps skew and second classes.

    It sets aside a quarter of the rows at most. The attributes that are not listed are those of
    scikit-learn's `PCA`, fitted to the other rows.

    Parameters
    ----------
    n_components
        The number of components, or between 0 and 1 the share of the kept rows' variance to explain.
    confidence
        The probability with which an honest, normal row stays below each of the limits for T² and Q.

    Attributes
    ----------
    outliers_ : ndarray of bool
        For each training row, whether it was set aside.
    n_components_ : int
        Fewer than asked for, with a warning, if the kept rows don't determine that many.
    score_distances_, orthogonal_distances_ : ndarray
        For each training row, the roots of T² and Q.

    Examples
    --------
    >>> import numpy as np, eigentilt as et
    >>> clean = np.random.default_rng(0).standard_normal((500, 30)) * np.r_[3, 2, np.ones(28)]
    >>> forged = et.worst_tilt(clean, 2, et.InsertRows(count=50, radius=6)).apply(clean)
    >>> bool(et.RobustPCA(2).fit(forged).outliers_[500:].all())
    True
    """

    def __init__(self, n_components: int | float = 2, confidence: float = 0.99) -> None:
        self.n_components = n_components
        self.confidence = confidence

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Fit to X, which has its samples in rows. `y` is ignored."""
        least = self.n_components if isinstance(self.n_components, int) else 1
        values = validate_data(
            self, unmasked(X), dtype=FLOATS, ensure_min_samples=2, ensure_min_features=least
        )
        k, selection = n_components_for(self.n_components, values, True, False)
        request = SpectrumRequest(k + 1, k, vectors=True, complete=True)
        outliers, fit = set_aside(fit_pca(values, k, request, center=True, scale=False))
        if selection:
            fit = refit(fit.with_components(selection.chosen(fit)), fit.data.values, complete=True)
        fit = _determined_part(fit)
        self.outliers_ = np.isin(np.arange(len(values)), outliers)
        self.mean_, self.components_ = fit.data.moments.mean, with_fixed_signs(fit.components)
        self.singular_values_ = fit.singular_values(fit.n_components)
        self.explained_variance_ = self.singular_values_**2 / (fit.data.n_samples - 1)
        self.explained_variance_ratio_ = (self.singular_values_ / fit.data.norm) ** 2
        self.n_components_ = self._n_features_out = fit.n_components
        self._rows = RowModel.of(fit)
        self.score_distances_, self.orthogonal_distances_ = np.sqrt(self._rows.statistics(values))
        return self

    def transform(self, X: ArrayLike) -> Array:
        """The rows' scores."""
        return np.asarray((self._checked(X) - self.mean_) @ self.components_.T)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """The rows that have these scores."""
        check_is_fitted(self)
        return np.asarray(check_array(unmasked(X)) @ self.components_ + self.mean_)

    def outlier_map(self, X: ArrayLike) -> OutlierMap:
        """T² and Q of each row of X, with their limits."""
        values = self._checked(X)
        return self._rows.outlier_map(values, Labels.of(X), self.confidence)

    def predict(self, X: ArrayLike) -> NDArray[np.intp]:
        """−1 for each row of X that passes the limit for T² or for Q, and 1 for the others."""
        return np.where(self.outlier_map(X).beyond, -1, 1)

    def score_distances(self, X: ArrayLike) -> Array:
        """How far out each row is within the subspace, in standard deviations: the root of Hotelling's T²."""
        return np.sqrt(self.outlier_map(X).t2)

    def orthogonal_distances(self, X: ArrayLike) -> Array:
        """How far each row is from the subspace: the root of Q."""
        return np.sqrt(self.outlier_map(X).q)

    def _checked(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return np.asarray(validate_data(self, unmasked(X), dtype=FLOATS, reset=False))


def _determined_part(fit: Fit) -> Fit:
    """Past the rows' rank, or between tied singular values, any direction would do as well."""
    fewer = map(fit.with_components, range(fit.n_components, 0, -1))
    if not (
        found := next((each for each in fewer if each.determined and each.gap.kept > each.rounding), None)
    ):
        raise InputError(
            "The rows determine no component: they are all alike, or vary equally in all directions."
        )
    if found.n_components < fit.n_components:
        message = f"The kept rows determine only {found.n_components} of the {fit.n_components} components."
        warnings.warn(message, stacklevel=3)
    return found
