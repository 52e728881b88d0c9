"""Rows that go missing."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from eigentilt.errors import InputError
from eigentilt.formatting import counted
from eigentilt.matrices.arrays import Array
from eigentilt.subspace.angles import RIGHT_ANGLE
from eigentilt.subspace.attack import NO_ATTACK, Tampering
from eigentilt.subspace.bounds import variance_shares
from eigentilt.subspace.bounds.pairs import Effect, Pairs
from eigentilt.subspace.bounds.rescaling import Factors, Norms, Rescaling
from eigentilt.subspace.bounds.row_profile import RowProfile
from eigentilt.subspace.dataset import Dataset
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.searches.deletion_search import worst_rows
from eigentilt.subspace.searches.deletions import EveryDeletion, Worst, deletion
from eigentilt.subspace.threats.threat import Threat


@dataclass(frozen=True)
class DeleteRows(Threat):
    """Rows of the adversary's choice are removed.

    Parameters
    ----------
    count
        The most rows, or between 0 and 1 their share of the table's, rounded up.

    Examples
    --------
    >>> import eigentilt as et
    >>> X = [[3, 0], [-3, 0], [0, 1], [0, -1]]
    >>> round(et.worst_tilt(X, 1, et.DeleteRows(count=1)).bound, 2)
    0.0
    """

    count: int | float

    title = "Deleted rows"
    size_name = "count"

    def __post_init__(self) -> None:
        self._require_count()

    def described(self, dataset: Dataset) -> str:
        return f"up to {counted(int(self.count), 'deleted row')}"

    def resolved(self, dataset: Dataset) -> Self:
        return self._with_whole_count(dataset)

    def largest_size(self, fit: Fit) -> float:
        return fit.data.n_samples

    def slack(self, fit: Fit) -> float:
        return 8 if fit.data.scale else 3

    def variance_shares(self, fit: Fit, shares: Array) -> tuple[Array, Array]:
        data, count = fit.data, int(self.count)
        if count > self.spare_rows(fit) or not fit.determined or fit.spans_everything:
            return super().variance_shares(fit, shares)
        *_, squares, excess = fit.derived(RowProfile).worst_sums(count)
        with_mean_shift = data.n_samples / (data.n_samples - count)
        low, high = variance_shares.after_removing(fit, shares, float(squares) * with_mean_shift)
        if not data.scale:
            return low, high
        left = 1 - (excess[0] + excess[-1]) * with_mean_shift / data.n_samples  # of any column's variance
        return variance_shares.after_rescaling(low, high, 1 / left if left > 0 else np.inf)

    def check(self, fit: Fit) -> None:
        if self.count > fit.data.n_samples:
            raise InputError(f"{self.count:,} rows can't be deleted from {fit.data.n_samples:,}.")

    @staticmethod
    def spare_rows(fit: Fit) -> int:
        """With more gone, too few are left for k components."""
        return fit.data.n_samples - max(fit.n_components + fit.data.center, 1 + fit.data.scale)

    def may_reach(self, fit: Fit, tilt: float) -> bool:
        """The formula often settles it before every choice of rows is tried."""
        if not (self.count and fit.determined) or fit.spans_everything or fit.selection:
            return super().may_reach(fit, tilt)
        return self._formula(fit) >= tilt and (not (exact := self._exact(fit)) or exact.bound >= tilt)

    def _bound(self, fit: Fit) -> float:
        return exact.bound if (exact := self._exact(fit)) else self._formula(fit)

    def _exact(self, fit: Fit) -> Worst | None:
        return (
            fit.derived(EveryDeletion).worst(int(self.count)) if self.count <= self.spare_rows(fit) else None
        )

    def _formula(self, fit: Fit) -> float:
        data, pairs, count = fit.data, fit.derived(Pairs), int(self.count)
        if count > self.spare_rows(fit):
            return RIGHT_ANGLE
        inside, outside, products, squares, excess = fit.derived(RowProfile).worst_sums(count)
        on_p, on_q = pairs.reaches(inside, outside)
        cross, rescaled = pairs.product_reach(products), Effect()
        mean_shift = count / (data.n_samples - count)
        if data.scale:
            # What all variances lose alike tilts nothing. The rest is from the rows, and the mean's move.
            alike, uneven = excess[0], excess[1:]
            if (left := data.n_samples - alike) <= 0:
                return RIGHT_ANGLE
            of_mean = mean_shift * (uneven + alike * np.array([data.n_features, data.n_features**0.5, 1]))
            parts = [Norms(*(part / left)) for part in (uneven, of_mean)]
            if (fall := float(sum(part.largest for part in parts))) >= 1:
                return RIGHT_ANGLE
            factors = Factors(parts, fall)
            more_p, more_q = (np.sqrt(squares) * moved for moved in fit.derived(Rescaling).moves(factors))
            cross = cross + on_p * more_q + on_q * more_p + more_p * more_q
            on_p, on_q, rescaled = on_p + more_p, on_q + more_q, fit.derived(Rescaling).effect(factors)
        mean_shift *= data.center
        effects = (
            Effect(cross + mean_shift * on_p * on_q, closing=(1 + mean_shift) * on_p**2),
            Effect(any_cross=(1 + mean_shift) * (on_p**2 + on_q**2) / 2),
        )
        return pairs.tilt(*(effect + rescaled for effect in effects))

    def _attack(self, fit: Fit) -> Tampering:
        count = min(int(self.count), self.spare_rows(fit))
        if count < 1 or not fit.determined:
            return NO_ATTACK
        exact = fit.derived(EveryDeletion).worst(count)
        return exact.attack if exact else deletion(fit, worst_rows(fit, count))[0]
