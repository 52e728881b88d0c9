"""What the threats that change values within a Frobenius norm share: edge cases and the attack.

In the formulas a = σ_k, b = σ_{k+1}, η is the budget and θ the tilt. See docs/maths.md.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from eigentilt.matrices.arrays import Array
from eigentilt.subspace.angles import RIGHT_ANGLE
from eigentilt.subspace.attack import AlongSamples, Tampering
from eigentilt.subspace.bounds import variance_shares
from eigentilt.subspace.bounds.scaler import budget_after_scaler
from eigentilt.subspace.dataset import Dataset
from eigentilt.subspace.fit import Fit, Gap
from eigentilt.subspace.searches.value_search import search_values
from eigentilt.subspace.threats.threat import Threat


@dataclass(frozen=True)
class ValueChange(Threat):
    budget: float

    has_formula = True
    is_rank_one: ClassVar[bool]
    swap: ClassVar[tuple[float, float]]
    """How a unit budget is best split over σ_k and σ_{k+1} to make them trade places."""

    def __post_init__(self) -> None:
        self._require_amount("budget")

    def described(self, dataset: Dataset) -> str:
        return f"a change of norm {self.budget:.4g}{' and rank one' if self.is_rank_one else ''}"

    def variance_shares(self, fit: Fit, shares: Array) -> tuple[Array, Array]:
        return variance_shares.after_edits(fit, shares, budget_after_scaler(fit.data, self.budget))

    @staticmethod
    @abstractmethod
    def radii(a: float, b: float, budget: float) -> tuple[float, float]:
        """The best split of the change into a scaled rotation and a scaled reflection."""

    @staticmethod
    @abstractmethod
    def budget_for(a: float, b: float, tilt: float) -> float:
        """The least budget that reaches `tilt`, where u_{k+1} exists."""

    @classmethod
    def least_budget(cls, gap: Gap, tilt: float) -> float:
        """The least budget that reaches `tilt` when no scaler is refitted."""
        if gap.no_spare_sample:
            return gap.kept * math.sin(tilt)
        return gap.kept * cls.budget_for(1.0, gap.dropped / gap.kept, tilt) if gap.kept else 0.0

    @classmethod
    def exact_tilt(cls, fit: Fit, budget: float) -> float:
        """The largest tilt when no scaler is refitted."""
        if budget >= cls.least_budget(fit.gap, RIGHT_ANGLE) - fit.gap_error:
            return RIGHT_ANGLE
        return cls._turn(fit.gap, budget)[0]

    def _attack(self, fit: Fit) -> Tampering:
        gap, budget = fit.gap, self.budget
        threshold = self.least_budget(gap, RIGHT_ANGLE)
        pair = fit.feature_vectors(fit.n_components + 1)[-2:]

        def rows_of(core: Array) -> Array:
            return np.pad(core @ pair, ((fit.n_components - 1, 0), (0, 0)))

        if budget > threshold + fit.gap_error or not fit.determined:
            tilt, core = RIGHT_ANGLE, self._swap(gap, budget)
        else:
            # At the threshold itself the tampered values tie, and a refit could return anything.
            at_threshold = budget >= threshold - fit.gap_error
            tilt, core = self._turn(gap, min(budget, threshold * (1 - 1e-6)) if at_threshold else budget)
        if not fit.data.scale:
            return Tampering(tilt, AlongSamples(fit, rows_of(core)))

        # The scaler moves the threshold, and tells the two directions of turning apart.
        turn = self._turn(gap, min(budget, 0.9 * threshold))[1] if fit.determined else core
        mirror = np.array([[1, -1], [-1, 1]])[: len(turn)]
        cores = [turn, turn * mirror] + ([self._swap(gap, budget)] if budget > 0.9 * threshold else [])
        return search_values(fit, [rows_of(core) for core in cores], budget, is_rank_one=self.is_rank_one)

    @classmethod
    def _turn(cls, gap: Gap, budget: float) -> tuple[float, Array]:
        """Below the threshold: the tilt, and the change in the bases (u_k, u_{k+1}) and (v_k, v_{k+1})."""
        b, share = gap.dropped / gap.kept, budget / gap.kept  # in units of a
        if gap.no_spare_sample:
            return math.asin(share), budget * np.array([[-share, math.sqrt(1 - share**2)]])
        rotation, reflection = cls.radii(1.0, b, share)
        first, second = math.asin(min(2 * rotation / (1 + b), 1)), math.asin(min(2 * reflection / (1 - b), 1))
        core = rotation * np.array(
            [[-math.sin(first), math.cos(first)], [-math.cos(first), -math.sin(first)]]
        )
        core += reflection * np.array(
            [[-math.sin(second), math.cos(second)], [math.cos(second), math.sin(second)]]
        )
        return (first + second) / 2, gap.kept * core

    @classmethod
    def _swap(cls, gap: Gap, budget: float) -> Array:
        """Past the threshold: the change that puts v_{k+1} in the place of v_k."""
        if gap.no_spare_sample:
            return np.array([[-gap.kept, math.sqrt(max(budget**2 - gap.kept**2, 0))]])
        return budget * np.diag(cls.swap)
