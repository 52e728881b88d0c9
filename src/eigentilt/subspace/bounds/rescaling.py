"""What refitting the scaler adds to a threat that adds, deletes or edits rows. See docs/maths.md.

The new scaler multiplies column j by 1 + F_j, so C becomes C + FC + CF + FCF.
"""

import math
from typing import NamedTuple

import numpy as np

from eigentilt.matrices.arrays import Array
from eigentilt.subspace.bounds.pairs import Effect, Pairs
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.reduced import ReducedTable

GROUPS = 64  # of columns with like loadings, each bounded by its worst


class Norms(NamedTuple):
    """Upper limits on the 1-, 2- and ∞-norm of a vector with one entry for each column."""

    total: Array | float
    length: Array | float
    largest: Array | float

    def dot(self, other: "Norms") -> Array:
        """Hölder's inequality, in three ways."""
        least = np.minimum(self.total * other.largest, self.length * other.length)
        return np.asarray(np.minimum(least, self.largest * other.total))


class Factors:
    """F, from the variances' relative changes: a sum of parts that stays above −`deepest_fall`."""

    def __init__(self, parts: list[Norms], deepest_fall: float) -> None:
        root = math.sqrt(1 - deepest_fall)
        gain = 1 / (root * (1 + root))  # the steepest chord of 1/√(1 + e) from e = 0
        self.largest = max(gain * deepest_fall, 1 - (1 + float(sum(part.largest for part in parts))) ** -0.5)
        self._parts = []
        for total, length, largest in parts:
            largest = min(gain * float(largest), self.largest)
            self._parts.append(
                Norms(gain * total, min(gain * length, math.sqrt(gain * total * largest)), largest)
            )
        self.length = float(sum(part.length for part in self._parts))

    def dot(self, other: Norms) -> Array:
        """Σ |F_j x_j|"""
        return np.asarray(sum(part.dot(other) for part in self._parts))

    def times(self, vector: Norms) -> Array:
        """|Fx|"""
        each = (
            np.minimum(part.largest * vector.length, part.length * vector.largest) for part in self._parts
        )
        return np.asarray(np.minimum(sum(each), self.largest * vector.length))


class Rescaling:
    def __init__(self, fit: Fit) -> None:
        pairs, reduced, (a, b, _) = fit.derived(Pairs), fit.derived(ReducedTable), fit.gap
        squares, eigenvalues = pairs.column_squares, pairs.eigenvalues
        inside, outside = pairs.exposures(squares)
        order = np.argsort(-inside[:, 2] * outside[:, 2])
        starts = np.unique(np.linspace(0, len(order), GROUPS, endpoint=False).astype(int))
        sizes = np.diff(starts, append=len(order))

        def entries(squares: Array) -> list[Array]:
            """Groups × α × 1 for p's side, and groups × 1 × β for q's."""
            worst = (
                np.maximum.reduceat(each[order], starts)[:, None, None] for each in pairs.exposures(squares)
            )
            return list(pairs.reaches(*worst))

        def norms(entries: Array, total: Array | float, length: Array | float) -> Norms:
            sums = np.tensordot(sizes, entries, 1), np.sqrt(np.tensordot(sizes, entries**2, 1))
            return Norms(np.minimum(sums[0], total), np.minimum(sums[1], length), entries.max(axis=0))

        p, q = (np.minimum(each, 1) for each in entries(squares))
        c_p, c_q = entries(squares * eigenvalues**2)
        lengths = np.sqrt(a**4 + pairs.alpha * (eigenvalues[0] + a**2)) + b * pairs.q_length  # |Cp| + |Cq|
        self._p, self._q = (norms(each, len(order) ** 0.5, 1.0) for each in (p, q))
        self._cross, self._closing = (
            norms(each, lengths, c_p.max(axis=0) + c_q.max(axis=0))
            for each in (c_p * q + c_q * p, c_p * p + c_q * q)
        )
        self._column_norm, self._dropped = math.sqrt(fit.data.column_squares.max()), b
        self._values, self._loadings = reduced.values[: reduced.k], np.abs(reduced.subspace).max(axis=1)

    def moves(self, factors: Factors) -> tuple[Array, Array]:
        """|Fp| and |Fq|"""
        return factors.times(self._p), factors.times(self._q)

    def effect(self, factors: Factors) -> Effect:
        on_p, on_q = self._on_table(factors, self._p), self._on_table(factors, self._q)
        return Effect(factors.dot(self._cross) + on_p * on_q, 2 * factors.dot(self._closing) + on_q**2)

    def _on_table(self, factors: Factors, vector: Norms) -> Array:
        """|XFv|: column by column, or component by component."""
        moved = factors.times(vector)
        along = np.minimum(moved[..., None], factors.length * self._loadings) * self._values
        by_components = np.sqrt((along**2).sum(axis=-1) + (self._dropped * moved) ** 2)
        by_columns = self._column_norm * factors.dot(vector)
        return np.asarray(np.minimum(np.minimum(by_components, by_columns), self._values[0] * moved))
