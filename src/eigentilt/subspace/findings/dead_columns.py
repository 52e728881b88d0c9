"""The tilt when one sensor goes dead: the paper's deleted feature. It is exact, and needs no refits.

A dead column reads a constant, or zero if the PCA does not centre. What is left of the cross-products has
the eigenvalues μ with Σ v_i²/(λ_i − μ) = 0, for the column's loadings v, and eigenvectors ∝ v/(λ − μ).
"""

import numpy as np

from eigentilt.matrices.arrays import Array, Positions
from eigentilt.matrices.blocks import join_blocks, spans
from eigentilt.matrices.passes import is_very_wide, join_over_rows
from eigentilt.subspace.fit import Fit, count_directions
from eigentilt.subspace.reduced import ReducedTable

MOST_CELLS = 2**22  # columns × k × components
BISECTIONS = 38


def dead_column_tilts(fit: Fit) -> tuple[Positions, Array]:
    """Columns and their tilts, the largest first. Of a very wide table, only those that load most."""
    k, rank = fit.n_components, count_directions(fit.data.values, fit.data.center)
    most = max(MOST_CELLS // (k * (rank + 1)), 16)
    columns = np.argsort(-(fit.components**2).sum(axis=0))[:most]
    loadings, eigenvalues = _loadings(fit, rank, columns), fit.singular_values(rank) ** 2
    if rank < fit.data.n_features:  # the directions without variance count as one
        rest = np.sqrt(np.maximum(1 - (loadings**2).sum(axis=1), 0))
        loadings, eigenvalues = np.column_stack([loadings, rest]), np.append(eigenvalues, 0)
    # Nudging ties and zero loadings by rounding's size spares the special cases.
    loadings = np.where(np.abs(loadings) < 1e-15, 1e-15, loadings)
    eigenvalues = (
        np.sort(eigenvalues)[::-1] / eigenvalues[k - 1] * (1 + 1e-14 * np.arange(len(eigenvalues))[::-1])
    )
    eigenvalues += 1e-30 * np.arange(len(eigenvalues))[::-1]
    blocks = spans(len(columns), 8 * k * len(eigenvalues))
    tilts = join_blocks(lambda span: _tilts(loadings[span], eigenvalues, k), blocks)
    order = np.argsort(-tilts)
    return columns[order], tilts[order]


def _loadings(fit: Fit, rank: int, columns: Positions) -> Array:
    """Of these columns on every component."""
    data, (values, vectors) = fit.data, fit.spectrum
    if not is_very_wide(data.values):
        return fit.derived(ReducedTable.whole).vectors[:, columns].T
    cells = join_over_rows(data.values, lambda block, _: data.seen(block)[:, columns].T)
    resolved = values[:rank] > 1e-7 * values[0]  # the others count among the directions without variance
    return np.asarray(cells @ vectors[:rank].T * resolved / np.where(resolved, values[:rank], 1))


def _tilts(loadings: Array, eigenvalues: Array, k: int) -> Array:
    """One root lies between each two eigenvalues. Measuring it from the nearer keeps its digits."""
    weights, half_gaps = (loadings**2)[..., None], (eigenvalues[:k] - eigenvalues[1 : k + 1]) / 2
    from_upper = eigenvalues - eigenvalues[:k, None]
    near_lower = (1 / (from_upper + half_gaps[:, None]) @ weights)[..., 0] > 0
    distances = np.where(near_lower[..., None], eigenvalues - eigenvalues[1 : k + 1, None], from_upper)
    sides = np.where(near_lower, 1.0, -1.0)
    exponents, step, inverses = np.full(sides.shape, -64.0), 64.0, np.empty_like(distances)
    for _ in range(BISECTIONS):
        np.subtract(distances, (sides * half_gaps * np.exp2(exponents))[..., None], out=inverses)
        np.reciprocal(inverses, out=inverses)
        step /= 2
        exponents -= step * sides * np.sign((inverses @ weights)[..., 0])
    vectors = inverses * loadings[:, None]
    vectors /= np.linalg.norm(vectors, axis=2, keepdims=True)
    outside = vectors[..., k:]
    sines = np.sqrt(np.linalg.eigvalsh(outside @ outside.mT)[:, -1].clip(0, 1))
    cosines = np.linalg.svd(vectors[..., :k], compute_uv=False)[:, -1]
    return np.asarray(np.arctan2(sines, cosines))
