"""The worst tilt under one threat."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from eigentilt.errors import InputError
from eigentilt.formatting import Section, degrees, degrees_at_most
from eigentilt.matrices.arrays import Array, Data, Matrix
from eigentilt.matrices.passes import ALL
from eigentilt.results import Result, plain
from eigentilt.subspace.angles import RIGHT_ANGLE
from eigentilt.subspace.attack import Tampering
from eigentilt.subspace.dataset import Dataset
from eigentilt.subspace.fit import Fit, fit_pca
from eigentilt.subspace.pipelines import Settings
from eigentilt.subspace.selection import n_components_for
from eigentilt.subspace.solvers.spectrum import SpectrumRequest
from eigentilt.subspace.threats import Threat


@dataclass(frozen=True, eq=False, repr=False)
class Tilt(Result):
    """How far a threat can tilt a subspace, from [`worst_tilt`][eigentilt.worst_tilt].

    The attack is built on first use, from X itself and not from a copy. Don't change X in place before then.

    Attributes
    ----------
    bound
        In radians. No attack within the threat exceeds it.
    threat
        The threat, with its rows and columns as positions and its count as a whole number.
    n_components
        The dimension of the subspace.
    determined
        False where σ_k and σ_{k+1} are tied, so that the data does not single out one subspace.
    singular_values
        The leading k + 1, or as many as the data has.

    Examples
    --------
    >>> import eigentilt as et
    >>> tilt = et.worst_tilt([[3, 0], [-3, 0], [0, 1], [0, -1]], 1, et.RankOne(1.0))
    >>> print(tilt)
    With a change of norm 1 and rank one, an attack tilts the subspace by 15.4°. None does more.
    >>> tilt.apply().shape
    (4, 2)
    """

    bound: float
    threat: Threat
    n_components: int
    determined: bool
    singular_values: Array
    fit: Fit = field(repr=False)

    @cached_property
    def _attack(self) -> Tampering:
        return self.threat.attack(self.fit)

    @cached_property
    def achieved(self) -> float:
        """In radians, what the attack that `apply` makes reaches. It is the bound where that is exact."""
        return self._attack.achieved

    @property
    def deleted_rows(self) -> tuple[int, ...]:
        """The positions of the rows that `apply` leaves out."""
        return tuple(self.fit.dataset.origins(self._attack.deleted))

    def apply(self, X: Data | None = None) -> Array:
        """The tampered table, as a new float64 array in the table's own units. Forged rows come last.

        Parameters
        ----------
        X
            The table that was analysed, which is also the default.
        """
        dataset, shape = self.fit.dataset, self.fit.data.values.shape
        values = dataset.values if X is None else dataset.same_rows(X)
        if values.shape != shape:
            raise InputError(f"This attack is for a table of shape {shape}, but X has {values.shape}.")
        tampered = self._attack.tamper(values)[ALL, ALL]
        is_shared = isinstance(values, np.ndarray) and np.may_share_memory(tampered, values)
        tampered = np.array(tampered, dtype=np.float64, copy=is_shared or None)
        return dataset.steps.restored(tampered) if dataset.steps else tampered

    def to_dict(self) -> dict[str, Any]:
        angles = {
            f"{name}_deg": plain(getattr(self, name), in_degrees=True) for name in ("bound", "achieved")
        }
        return {"threat": self.threat.to_dict(), "n_components": self.n_components} | angles

    def _summary(self) -> list[Section]:
        return [[in_words(self)]]

    def __getstate__(self) -> dict[str, Any]:
        """The attack holds functions, and is the same when it is built again."""
        return {name: value for name, value in vars(self).items() if name != "_attack"}


def in_words(tilt: Tilt) -> str:
    threat = tilt.threat.described(tilt.fit.dataset)
    reached = f"With {threat}, an attack tilts the subspace by {degrees(tilt.achieved)}."
    if tilt.achieved >= tilt.bound * (1 - 1e-6):
        return f"{reached} None does more."
    if tilt.bound >= RIGHT_ANGLE:
        return f"{reached} No bound below 90° could be proved."
    return f"{reached} None can pass {degrees_at_most(tilt.bound)}, a proved bound that may not be reached."


def tampered(tilt: Tilt) -> tuple[Matrix, Any]:
    """The analysed table as the attack leaves it, made piece by piece, and the rows of it that are gone."""
    return tilt._attack.tamper(tilt.fit.data.values), tilt._attack.deleted


def checked(threat: object, dataset: Dataset) -> Threat:
    if not isinstance(threat, Threat):
        raise InputError(f"The threat must be one such as RankOne(budget=2.0), not {threat!r}.")
    return threat.resolved(dataset)


def fit_for(dataset: Dataset, settings: Settings, threat: Threat) -> Fit:
    """No more of a fit than this threat needs."""
    values, center, scale = dataset.values, settings.center, settings.scale
    k, selection = n_components_for(settings.n_components, values, center, scale)
    searches = not threat.has_formula
    request = SpectrumRequest(k + 1, first_gap=k, vectors=scale or searches, complete=searches)
    return replace(
        fit_pca(values, k, request, center=center, scale=scale), selection=selection, source=dataset
    )


def tilt_of(fit: Fit, threat: Threat) -> Tilt:
    k = fit.n_components
    return Tilt(threat.bound(fit), threat, k, fit.determined, fit.singular_values(k + 1), fit)
