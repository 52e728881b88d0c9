"""Bounds for threats with structure, from the pair of vectors that a tilt turns. See docs/maths.md.

A tilt of θ turns a unit vector p inside the subspace toward a unit vector q outside. With C the table's
cross-products, pᵀCp = a² + α and qᵀCq = b² − β. The further p and q stray from v_k and v_{k+1}, the more of a
row or column they can pick up, but the wider the gap that holds them. So every bound is worked out on a grid
of α (down) and β (across), and the worst cell counts.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigentilt.matrices.arrays import EPSILON, Array
from eigentilt.subspace.angles import RIGHT_ANGLE
from eigentilt.subspace.fit import Fit, count_directions
from eigentilt.subspace.reduced import ReducedTable

CELLS = 96
# In gaps. Each gives a valid bound, and the least is taken.
SHIFTS = np.array([1 / 32, 1 / 6, 1 / 2, 1, 4, 64])


@dataclass(frozen=True)
class Effect:
    """The most that a change Δ of the cross-products can do, in each cell."""

    cross: Array | float = 0.0
    """|pᵀΔq|"""
    closing: Array | float = 0.0
    """qᵀΔq − pᵀΔp"""
    any_cross: Array | float = 0.0
    """|xᵀΔy| for any two perpendicular unit vectors in the plane of p and q. It covers both."""

    def __add__(self, other: "Effect") -> "Effect":
        return Effect(
            self.cross + other.cross, self.closing + other.closing, self.any_cross + other.any_cross
        )


class Pairs:
    def __init__(self, fit: Fit) -> None:
        reduced, k, (a, b, _) = fit.derived(ReducedTable), fit.n_components, fit.gap
        self._vectors, self._k, self._gap = reduced.vectors, k, (a - b) * (a + b)
        # The components past the reduced table are taken as one, and as large as the largest of them.
        beyond = fit.spectrum.values[reduced.size : count_directions(fit.data.values, fit.data.center)]
        self.eigenvalues = np.append(reduced.values, beyond.max(initial=0)) ** 2
        self._strays = (
            np.maximum(self.eigenvalues[:k] - a**2, 0),
            np.maximum(b**2 - self.eigenvalues[k:], 0),
        )
        alpha, beta = self._edges(self._strays[0].max())[:, None], self._edges(b**2)[None]
        self.alpha, self.beta = alpha[1:], beta[:, 1:]
        self.gaps = self._gap + alpha[:-1] + beta[:, :-1]
        self.p_length, self.q_length = np.sqrt(a**2 + self.alpha), np.sqrt(np.maximum(b**2 - beta[:, :-1], 0))
        """At most |Xp| and |Xq|."""

    def _edges(self, most: float) -> Array:
        least = SHIFTS[0] * self._gap
        edges: Array = np.maximum(np.geomspace(least, least + most, CELLS + 1 if most else 2) - least, 0)
        edges[0] = 0
        return edges

    def squares(self, scores: Array, squared_norms: Array | float) -> Array:
        """Vectors' squared parts along the reduced table's components, and then along all the others."""
        squares = np.empty((len(scores), scores.shape[1] + 1), order="F")
        along = np.square(scores, out=squares[:, :-1]).sum(axis=1)
        squares[:, -1] = np.maximum(squared_norms - along, 0) + 64 * EPSILON * squared_norms
        return squares

    @cached_property
    def column_squares(self) -> Array:
        return self.squares(self._vectors.T, 1.0)

    @cached_property
    def weights(self) -> list[Array]:
        return [1 / (strays[:, None] + SHIFTS * self._gap) for strays in self._strays]

    def exposures(self, squares: Array) -> tuple[Array, Array]:
        """For each vector z and shift μ, the S with (z · p)² ≤ (α + μ) S, and the same for q and β."""
        inside, outside = self.weights
        return (inside.T @ squares.T[: self._k]).T, (outside.T @ squares.T[self._k :]).T

    def reaches(self, inside: Array, outside: Array) -> tuple[Array, Array]:
        """From one exposure for each shift, the most that p and q pick up in each cell."""
        p_room, q_room = self._room
        return (p_room * np.sqrt(inside)).min(axis=-1), (q_room * np.sqrt(outside)).min(axis=-1)

    def product_reach(self, products: Array) -> Array:
        """The same for a product of the two, from its exposure for each pair of shifts."""
        p_room, q_room = self._room
        by_q_shift = (p_room[..., None] * products).min(axis=-2)
        return np.asarray(
            np.minimum.reduce([by_q_shift[..., at] * q_room[..., at] for at in range(len(SHIFTS))])
        )

    @cached_property
    def _room(self) -> list[Array]:
        return [np.sqrt(stray[..., None] + SHIFTS * self._gap) for stray in (self.alpha, self.beta)]

    def tilt(self, *effects: Effect) -> float:
        """The bound, from one or more ways to bound the same change."""
        twice = float(np.minimum.reduce([self._twice_the_tilt(effect) for effect in effects]).max())
        return twice / 2 if twice < RIGHT_ANGLE else RIGHT_ANGLE

    def _twice_the_tilt(self, effect: Effect) -> Array:
        """The turned pair is orthogonal: ½ (gap − closing) sin 2θ ≤ cross · cos 2θ + any_cross."""
        holding = np.maximum(self.gaps - effect.closing, 1e-150 * self._gap) / 2
        sine = np.minimum(effect.any_cross / np.hypot(holding, effect.cross), 1)
        return np.where(
            self.gaps > effect.closing, np.arctan2(effect.cross, holding) + np.arcsin(sine), np.pi
        )
