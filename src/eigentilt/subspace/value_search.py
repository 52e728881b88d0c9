"""Attacks on a PCA whose scaler is refitted: gradient ascent on a small model, then a real refit."""

import numpy as np
from numpy.typing import NDArray

from eigentilt.subspace.angles import largest_angle
from eigentilt.subspace.arrays import Array
from eigentilt.subspace.attack import AlongSamples, Attack
from eigentilt.subspace.fit import Fit, count_directions, fit_pca
from eigentilt.subspace.solvers.goal import Goal
from eigentilt.subspace.solvers.gram import eigenpairs

SPARE_COMPONENTS = 48
MODEL_CELLS = 2**18  # fewer spare components on very wide tables, where one column matters little
MOST_STEPS = 60


def search_through_scaler(fit: Fit, starts: list[Array], budget: float, is_rank_one: bool) -> Attack:
    """The best attack found from the given starts, which are rows as in `AlongSamples`."""
    model = _Model(fit)
    constant = fit.data.moments.std == 0
    candidates = [(np.pad(rows, ((0, model.size - len(rows)), (0, 0))), ~constant) for rows in starts]
    if constant.any():  # one edit turns these into columns of full size
        wake = np.zeros_like(candidates[0][0])
        wake[min(fit.n_components, model.size - 1), constant] = 1
        candidates.append((wake, np.ones_like(constant)))
    climbs = [_climb(model, rows, movable, budget, is_rank_one) for rows, movable in candidates]
    change = AlongSamples(fit, max(climbs, key=lambda climb: climb[0])[1])
    return Attack(_refitted_tilt(change, model), change)


class _Model:
    """The data reduced to its leading components, with its true column norms."""

    def __init__(self, fit: Fit) -> None:
        data, self.k = fit.data, fit.n_components
        spare = min(SPARE_COMPONENTS, max(MODEL_CELLS // data.n_features - self.k, 2))
        self.size = min(self.k + spare, len(fit.spectrum.values), count_directions(data.values, data.center))
        vectors = fit.feature_vectors(self.size)
        self.subspace = vectors[: self.k]
        values = fit.spectrum.values[: self.size]
        resolved = values > 1e-6 * values[0]
        self.rows = values[:, None] * vectors
        self.n_samples = data.n_samples
        self.spreads = np.where(data.moments.std > 0, float(data.n_samples), 0.0)
        # The scaler measures spread about the mean, also when the PCA does not centre.
        self.ones = np.zeros(self.size)
        if not data.center:
            np.divide(vectors @ data.mean_norms, values, out=self.ones, where=resolved)
        self.knows_the_means = data.center or bool(resolved.all())
        self.centred_rows = self.rows - np.outer(self.ones, data.mean_norms)

    def spreads_after(self, change: Array) -> tuple[Array, Array]:
        """The columns' sums of squares about their means, and half their gradient."""
        centred_change = change - np.outer(self.ones, self.ones @ change)
        spreads = self.spreads + ((2 * self.centred_rows + centred_change) * change).sum(axis=0)
        return np.where(spreads > 0, spreads, self.n_samples), self.centred_rows + centred_change

    def score(self, change: Array) -> tuple[float, Array]:
        """sin² of the tilt, and its gradient. The score is −1 where a refit could return anything."""
        k, (spreads, spread_slopes) = self.k, self.spreads_after(change)
        factors = np.sqrt(self.n_samples / spreads)
        seen = (self.rows + change) * factors

        eigenvalues, left = eigenpairs(seen @ seen.T)
        kept, dropped = eigenvalues[:k], eigenvalues[k:]
        if kept[-1] - dropped.max(initial=0) <= 1e-6 * kept[-1] + 1e-14 * kept[0]:
            return -1.0, np.zeros_like(change)
        tilted = left[:k] @ seen / np.sqrt(kept)[:, None]
        overlap = self.subspace @ tilted.T
        outside = self.subspace - overlap @ tilted
        sines_squared, mixes = np.linalg.eigh(outside @ outside.T)
        inside_part, outside_part = mixes[:, -1] @ overlap, mixes[:, -1] @ outside

        # First-order perturbation: kept eigenvector i moves by (λ_i − C)⁻¹ dC v_i outside the subspace.
        weights = (left[k:] @ (seen @ outside_part)) / (kept[:, None] - dropped)
        moves = (inside_part / kept)[:, None] * (outside_part + weights @ left[k:] @ seen)
        gradient = -2 * ((seen @ moves.T) @ tilted + (seen @ tilted.T) @ moves)
        undone_by_scaler = (gradient * seen).sum(axis=0) / spreads * spread_slopes
        return float(sines_squared[-1]), gradient * factors - undone_by_scaler


def _climb(
    model: _Model, start: Array, movable: NDArray[np.bool_], budget: float, is_rank_one: bool
) -> tuple[float, Array]:
    """Projected gradient ascent on the sphere of changes that spend the whole budget."""

    def feasible(change: Array) -> Array:
        change = change * movable
        if is_rank_one:
            pattern = eigenpairs(change @ change.T)[1][0]
            change = np.outer(pattern, pattern @ change)
        return change * (budget / float(np.linalg.norm(change) or 1))

    change, step = feasible(start), 1.0
    score, gradient = model.score(change)
    for _ in range(MOST_STEPS):
        slope = float(np.linalg.norm(gradient))
        if slope == 0 or step < 1e-3:
            break
        trial = feasible(change + step * budget / slope * gradient)
        trial_score, trial_gradient = model.score(trial)
        settled = abs(trial_score - score) <= 1e-5 * score
        if trial_score > score:
            change, score, gradient, step = trial, trial_score, trial_gradient, min(2 * step, 4)
        else:
            step /= 4
        if settled:
            break
    return score, change


def _refitted_tilt(change: AlongSamples, model: _Model) -> float:
    fit, data, k, subspace = change.fit, change.fit.data, model.k, model.subspace
    values, vectors = fit.spectrum
    if model.knows_the_means and data.n_samples > len(values) == data.n_features and data.moments.std.all():
        # Σ Vᵀ has the same cross-products as the whole table, so the table need not be read again.
        root = values[:, None] * vectors
        root[: model.size] += change.rows
        return largest_angle(
            subspace, np.linalg.svd(root / np.sqrt(model.spreads_after(change.rows)[0]))[2][:k]
        )
    goal = Goal(k + 1, first_gap=k, vectors=True)
    refit = fit_pca(change(data.values), k, goal, center=data.center, scale=True)
    return largest_angle(subspace, refit.feature_vectors(k))
