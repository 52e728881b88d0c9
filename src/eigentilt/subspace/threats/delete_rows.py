"""Rows that go missing."""

from dataclasses import dataclass

import numpy as np

from eigentilt.errors import InputError
from eigentilt.subspace.angles import RIGHT_ANGLE
from eigentilt.subspace.attack import NO_ATTACK, Attack
from eigentilt.subspace.bounds.pairs import Effect, Pairs
from eigentilt.subspace.bounds.rescaling import Factors, Norms, Rescaling
from eigentilt.subspace.bounds.row_profile import RowProfile
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.searches.deletion_search import worst_rows
from eigentilt.subspace.searches.deletions import EveryDeletion, Worst, deletion
from eigentilt.subspace.threats.threat import Threat


@dataclass(frozen=True)
class DeleteRows(Threat):
    """Up to `count` rows of the adversary's choice are removed."""

    count: int

    size_name = "count"

    def __post_init__(self) -> None:
        self._require_whole("count")

    def check(self, fit: Fit) -> None:
        if self.count > fit.data.n_samples:
            raise InputError(f"{self.count:,} rows can't be deleted from {fit.data.n_samples:,}.")

    @staticmethod
    def spare_rows(fit: Fit) -> int:
        """With more gone, too few are left for k components."""
        return fit.data.n_samples - max(fit.n_components + fit.data.center, 1 + fit.data.scale)

    def may_reach(self, fit: Fit, tilt: float) -> bool:
        """The formula often settles it before every choice of rows is tried."""
        if not (self.count and fit.determined) or fit.spans_everything:
            return super().may_reach(fit, tilt)
        return self._formula(fit) >= tilt and (not (exact := self._exact(fit)) or exact.bound >= tilt)

    def _bound(self, fit: Fit) -> float:
        return exact.bound if (exact := self._exact(fit)) else self._formula(fit)

    def _exact(self, fit: Fit) -> Worst | None:
        return fit.derived(EveryDeletion).worst(self.count) if self.count <= self.spare_rows(fit) else None

    def _formula(self, fit: Fit) -> float:
        data, pairs, count = fit.data, fit.derived(Pairs), self.count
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

    def _attack(self, fit: Fit) -> Attack:
        count = min(self.count, self.spare_rows(fit))
        if count < 1 or not fit.determined:
            return NO_ATTACK
        exact = fit.derived(EveryDeletion).worst(count)
        return exact.attack if exact else deletion(fit, worst_rows(fit, count))[0]
