"""Rules by which a PCA chooses its own number of components, and would choose again on tampered data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from eigentilt.errors import InputError
from eigentilt.matrices.arrays import Array, Matrix
from eigentilt.matrices.passes import ALL
from eigentilt.subspace.fit import Fit, check_n_components, count_directions, whole_spectrum

ShareBounds = Callable[[Fit, Array], tuple[Array, Array]]
ROUNDING = 1e-9  # of a share


@dataclass(frozen=True)
class VarianceShare:
    """The fewest components that explain more than this share, as in scikit-learn."""

    share: float

    @property
    def description(self) -> str:
        return f"the fewest components that explain over {100 * self.share:.6g}% of the variance"

    def chosen(self, fit: Fit) -> int:
        most = count_directions(fit.data.values, fit.data.center)
        sums = np.cumsum(fit.spectrum.values**2)
        return min(int(sums.searchsorted(self.share * fit.data.norm**2, side="right")) + 1, most)

    def may_change(self, fit: Fit, bounds: ShareBounds) -> bool:
        k = fit.n_components
        low, high = bounds(
            fit, np.array([fit.with_components(each).explained_variance for each in (k - 1, k)])
        )
        return bool(low[1] <= self.share + ROUNDING or (k > 1 and high[0] >= self.share - ROUNDING))


@dataclass(frozen=True)
class MinkaMle:
    """scikit-learn's "mle". It weighs every eigenvalue, and we have no proof of what leaves it alone."""

    description: ClassVar[str] = "chosen by Minka's likelihood"

    def chosen(self, fit: Fit) -> int:
        from sklearn.decomposition import PCA

        return (
            int(PCA("mle", svd_solver="full").fit(fit.data.rows(ALL)).n_components_)
            if fit.data.is_tall
            else 0
        )

    def may_change(self, fit: Fit, bounds: ShareBounds) -> bool:
        return True


Selection = VarianceShare | MinkaMle


def n_components_for(
    wanted: object, values: Matrix, center: bool, scale: bool
) -> tuple[int, Selection | None]:
    """From a number, a share of the variance or a rule."""
    if isinstance(wanted, float | np.floating) and 0 < wanted < 1:
        wanted = VarianceShare(float(wanted))
    if not isinstance(wanted, Selection):
        return check_n_components(wanted, values, center), None
    if not (k := wanted.chosen(whole_spectrum(values, center=center, scale=scale))):
        raise InputError('"mle" needs at least as many rows as columns.')
    return k, wanted
