"""The settings of a fitted scikit-learn PCA, or of a pipeline with a scaler before it."""

from typing import Any, Protocol, runtime_checkable

from eigentilt.errors import InputError


@runtime_checkable
class Estimator(Protocol):
    def get_params(self, deep: bool = True) -> dict[str, Any]: ...


def settings_of(X: object, given: object, center: bool, scale: bool) -> tuple[object, bool, bool]:
    """The number of components, centring and scaling: an estimator's own, or else those that were given."""
    if isinstance(X, Estimator):
        raise InputError("Pass the data first and the estimator second, as in audit(X, pca).")
    if not isinstance(given, Estimator):
        return given, center, scale
    from sklearn.decomposition import TruncatedSVD

    scalers, pca = steps_of(given)
    own_center = not isinstance(pca, TruncatedSVD) or any(scaler.with_mean for scaler in scalers)
    own_scale = any(scaler.with_std for scaler in scalers)
    if (scale and not own_scale) or (own_center and not center):
        raise InputError("The estimator says whether to centre and scale, so leave out center and scale.")
    _require_same_columns(X, (*scalers, pca)[0])
    return len(pca.components_), own_center, own_scale


def steps_of(estimator: object) -> tuple[list[Any], Any]:
    """The scalers and the PCA. Steps after the PCA don't bear on its subspace."""
    from sklearn.decomposition import PCA, IncrementalPCA, TruncatedSVD
    from sklearn.preprocessing import StandardScaler

    scalers: list[Any] = []
    for step in _flattened(estimator):
        if isinstance(step, PCA | IncrementalPCA | TruncatedSVD):
            if not hasattr(step, "components_"):
                raise InputError(f"The {type(step).__name__} is not fitted. Call fit on it first.")
            return scalers, step
        if not isinstance(step, StandardScaler):
            raise InputError(
                f"A {type(step).__name__} can't be audited: only a PCA, with or without a "
                "StandardScaler before it. Apply the other steps first; their refitting is then not covered."
            )
        scalers.append(step)
    raise InputError("The estimator has no PCA in it.")


def _flattened(estimator: object) -> list[Any]:
    if hasattr(estimator, "steps"):
        return [each for _, step in estimator.steps for each in _flattened(step)]
    return [] if estimator in (None, "passthrough") else [estimator]


def _require_same_columns(X: Any, first_step: Any) -> None:
    count, names = getattr(first_step, "n_features_in_", None), getattr(first_step, "feature_names_in_", None)
    if count is not None and (shape := getattr(X, "shape", None)) and shape[-1] != count:
        raise InputError(f"The estimator was fitted on {count} columns, but X has {shape[-1]}.")
    if names is not None and hasattr(X, "columns") and list(X.columns) != list(names):
        raise InputError("X's columns are not those that the estimator was fitted on, in the same order.")
