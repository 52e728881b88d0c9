"""The worst tilt under one threat."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from eigentilt.errors import InputError
from eigentilt.matrices.arrays import Array, Data, Matrix
from eigentilt.matrices.frames import numeric_part
from eigentilt.matrices.inputs import matrix_of
from eigentilt.matrices.passes import ALL
from eigentilt.subspace.attack import Attack
from eigentilt.subspace.estimator import Estimator, settings_of
from eigentilt.subspace.fit import Fit, check_n_components, fit_pca
from eigentilt.subspace.solvers.goal import Goal
from eigentilt.subspace.threats import Threat


@dataclass(frozen=True, eq=False)
class Tilt:
    """How far a threat can tilt a subspace. The attack is built when it is first asked for."""

    bound: float
    """Radians. No attack within the threat exceeds it."""
    threat: Threat
    n_components: int
    determined: bool
    """False where σ_k and σ_{k+1} are tied, so that the data does not single out one subspace."""
    singular_values: Array
    """The leading k + 1, or as many as the data has."""
    fit: Fit = field(repr=False)

    @cached_property
    def _attack(self) -> Attack:
        return self.threat.attack(self.fit)

    @property
    def achieved(self) -> float:
        """Radians. What the attack that `apply` makes reaches; the bound itself where that is exact."""
        return self._attack.achieved

    @property
    def deleted_rows(self) -> tuple[int, ...]:
        """The positions of the rows that `apply` leaves out. Forged rows come after the last one."""
        return tuple(map(int, self._attack.deleted))

    def tampered(self) -> Matrix:
        return self._attack.tamper(self.fit.data.values)

    def apply(self, X: Data) -> Array:
        """A tampered float64 copy of the data that was analysed, in its own units."""
        values, shape = matrix_of(numeric_part(X)[0]), self.fit.data.values.shape
        if values.shape != shape:
            raise InputError(f"This attack is for a table of shape {shape}, but X has {values.shape}.")
        tampered = self._attack.tamper(values)[ALL, ALL]
        is_shared = isinstance(values, np.ndarray) and np.may_share_memory(tampered, values)
        return np.array(tampered, dtype=np.float64, copy=is_shared or None)


def worst_tilt(
    X: Data, n_components: int | Estimator, threat: Threat, *, center: bool = True, scale: bool = False
) -> Tilt:
    """How far `threat` can tilt the leading `n_components` of X, which has its samples in rows.

    With `scale`, budgets are in standardised units, and the scaler is refitted on the tampered data.
    """
    return tilt_of(fit_for(X, n_components, threat, center=center, scale=scale), threat)


def fit_for(X: Data, n_components: int | Estimator, threat: Threat, *, center: bool, scale: bool) -> Fit:
    """No more of a fit than this threat needs."""
    if not isinstance(threat, Threat):
        raise InputError(f"The threat must be one such as RankOne(budget=2.0), not {threat!r}.")
    X = numeric_part(X)[0]
    wanted, center, scale = settings_of(X, n_components, center, scale)
    values = matrix_of(X)
    k = check_n_components(wanted, values, center)
    goal = Goal(k + 1, first_gap=k, vectors=scale or not threat.has_formula, complete=not threat.has_formula)
    return fit_pca(values, k, goal, center=center, scale=scale)


def tilt_of(fit: Fit, threat: Threat) -> Tilt:
    k = fit.n_components
    return Tilt(threat.bound(fit), threat, k, fit.determined, fit.singular_values(k + 1), fit)
