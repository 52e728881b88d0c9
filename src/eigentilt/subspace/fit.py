"""One particular PCA: the data as it sees it, its spectrum and its number of components."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

import numpy as np

from eigentilt.errors import InputError
from eigentilt.matrices.arrays import EPSILON, Array, Matrix
from eigentilt.matrices.labels import Labels
from eigentilt.matrices.standardised import Standardised
from eigentilt.subspace.dataset import Dataset
from eigentilt.subspace.solvers import solve
from eigentilt.subspace.solvers.spectrum import Spectrum, SpectrumRequest, rounding_error

if TYPE_CHECKING:
    from eigentilt.subspace.selection import Selection

Derived = TypeVar("Derived")


class Gap(NamedTuple):
    """The two singular values on either side of the cut, which decide how far a subspace can tilt."""

    kept: float
    dropped: float
    no_spare_sample: bool
    """The components use up the samples, so there is no u_{k+1}: the paper's full-rank case."""


@dataclass(frozen=True)
class Fit:
    data: Standardised
    spectrum: Spectrum
    n_components: int
    selection: "Selection | None" = None
    """The rule that chose the number of components, if it would choose again on tampered data."""
    source: Dataset | None = None
    _derived: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_derived": {}}

    @property
    def dataset(self) -> Dataset:
        """The table with the user's names for it."""
        return self.source or Dataset(self.data.values, Labels.of(None))

    def derived(self, build: Callable[["Fit"], Derived]) -> Derived:
        """What `build` makes of this fit, made once for all the threats and budgets that need it."""
        if build not in self._derived:
            self._derived[build] = build(self)
        return cast(Derived, self._derived[build])

    def with_components(self, n_components: int) -> "Fit":
        return replace(self, n_components=n_components, selection=None)

    @property
    def spans_everything(self) -> bool:
        return self.n_components == self.data.n_features

    @property
    def gap(self) -> Gap:
        k, values = self.n_components, self.spectrum.values
        dropped = values[k] if k < count_directions(self.data.values, self.data.center) else 0.0
        return Gap(float(values[k - 1]), float(dropped), k == self.data.n_samples - self.data.center)

    @property
    def rounding(self) -> float:
        """Singular values closer than this are tied: by the SVD's rounding, or by that of the cells."""
        varying = self.data.mean_norms[self.data.moments.std > 0]  # a constant rounds the same in every row
        of_cells = EPSILON * float(np.abs(varying).max(initial=0))
        return 4 * (rounding_error(self.spectrum.values[0], self.data.long_side) + of_cells)

    @property
    def determined(self) -> bool:
        """Whether the data singles out one subspace."""
        return self.spans_everything or self.gap.kept - self.gap.dropped > self.rounding

    @property
    def gap_error(self) -> float:
        """How far off σ_k − σ_{k+1} may be. It matters at a threshold, where the tilt jumps."""
        return self.rounding + 2 * SpectrumRequest.accuracy * (self.gap.kept - self.gap.dropped)

    @property
    def explained_variance(self) -> float:
        """The components' share of the variance."""
        return min(float((self.spectrum.values[: self.n_components] ** 2).sum()) / self.data.norm**2, 1.0)

    def singular_values(self, count: int) -> Array:
        """The leading ones, exactly 0 past the rank that the shape allows."""
        values = self.spectrum.values[:count].copy()
        values[count_directions(self.data.values, self.data.center) :] = 0
        return values

    @cached_property
    def components(self) -> Array:
        return self.feature_vectors(self.n_components)

    def feature_vectors(self, count: int) -> Array:
        """v_1 … v_count in rows, completed by orthogonal ones past the data's rank."""
        if self.data.is_tall:
            return self.spectrum.vectors[:count]
        return _orthonormal(self._long_vectors(count), count)

    def sample_vectors(self, count: int) -> Array:
        """u_1 … u_count in rows. When centring they are orthogonal to the all-ones vector, even at σ = 0."""
        vectors = self._long_vectors(count) if self.data.is_tall else self.spectrum.vectors[:count]
        if not self.data.center:
            return _orthonormal(vectors, count)
        return _orthonormal(np.vstack([np.ones(self.data.n_samples), vectors]), count + 1)[1:]

    def sample_weights(self, count: int) -> Array | None:
        """Of a tall table, the w_i with u_i = X w_i, so that u_i needs no room. None if a σ_i is lost."""
        vectors = self.spectrum.vectors[:count]
        gram = self.data.gram(vectors)
        self._require_unchanged(sizes := np.sqrt(gram.diagonal()))
        if sizes.min() <= 1e3 * self.rounding:
            return None
        correlations = gram / np.outer(sizes, sizes)
        if np.linalg.eigvalsh(correlations)[0] < 0.01:
            return None
        return np.asarray(np.linalg.solve(np.linalg.cholesky(correlations), vectors / sizes[:, None]))

    def _long_vectors(self, count: int) -> Array:
        vectors = self.data.to_long(self.spectrum.vectors[:count])
        self._require_unchanged(np.linalg.norm(vectors, axis=1))
        return vectors

    def _require_unchanged(self, sizes: Array) -> None:
        values = self.spectrum.values[: len(sizes)]
        if np.abs(sizes - values).max() > 1e-6 * values[0] + self.rounding:
            raise InputError("X was changed in place after it was analysed. Call worst_tilt again.")


