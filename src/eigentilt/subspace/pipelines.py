"""A fitted scikit-learn PCA, alone or in a pipeline, as settings and the table that they apply to."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Protocol, runtime_checkable

import numpy as np

from eigentilt.errors import InputError
from eigentilt.matrices.arrays import Array
from eigentilt.matrices.labels import Labels
from eigentilt.matrices.passes import ALL
from eigentilt.subspace.dataset import Dataset, FixedSteps
from eigentilt.subspace.selection import MinkaMle


@runtime_checkable
class Estimator(Protocol):
    def get_params(self, deep: bool = True) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Settings:
    """Which PCA is meant."""

    n_components: object
    """A number, a share of the variance, a `Selection`, or None to have one recommended."""
    center: bool
    scale: bool
    components: Array | None = None
    """An estimator's own."""
    refitted_steps: tuple[str, ...] = ()
    fixed_steps: tuple[str, ...] = ()


def through_pipeline(X: Any, estimator: Estimator, center: bool, scale: bool) -> tuple[Dataset, Settings]:
    """The PCA and the standard scalers just before it are refitted under attack. Other steps are fixed."""
    from sklearn.base import clone
    from sklearn.decomposition import TruncatedSVD
    from sklearn.preprocessing import StandardScaler

    from eigentilt.subspace.robust import RobustPCA

    *fixed, pca = _steps_up_to_the_pca(estimator)
    scalers: list[Any] = []
    # A scaler before a RobustPCA was fitted to other rows than its components were.
    while fixed and isinstance(fixed[-1], StandardScaler) and not isinstance(pca, RobustPCA):
        scalers.insert(0, fixed.pop())
    own_center = not isinstance(pca, TruncatedSVD) or any(scaler.with_mean for scaler in scalers)
    own_scale = any(scaler.with_std for scaler in scalers)
    if (scale and not own_scale) or (own_center and not center):
        raise InputError("The estimator says whether to centre and scale, so leave out center and scale.")

    dataset = _through(fixed, X) if fixed else Dataset.of(X)
    if not fixed:
        _require_same_columns(dataset, (*scalers, pca)[0])
    names = [type(step).__name__ for step in fixed]
    if isinstance(pca, RobustPCA):
        values = dataset.values[ALL, ALL]
        kept = np.flatnonzero(~clone(pca).fit(values).outliers_)
        dataset = replace(dataset, values=values[kept], kept_rows=kept)
        names.append(f"RobustPCA's choice of rows ({len(values) - len(kept):,} set aside)")
    wanted = pca.n_components
    if wanted is None or isinstance(wanted, Integral):
        wanted = len(pca.components_)
    refitted = (*(type(scaler).__name__ for scaler in scalers), type(pca).__name__.removeprefix("Robust"))
    rule = MinkaMle() if wanted == "mle" else wanted
    return dataset, Settings(rule, own_center, own_scale, pca.components_, refitted, tuple(names))


def _steps_up_to_the_pca(estimator: object) -> list[Any]:
    """Later steps don't bear on its subspace."""
    from sklearn.decomposition import PCA, IncrementalPCA, TruncatedSVD

    from eigentilt.subspace.robust import RobustPCA

    steps = _flattened(estimator)
    for place, step in enumerate(steps):
        if isinstance(step, PCA | IncrementalPCA | TruncatedSVD | RobustPCA):
            if not hasattr(step, "components_"):
                raise InputError(f"The {type(step).__name__} is not fitted. Call fit on it first.")
            return steps[: place + 1]
    raise InputError("The estimator has no PCA, IncrementalPCA, TruncatedSVD or RobustPCA among its steps.")


def _flattened(estimator: object) -> list[Any]:
    if hasattr(estimator, "steps"):
        return [each for _, step in estimator.steps for each in _flattened(step)]
    return [] if estimator in (None, "passthrough") else [estimator]


def _through(transformers: list[Any], X: Any) -> Dataset:
    steps = FixedSteps(tuple(transformers), None, 0)
    try:
        dataset = Dataset.of(steps.transformed(X))
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"The pipeline's steps before the PCA can't take X: {error}") from error
    names = getattr(transformers[0], "feature_names_in_", None)
    for step in transformers:
        knows_names = names is not None and hasattr(step, "get_feature_names_out")
        names = step.get_feature_names_out(names) if knows_names else None
    labels = Labels.named(getattr(X, "index", None), names)
    return replace(dataset, labels=labels, steps=FixedSteps(steps.transformers, *_affine_map(X, dataset)))


def _affine_map(X: Any, dataset: Dataset) -> tuple[Array | None, Array | float]:
    """Each column's gain and offset, if that is all that became of it. Filled cells don't count."""
    if hasattr(X, "tocsr") or np.shape(X) != dataset.values.shape:
        return None, 0
    try:
        before = np.asarray(X, np.float64)
    except (TypeError, ValueError):
        return None, 0
    given, after = ~np.isnan(before), dataset.values[ALL, ALL]
    old, new = (each.mean(axis=0, where=given, dtype=np.float64) for each in (before, after))
    before, after = np.where(given, before - old, 0), np.where(given, after - new, 0)
    squares = (before**2).sum(axis=0)
    gain = np.divide((before * after).sum(axis=0), squares, out=np.ones_like(squares), where=squares > 0)
    errors = np.abs(after - gain * before).max(axis=0)
    is_affine = gain.all() and (errors <= 1e-5 * np.abs(after).max(axis=0)).all()  # float32's rounding
    return (gain, new - gain * old) if is_affine else (None, 0)


def _require_same_columns(dataset: Dataset, first_step: Any) -> None:
    count, names = getattr(first_step, "n_features_in_", None), getattr(first_step, "feature_names_in_", None)
    if count not in (None, dataset.values.shape[1]):
        raise InputError(f"The estimator was fitted on {count} columns, but X has {dataset.values.shape[1]}.")
    if names is not None and dataset.labels.is_named and dataset.columns != list(names):
        raise InputError("X's columns are not those that the estimator was fitted on, in the same order.")
