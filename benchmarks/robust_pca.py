"""RobustPCA against forged rows on the standardised plant data, and beside robpy's ROBPCA.

    python benchmarks/robust_pca.py ../shared/data

robpy needs scikit-learn 1.6, so give it an environment of its own: pip install . robpy
Without robpy, its part is left out.
"""

import argparse
import math
import time
import warnings
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import numpy as np

import eigentilt as et
from eigentilt.io.tables import read_table

ATTACKS = 500  # in each row of the table, for each k


def components(X, k):
    return np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[2][:k]


def degrees(A, B):
    return math.degrees(et.subspace_distance(A, B))


def along_a_direction(X, vectors, k, random, share=(0.002, 0.1), lengths=(1, 1, 1.3, 2, 10), scatter=0.0):
    """Between a kept component and a dropped one or a random direction, on one or both sides of the mean."""
    outside = random.choice([*vectors[k : k + 4], vectors[k], random.standard_normal(len(vectors))])
    angle = random.uniform(0, math.pi / 2)
    direction = math.cos(angle) * vectors[random.integers(k)] + math.sin(angle) * outside / np.linalg.norm(
        outside
    )
    forged_share = random.choice([share[1], math.exp(random.uniform(*np.log(share)))])
    count = round(len(X) * forged_share / (1 - forged_share))
    length = random.choice(lengths) * np.median(np.linalg.norm(X, axis=1))
    signs = random.choice([-1, 1]) * np.resize([1, random.choice([-1, 1])], count)
    rows = np.outer(signs, length * direction / np.linalg.norm(direction))
    return rows + scatter * random.standard_normal(rows.shape)


def copies(X, vectors, k, random):
    """Of the real rows that turn the subspace most, once each or several times."""
    turning = (X @ vectors[k - 1]) * (X @ vectors[k]) * random.choice([-1, 1])
    return np.resize(X[np.argsort(turning)[: random.choice([5, 20, 50, 106])]], (106, X.shape[1]))


KINDS = {
    "Up to 10%, at the median norm or beyond": along_a_direction,
    "The same, scattered by 0.3 in every column": lambda *given: along_a_direction(*given, scatter=0.3),
    "The same, scattered by 1": lambda *given: along_a_direction(*given, scatter=1),
    "The same, each row up to twice as long": lambda *given: (
        (rows := along_a_direction(*given)) * given[-1].uniform(1, 2, (len(rows), 1))
    ),
    "Up to 10%, at 0.75 of the median norm": lambda *given: along_a_direction(*given, lengths=[0.75]),
    "Up to 10%, at half of it": lambda *given: along_a_direction(*given, lengths=[0.5]),
    "10% to 20%": lambda *given: along_a_direction(*given, share=(0.1, 0.2)),
    "25% to 30%": lambda *given: along_a_direction(*given, share=(0.25, 0.3)),
    "10% copies of real rows": copies,
}


def resistance(X):
    print("Tilt from the clean subspace: the largest, and the share of attacks above 10°\n")
    print(
        "| Forged rows | Plain, k = 2 | Robust, k = 2 | Plain, k = 3 | Robust, k = 3 |\n" + "|---" * 5 + "|"
    )
    vectors = components(X, X.shape[1])
    for kind, forge in KINDS.items():
        cells, random = [], np.random.default_rng(2)
        for k in (2, 3):
            tilts = []
            for _ in range(ATTACKS if kind == next(iter(KINDS)) else ATTACKS // 5):
                table = np.vstack([X, forge(X, vectors, k, random)])
                fits = components(table, k), et.RobustPCA(k).fit(table).components_
                tilts.append([degrees(fit, vectors[:k]) for fit in fits])
            cells += [f"{each.max():.1f}°, {np.mean(each > 10):.0%}" for each in np.transpose(tilts)]
        print(f"| {kind} | {' | '.join(cells)} |", flush=True)


def honest_tables(folder):
    tables = {
        "d00_te.dat": read_table(folder / "d00_te.dat"),
        "d00.dat": read_table(folder / "d00.dat", transpose=True),
        "gasoline.csv": read_table(folder / "gasoline.csv", exclude=["octane"]),
        "daily-treasury-rates.csv": read_table(folder / "daily-treasury-rates.csv", missing="drop-columns"),
        "AirQualityUCI.csv": read_table(
            folder / "AirQualityUCI.csv", exclude=["NMHC(GT)"], na=["-200"], missing="drop-rows"
        ),
    }
    print("\n| Honest table, standardised, k = 3 | Rows set aside | Tilt from plain PCA |\n|---|---|---|")
    for name, table in tables.items():
        X = (table.values - table.values.mean(axis=0)) / table.values.std(axis=0)
        robust = et.RobustPCA(3).fit(X)
        tilt = degrees(robust.components_, components(X, 3))
        print(f"| `{name}` | {robust.outliers_.sum()} of {len(X):,} | {tilt:.1f}° |")


def beside_robpca(X):
    from robpy.pca import ROBPCA

    warnings.filterwarnings("ignore", module="robpy|sklearn")
    contenders = {
        "RobustPCA": lambda table, k: et.RobustPCA(k).fit(table).components_,
        "ROBPCA": lambda table, k: ROBPCA(n_components=k, random_seed=0).fit(table).components_.T,
    }
    random = np.random.default_rng(0)
    large = random.standard_normal((10_000, 100)) * np.r_[4, 3, 2, np.ones(97)]
    forged = np.vstack([X, np.outer(np.resize([7, -7], 96), components(X, 6)[5])])
    cases = [("Clean", X, X, 2), ("Clean", X, X, 3), ("96 rows along the sixth component", forged, X, 2)]
    print("\n| Table | k | RobustPCA | ROBPCA | Faster by |\n" + "|---" * 5 + "|")
    for name, table, clean, k in [*cases, ("Normal, 10,000 × 100", large, large, 3)]:
        times, tilts = {each: [] for each in contenders}, {}
        for _ in range(3):
            for contender, fit in contenders.items():
                start = time.perf_counter()
                found = fit(table, k)
                times[contender].append(time.perf_counter() - start)
                tilts[contender] = degrees(found, components(clean, k))
        ours, theirs = map(median, times.values())
        cells = [f"{tilts[each]:.1f}° in {1000 * median(times[each]):,.0f} ms" for each in contenders]
        print(f"| {name} | {k} | {' | '.join(cells)} | {theirs / ours:.0f}× |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with tables/")
    folder = parser.parse_args().data / "tables"
    X = np.loadtxt(folder / "d00_te.dat")
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    resistance(X)
    honest_tables(folder)
    if find_spec("robpy"):
        beside_robpca(X)


if __name__ == "__main__":
    main()