def fit_pca(values: Matrix, n_components: int, request: SpectrumRequest, *, center: bool, scale: bool) -> Fit:
    """Fit a PCA. The request's count is cut to the directions that the data has."""
    request = replace(request, count=min(request.count, max(count_directions(values, center), n_components)))
    return Fit(*solve(values, request, center=center, scale=scale), n_components)


def whole_spectrum(values: Matrix, *, center: bool, scale: bool) -> Fit:
    """A rough fit with every singular value, to choose the number of components from."""
    check_n_components(1, values, center)
    fit = fit_pca(values, 1, SpectrumRequest(1, complete=True, rough=True), center=center, scale=scale)
    if fit.data.norm == 0:
        raise InputError("Every column is constant, so there are no components to audit.")
    return fit


def count_directions(values: Matrix, center: bool) -> int:
    """The highest rank that the shape allows. Centring uses up one sample."""
    return min(values.shape[0] - center, values.shape[1])


def check_n_components(n_components: object, values: Matrix, center: bool) -> int:
    n_samples, n_features = values.shape
    if center and n_samples < 2:
        raise InputError("One row leaves nothing to analyse once it is centred. Samples go in rows.")
    most = n_features if n_features <= n_samples else n_samples - center
    if isinstance(n_components, bool) or not isinstance(n_components, Integral):
        raise InputError(
            f"The number of components must be a whole number, or a share of the variance between 0 and 1, "
            f"not {n_components!r}."
        )
    if not 1 <= int(n_components) <= most:
        raise InputError(
            f"{n_samples} {'centred ' if center else ''}rows and {n_features} columns allow "
            f"1 to {most} components, not {n_components}."
        )
    return int(n_components)


def with_fixed_signs(components: Array) -> Array:
    """Each component's largest loading made positive, as in scikit-learn."""
    largest = np.take_along_axis(components, np.abs(components).argmax(axis=1, keepdims=True), axis=1)
    return np.asarray(components * np.sign(largest))


def _orthonormal(vectors: Array, count: int) -> Array:
    """Gram–Schmidt on the rows. Householder's version also fills in rows that are zero or missing."""
    padded = np.pad(vectors, ((0, count - len(vectors)), (0, 0)))
    orthonormal, triangle = np.linalg.qr(padded.T)
    return np.asarray((orthonormal * np.where(triangle.diagonal() < 0, -1, 1)).T)
