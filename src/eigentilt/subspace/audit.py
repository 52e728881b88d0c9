"""The certificate: what it takes to tilt a PCA, and which nearby k holds better."""

from dataclasses import dataclass, field

import numpy as np

from eigentilt.errors import InputError
from eigentilt.matrices.arrays import Array, Data, Matrix
from eigentilt.matrices.frames import numeric_part
from eigentilt.matrices.inputs import matrix_of
from eigentilt.matrices.labels import Labels
from eigentilt.matrices.standardised import Standardised
from eigentilt.subspace.angles import subspace_distance
from eigentilt.subspace.estimator import Estimator, settings_of, steps_of
from eigentilt.subspace.findings.costs import (
    REFERENCE_TILT,
    TILTS,
    Neighbour,
    TiltCost,
    cost_of,
    explained_variance,
    neighbour_of,
    safer_among,
)
from eigentilt.subspace.findings.exposure import Exposure, exposure_of
from eigentilt.subspace.findings.noise import SamplingNoise, random_tilt, sampling_noise
from eigentilt.subspace.findings.recommend import recommend_n_components
from eigentilt.subspace.fit import Fit, check_n_components, count_directions, fit_pca, with_fixed_signs
from eigentilt.subspace.solvers import MOST_TO_DECOMPOSE, cores_for
from eigentilt.subspace.solvers.goal import Goal
from eigentilt.subspace.threats import AnyRank

REACH = 3  # neighbours on each side of k


@dataclass(frozen=True, eq=False)
class Audit:
    n_samples: int
    n_features: int
    columns: tuple[str, ...]
    left_out: dict[str, str]
    """A data frame's other columns, each with the reason."""
    n_components: int
    center: bool
    scale: bool
    rule: str | None
    """How k was chosen, if it was not given."""
    singular_values: Array
    components: Array = field(repr=False)
    explained_variance: float
    data_norm: float
    determined: bool
    """False where σ_k and σ_{k+1} are tied, so that the data does not single out one subspace."""
    costs: tuple[TiltCost, ...]
    """Empty if the components span every column, since nothing can tilt them then."""
    neighbours: tuple[Neighbour, ...]
    """k itself and up to three on each side."""
    safer: Neighbour | None
    """The nearest k that takes 1.5 times the change, or else the safest one that beats k at all."""
    constant_columns: tuple[int, ...]
    dominant_columns: tuple[int, ...]
    """Columns that carry most of the variance, with at least ten times the typical column's spread."""
    exposure: Exposure | None
    """None where nothing can tilt the subspace, or the data does not determine it, or both of its sides
    are longer than 10,000."""
    random_tilt: float | None
    """The median tilt from random noise as large as the change that 10° takes."""
    noise: SamplingNoise | None
    estimator_tilt: float | None
    """How far a given estimator's own subspace is from the exact one of X."""
    fit: Fit = field(repr=False)


def audit(
    X: Data,
    n_components: int | Estimator | None = None,
    *,
    center: bool = True,
    scale: bool = False,
    resamples: int | None = None,
    labels: Labels | None = None,
) -> Audit:
    """Audit the PCA of X, which has its samples in rows.

    `n_components` may be a fitted PCA or pipeline, whose settings are then used. Without it, a number is
    recommended. `resamples=0` leaves the bootstrap out.
    """
    X, left_out = numeric_part(X)
    labels = labels or Labels.of(X)
    wanted, center, scale = settings_of(X, n_components, center, scale)
    values = matrix_of(X)
    own = steps_of(n_components)[1].components_ if isinstance(n_components, Estimator) else None
    with cores_for(values):
        return _audit(values, wanted, center, scale, resamples, labels, left_out, own)


def _audit(
    values: Matrix,
    wanted: object,
    center: bool,
    scale: bool,
    resamples: int | None,
    labels: Labels,
    left_out: dict[str, str],
    own_components: Array | None,
) -> Audit:
    k, rule = check_n_components(1 if wanted is None else wanted, values, center), None
    if wanted is None:
        k, rule = recommend_n_components(values, center=center, scale=scale)
    complete = min(values.shape) <= MOST_TO_DECOMPOSE
    goal = Goal(k + REACH + 1, first_gap=max(k - REACH, 1), vectors=True, complete=complete)
    fit = fit_pca(values, k, goal, center=center, scale=scale)
    data = fit.data
    if data.norm == 0:
        raise InputError("Every column is constant, so there are no components to audit.")

    most = min(k + REACH, count_directions(values, center), data.n_features - 1)
    neighbours = tuple(neighbour_of(fit.with_components(near)) for near in range(goal.first_gap, most + 1))
    tiltable = complete and fit.determined and not fit.spans_everything
    reference_budget = tiltable and AnyRank.safe_budget(fit, REFERENCE_TILT)
    return Audit(
        n_samples=data.n_samples,
        n_features=data.n_features,
        columns=tuple(map(labels.column, range(data.n_features))),
        left_out=left_out,
        n_components=k,
        center=center,
        scale=scale,
        rule=rule,
        singular_values=fit.singular_values(goal.count),
        components=with_fixed_signs(fit.components),
        explained_variance=explained_variance(fit),
        data_norm=data.norm,
        determined=fit.determined,
        costs=() if fit.spans_everything else tuple(cost_of(fit, tilt) for tilt in TILTS),
        neighbours=neighbours,
        safer=safer_among(neighbours, neighbour_of(fit)),
        constant_columns=tuple(np.flatnonzero(data.moments.std == 0).tolist()),
        dominant_columns=_dominant_columns(data),
        exposure=exposure_of(fit, REFERENCE_TILT, labels) if tiltable else None,
        random_tilt=random_tilt(fit, reference_budget) if reference_budget else None,
        noise=None if fit.spans_everything else sampling_noise(fit, resamples),
        estimator_tilt=None if own_components is None else subspace_distance(fit.components, own_components),
        fit=fit,
    )


def _dominant_columns(data: Standardised) -> tuple[int, ...]:
    std = data.moments.std
    if data.scale or not std.any():
        return ()
    large = np.flatnonzero(std >= 10 * np.quantile(std[std > 0], 0.5, method="lower"))
    if (std[large] ** 2).sum() < 0.5 * (std**2).sum():
        return ()
    return tuple(large[np.argsort(-std[large])].tolist())
