"""Which numbers of components serve, and which of those is hardest to tilt."""

from dataclasses import dataclass

import numpy as np

from eigentilt.errors import listed
from eigentilt.matrices.arrays import Array, Matrix
from eigentilt.subspace.findings.costs import REFERENCE_TILT
from eigentilt.subspace.findings.signal import signal_range
from eigentilt.subspace.fit import Fit, check_n_components, count_directions, fit_pca, whole_spectrum
from eigentilt.subspace.solvers import MOST_TO_DECOMPOSE
from eigentilt.subspace.solvers.spectrum import SpectrumRequest
from eigentilt.subspace.threats import AnyRank

MOST_COMPONENTS = 100
NEAR_THE_BEST = 1.05  # times the least cross-validated error
CLEARLY_SAFER = 1.5


@dataclass(frozen=True)
class Advice:
    """How many components to keep.

    Attributes
    ----------
    n_components
        The hardest to tilt among those that serve.
    serving
        The numbers that keep the signal and little noise, or with a response, that predict it about best.
    reason
        The same in words.
    """

    n_components: int
    serving: tuple[int, ...]
    reason: str


@dataclass(frozen=True)
class Neighbour:
    """A number of components near the audited one.

    Attributes
    ----------
    n_components
        The number.
    explained_variance
        Their share of the variance.
    determined
        False where the singular values at the cut are tied.
    budget, share_of_norm
        No change of a smaller norm tilts them by 10°; that norm as a share of the table's.
    error
        With a response, the cross-validated error.
    """

    n_components: int
    explained_variance: float
    determined: bool
    budget: float
    share_of_norm: float
    error: float | None


def fit_to_advise_on(values: Matrix, *, center: bool, scale: bool) -> Fit:
    if min(values.shape) <= MOST_TO_DECOMPOSE:
        return whole_spectrum(values, center=center, scale=scale)
    k = check_n_components(MOST_COMPONENTS, values, center)
    return fit_pca(values, k, SpectrumRequest(k + 1, rough=True), center=center, scale=scale)


def advice_by_signal(fit: Fit) -> Advice:
    least, most = signal_range(fit)
    if not most:
        return Advice(1, (1,), "no component stands above the noise, so there may be no subspace to find")
    if least == len(fit.spectrum.values):  # of a huge table, only the leading ones are known
        reason = (
            f"the least that serves, since all {least} components that were computed stand above the noise"
        )
        return Advice(least - 1, (least - 1,), reason)
    if least > MOST_COMPONENTS:
        reason = f"the most that is recommended, though {least} components stand above the noise"
        return Advice(MOST_COMPONENTS, tuple(range(MOST_COMPONENTS, least + 1)), reason)
    serving = tuple(range(max(least, 1), min(most, MOST_COMPONENTS) + 1))
    return _hardest_to_tilt(
        fit, serving, "the signal and little of the noise, by Gavish and Donoho's threshold"
    )


def advice_by_error(fit: Fit, errors: Array, response: str) -> Advice:
    """`errors` are those of 1, 2, 3 … components."""
    serving = tuple((np.flatnonzero(errors <= NEAR_THE_BEST * errors.min()) + 1).tolist())
    margin = f"{NEAR_THE_BEST - 1:.0%}"
    return _hardest_to_tilt(
        fit, serving, f'the cross-validated error in "{response}" within {margin} of the least'
    )


def _hardest_to_tilt(fit: Fit, serving: tuple[int, ...], kept: str) -> Advice:
    serving = (
        tuple(k for k in serving if k < fit.data.n_features) or serving
    )  # all the columns reduce nothing
    k = max(serving, key=lambda k: (gap := fit.with_components(k).gap).kept - gap.dropped)
    if len(serving) == 1:
        return Advice(k, serving, f"it keeps {kept}")
    if len(serving) > 2 and serving[-1] - serving[0] == len(serving) - 1:
        among = f"{serving[0]} to {serving[-1]}"
    else:
        among = listed(list(map(str, serving)), 8, "{}")
    return Advice(k, serving, f"the hardest to tilt among k = {among}, which keep {kept}")


def neighbours_of(fit: Fit, reach: int, errors: Array | None) -> tuple[Neighbour, ...]:
    k, data = fit.n_components, fit.data
    most = min(k + reach, count_directions(data.values, data.center), data.n_features - 1)
    fits = map(fit.with_components, range(max(k - reach, 1), most + 1))
    return tuple(
        Neighbour(
            near.n_components,
            near.explained_variance,
            near.determined,
            budget := AnyRank.safe_budget(near, REFERENCE_TILT),
            budget / data.norm,
            None if errors is None else float(errors[near.n_components - 1]),
        )
        for near in fits
    )


def safer_among(neighbours: tuple[Neighbour, ...], k: int, serving: tuple[int, ...]) -> Neighbour | None:
    """Only a k that serves counts: a wide gap is no use in itself."""
    if not (own := next((near for near in neighbours if near.n_components == k), None)):
        return None

    def is_no_worse(near: Neighbour) -> bool:
        predicts_as_well = near.error is not None and own.error is not None and near.error <= own.error
        return near.n_components in serving or predicts_as_well

    safer = [near for near in neighbours if near.budget > own.budget * (1 + 1e-6) and is_no_worse(near)]
    if clearly := [near for near in safer if near.budget >= CLEARLY_SAFER * own.budget]:
        return min(clearly, key=lambda near: (abs(near.n_components - k), -near.budget))
    return max(safer, key=lambda near: near.budget, default=None)
