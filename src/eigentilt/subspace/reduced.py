"""A table reduced to its leading components, on which attacks are searched for."""

import math
from dataclasses import dataclass

import numpy as np

from eigentilt.matrices.arrays import Array
from eigentilt.subspace.fit import Fit, count_directions
from eigentilt.subspace.solvers.gram import eigenpairs

SPARE_COMPONENTS = 48
REDUCED_CELLS = 2**18  # fewer spare components on very wide tables, where one column matters little


@dataclass(frozen=True)
class TiltGradient:
    """A score's differential Σ leftᵀ dC right + by_spread · ds, in the cross-products and the spreads."""

    score: float
    """sin² of the tilt, or −1 where a refit could return anything."""
    left: Array
    right: Array
    by_spread: Array

    @property
    def tilt(self) -> float:
        return math.asin(min(abs(self.score), 1) ** 0.5)

    def by_values(self, rows: Array) -> Array:
        """The gradient in these rows, through C alone."""
        return (rows @ self.left.T) @ self.right + (rows @ self.right.T) @ self.left

    def by_presence(self, rows: Array, centred_rows: Array) -> Array:
        """What each row adds to the score by being in the table."""
        gain: Array = ((rows @ self.left.T) * (rows @ self.right.T)).sum(axis=1)
        return gain + centred_rows**2 @ self.by_spread if self.by_spread.any() else gain


class ReducedTable:
    """`gram_factor` has the leading components' cross-products. `spreads` are the columns' true ones."""

    def __init__(self, fit: Fit, spare: int | None = None) -> None:
        data, self.k = fit.data, fit.n_components
        spare = spare or min(SPARE_COMPONENTS, max(REDUCED_CELLS // data.n_features - self.k, 2))
        self.size = min(self.k + spare, len(fit.spectrum.values), count_directions(data.values, data.center))
        self.data, self.vectors = data, fit.feature_vectors(self.size)
        self.subspace, self.values = self.vectors[: self.k], fit.spectrum.values[: self.size]
        self.gram_factor = self.values[:, None] * self.vectors
        self.spreads = np.where(data.moments.std > 0, float(data.n_samples), 0.0)
        resolved = self.values > 1e-6 * self.values[0]
        self._inverses = np.divide(1, self.values, out=np.zeros(self.size), where=resolved)
        # The scaler measures spread about the mean, also when the PCA does not centre.
        self._ones = np.zeros(self.size) if data.center else self.vectors @ data.mean_norms * self._inverses
        self.knows_the_means = data.center or bool(resolved.all())
        self._centred_root = self.gram_factor - np.outer(self._ones, data.mean_norms)

    @classmethod
    def whole(cls, fit: Fit) -> "ReducedTable":
        """With every component, and so exact."""
        return cls(fit, spare=fit.data.n_features)

    def spreads_after(self, change: Array) -> tuple[Array, Array]:
        """The columns' centred sums of squares after this change to the factor, and half their gradient."""
        centred_change = change - np.outer(self._ones, self._ones @ change)
        spreads = self.spreads + ((2 * self._centred_root + centred_change) * change).sum(axis=0)
        return spreads, self._centred_root + centred_change

    def without(self, rows: Array, copies: int = 1) -> tuple[Array, Array]:
        """The factor and the spreads once these rows of the table are gone, each standing for `copies`."""
        centred, remaining = rows - self.data.offset, max(self.data.n_samples - copies * len(rows), 1)
        shift = copies * centred.sum(axis=0) / remaining**0.5  # the mean moves too
        rows, centred = copies**0.5 * rows, copies**0.5 * centred
        lost = (np.vstack([rows, shift]) if self.data.center else rows) @ self.vectors.T * self._inverses
        shares, directions = eigenpairs(np.eye(self.size) - lost.T @ lost)
        spreads = self.spreads - (centred**2).sum(axis=0) - shift**2
        return np.sqrt(shares)[:, None] * directions @ self.gram_factor, spreads

    def factors(self, spreads: Array) -> Array:
        """What a refitted scaler multiplies each column by."""
        n_samples = self.data.n_samples
        return np.sqrt(
            n_samples / np.where(self.data.scale & (spreads > 1e-13 * n_samples), spreads, n_samples)
        )

    def gradient(self, gram_factor: Array, spreads: Array) -> TiltGradient:
        """At the tampered table that has this gram_factor and these spreads."""
        k, factors = self.k, self.factors(spreads)
        seen = gram_factor * factors
        eigenvalues, left = eigenpairs(seen @ seen.T)
        kept, dropped = eigenvalues[:k], eigenvalues[k:]
        if kept[-1] - dropped.max(initial=0) <= 1e-6 * kept[-1] + 1e-14 * kept[0]:
            return TiltGradient(-1.0, seen[:0], seen[:0], np.zeros_like(spreads))
        tilted = left[:k] @ seen / np.sqrt(kept)[:, None]
        overlap = self.subspace @ tilted.T
        outside = self.subspace - overlap @ tilted
        sines_squared, mixes = np.linalg.eigh(outside @ outside.T)
        inside_part, outside_part = mixes[:, -1] @ overlap, mixes[:, -1] @ outside

        # First-order perturbation: kept eigenvector i moves by (λ_i − C)⁻¹ dC v_i outside the subspace.
        weights = (left[k:] @ (seen @ outside_part)) / (kept[:, None] - dropped)
        moves = (inside_part / kept)[:, None] * (outside_part + weights @ left[k:] @ seen)
        return self._through_scaler(float(sines_squared[-1]), tilted, -2 * moves, seen, factors)

    def starting_gradients(self) -> list[TiltGradient]:
        """Gradients to start a search from, since the tilt's own is zero on the clean table.

        They turn a kept component toward a dropped one, either way, or make the two at the cut trade places.
        """
        k, vectors = self.k, self.vectors
        outside = vectors[k : k + 2] if self.size > k else [self._any_outside()]
        pairs = [(vectors[k - 1], other) for other in outside] + [(vectors[k - 2], outside[0])][: k - 1]
        turns = [(kept[None], sign * dropped[None]) for kept, dropped in pairs for sign in (1, -1)]
        both = np.stack([vectors[k - 1], outside[0]])
        return [
            self._through_scaler(0.0, left, right, self.gram_factor, np.ones_like(self.spreads))
            for left, right in (*turns, (both, both * [[-1], [1]]))
        ]

    def _any_outside(self) -> Array:
        column = int((self.subspace**2).sum(axis=0).argmin())
        direction: Array = -self.subspace[:, column] @ self.subspace
        direction[column] += 1
        return direction / float(np.linalg.norm(direction))

    def _through_scaler(
        self, score: float, left: Array, right: Array, seen: Array, factors: Array
    ) -> TiltGradient:
        by_spread = np.zeros_like(factors)
        if self.data.scale:
            by_factor = ((left @ seen.T @ seen) * right + (right @ seen.T @ seen) * left).sum(axis=0)
            by_spread = -by_factor * factors**2 / (2 * self.data.n_samples)
        return TiltGradient(score, left * factors, right * factors, by_spread)
