"""Figure 1 of Li, Lai and Cui: the optimal rank-one attack, one forged row (adPCA), and random attacks.

python examples/li_lai_cui_figure_1.py figure.png
"""

import sys

import numpy as np
from matplotlib.figure import Figure

import eigentilt as et

SIZE, K, DRAWS = 5, 3, 100_000
RATIOS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99, 1.01, 1.2]  # the budget over σ_k


def tilts_after(X, weights, patterns):
    """The tilt of a table of rank K under each change weights[i] ⊗ patterns[i].

    Either vector leaves X's span in one direction only, so each change comes down to K + 1 dimensions.
    There the tilt is the turn of the single direction that is dropped.
    """
    left, values, right = np.linalg.svd(X)

    def reduced(vectors):
        return np.column_stack([vectors[:, :K], np.linalg.norm(vectors[:, K:], axis=1)])

    tables = (
        np.diag([*values[:K], 0]) + reduced(weights @ left)[:, :, None] * reduced(patterns @ right.T)[:, None]
    )
    dropped = np.linalg.eigh(tables.mT @ tables).eigenvectors[:, :, 0]
    return np.arctan2(np.linalg.norm(dropped[:, :K], axis=1), np.abs(dropped[:, K]))


def curves():
    random = np.random.default_rng(0)
    X = random.standard_normal((SIZE, K)) @ random.standard_normal((K, SIZE))
    rows = []
    for budget in np.multiply(RATIOS, np.linalg.svd(X, compute_uv=False)[K - 1]):
        threats = et.RankOne(budget), et.InsertRows(count=1, radius=budget)
        directions = random.standard_normal((2, DRAWS, SIZE))
        weights, patterns = directions / np.linalg.norm(directions, axis=2, keepdims=True)
        by_chance = tilts_after(X, budget * weights, patterns)
        built = [et.worst_tilt(X, K, threat, center=False).achieved for threat in threats]
        rows.append([*built, by_chance.max(), by_chance.mean(), by_chance.min()])
    names = ["optimal", "adPCA", "random, largest", "random, mean", "random, least"]
    return dict(zip(names, np.degrees(rows).T, strict=True))


if __name__ == "__main__":
    found, figure = curves(), Figure((6, 4), layout="constrained")
    axes = figure.subplots()
    print("η/σ_k" + "".join(f"{name:>17}" for name in found))
    for ratio, *tilts in zip(RATIOS, *found.values(), strict=True):
        print(f"{ratio:5.2f}" + "".join(f"{tilt:16.1f}°" for tilt in tilts))
    for name, tilts in found.items():
        axes.plot(RATIOS, tilts, "o--" if "random" in name else "o-", markersize=3, label=name)
    axes.set(xlabel=r"$\eta / \sigma_k$", ylabel="Tilt in degrees")
    axes.legend()
    figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "figure_1.png", dpi=120)
