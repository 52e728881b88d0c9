"""Hotelling's T² and the squared residual Q of each row, with their textbook limits."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigentilt.errors import InputError, listed
from eigentilt.formatting import Section, counted
from eigentilt.matrices.arrays import Array, Matrix
from eigentilt.matrices.labels import Labels
from eigentilt.matrices.passes import Block, join_over_rows
from eigentilt.results import Result
from eigentilt.subspace.fit import Fit, count_directions

KINDS = ("regular", "good leverage", "orthogonal", "bad leverage")  # the names of Hubert et al. (2005)


@dataclass(frozen=True, eq=False, repr=False)
class OutlierMap(Result):
    """Each row's distance within a PCA's subspace and from it, with limits that honest normal rows keep to.

    `to_html` draws the map.

    Attributes
    ----------
    t2, q
        For each row, Hotelling's T² and the squared residual.
    t2_limit, q_limit
        A new row from a normal process stays below each with the probability `confidence`.
    confidence
        That probability.

    Examples
    --------
    >>> import eigentilt as et
    >>> from sklearn.datasets import load_iris
    >>> rows = et.RobustPCA(2).fit(load_iris().data).outlier_map([[5.1, 3.5, 1.4, 0.2], [5.1, 3.5, 1.4, 2.5]])
    >>> rows.kinds
    ['regular', 'orthogonal']
    """

    t2: Array
    q: Array
    t2_limit: float
    q_limit: float
    confidence: float
    labels: Labels = field(repr=False)

    @property
    def beyond(self) -> NDArray[np.bool_]:
        """For each row, whether it passes either limit."""
        return (self.t2 > self.t2_limit) | (self.q > self.q_limit)

    @property
    def kinds(self) -> list[str]:
        """For each row: regular, good leverage (T² is high), orthogonal (Q is) or bad leverage (both are)."""
        return [KINDS[at] for at in (self.t2 > self.t2_limit) + 2 * (self.q > self.q_limit)]

    def furthest(self, count: int) -> NDArray[np.intp]:
        """The positions of up to `count` rows that pass a limit, with the furthest out first."""
        excess = np.maximum(self.t2 / self.t2_limit, self.q / self.q_limit)
        return np.argsort(-excess)[: min(int(self.beyond.sum()), count)]

    def to_html(self) -> str:
        from eigentilt.report.audit import outlier_map_page

        return outlier_map_page(self)

    def _summary(self) -> list[Section]:
        limits = f"T² = {self.t2_limit:.4g} or Q = {self.q_limit:.4g}, the {100 * self.confidence:g}% limits"
        texts = [f"{self.beyond.sum():,} of {counted(len(self.t2), 'row')} went beyond {limits}."]
        if len(worst := self.furthest(5)):
            texts.append(f"Furthest out: {listed(self.labels.rows(worst.tolist()), form='{}')}.")
        return [texts]


@dataclass(frozen=True)
class RowModel:
    """As much of a fit as it takes to judge rows. It does not keep the table."""

    mean: Array
    unit: Array
    components: Array
    variances: Array
    n_samples: int
    residual_moments: tuple[float, float]
    """The sums of the other components' variances, and of their squares."""

    @classmethod
    def of(cls, fit: Fit) -> "RowModel":
        data, k = fit.data, fit.n_components
        freedom, directions = max(data.n_samples - 1, 1), count_directions(data.values, data.center)
        variances = fit.singular_values(directions) ** 2 / freedom
        unknown = directions - len(variances)  # of a huge table; they are taken as equal
        left = max(data.norm**2 / freedom - variances.sum(), 0) if unknown else 0
        total, squares = variances[k:].sum() + left, (variances[k:] ** 2).sum() + left**2 / (unknown or 1)
        # A sample's variances are more unequal than the process's, and in a wide table far more.
        squares = max(squares - total**2 / max(freedom - k, 1), total**2 / max(data.n_features - k, 1))
        mean, moments = data.center * data.moments.mean, (float(total), float(squares))
        return cls(mean, data.unit, fit.components, variances[:k], data.n_samples, moments)

    def statistics(self, values: Matrix) -> Array:
        """T² above Q."""

        def measure(block: Block, start: int) -> Array:
            rows = (block - self.mean) / self.unit
            if not np.isfinite(rows).all():
                raise InputError(
                    f"Row {start + np.isfinite(rows).all(axis=1).argmin()} has a missing or infinite cell."
                )
            scores = rows @ self.components.T
            rows -= scores @ self.components
            t2 = (scores**2 / np.where(self.variances > 0, self.variances, np.inf)).sum(axis=1)
            return np.stack([t2, np.einsum("ij,ij->i", rows, rows)])

        return join_over_rows(values, measure)

    def limits(self, confidence: Any) -> tuple[float, float]:
        """For T² from the F distribution, and for Q from Box's scaled χ²."""
        from scipy.special import chdtri, fdtri

        if not isinstance(confidence, float) or not 0.5 <= confidence < 1:
            raise InputError(f"The confidence must be at least 0.5 and below 1, not {confidence!r}.")
        n, k, (total, squares) = self.n_samples, len(self.variances), self.residual_moments
        t2 = k * (n**2 - 1) / (n * max(n - k, 1)) * fdtri(k, max(n - k, 1), confidence)
        # The fit has taken up some of its own rows' residuals, and misses some of a new row's components.
        for_new_rows = (n + k + 1) / max(n - k - 1, 1)
        squares += k * (total / max(n - 2 * k - 1, 1)) ** 2  # what it misses varies with the row's scores
        q = for_new_rows * squares / total * chdtri(total**2 / squares, 1 - confidence) if squares else 0
        return float(t2), float(max(q, 1e-14 * self.variances.sum(), 1e-300))  # below that, Q is rounding

    def outlier_map(self, values: Matrix, labels: Labels, confidence: float) -> OutlierMap:
        t2, q = self.statistics(values)
        return OutlierMap(t2, q, *self.limits(confidence), confidence, labels)
