"""Bound ÷ achieved for each threat on real tables, at the size where the attack reaches about 5°.

python benchmarks/tightness.py ../shared/data
"""

import argparse
import math
from pathlib import Path

import numpy as np

import eigentilt as et
from eigentilt.io.tables import read_table

TILT = math.radians(5)
DRAWS = 15  # rows, and pairs of columns


def threats_on(X, scale):
    random, (n_samples, n_features) = np.random.default_rng(0), X.shape
    seen = (X - X.mean(axis=0)) / (X.std(axis=0) if scale else 1)
    return {
        "`RankOne`": [et.RankOne(1)],
        "`AnyRank`": [et.AnyRank(1)],
        "`InsertRows`, half the median norm": [et.InsertRows(1, np.median(np.linalg.norm(seen, axis=1)) / 2)],
        "`DeleteRows`": [et.DeleteRows(1)],
        "`EditRow`": [et.EditRow(row, 1) for row in random.choice(n_samples, DRAWS, replace=False)],
        "`EditColumns`, pairs": [
            et.EditColumns(random.choice(n_features, 2, replace=False), 1) for _ in range(DRAWS)
        ],
        "`PerCell`, one tolerance": [et.PerCell(1)],
        "`PerCell`, by each column's spread": [et.PerCell(X.std(axis=0))],
    }


def ratio(X, k, threat, scale):
    tilt = et.least_budget(X, k, threat, TILT, scale=scale).attack
    if isinstance(threat, et.InsertRows):  # whole rows can overshoot by far, so they are shortened
        radius = (
            tilt.threat.radius
            * min(math.sin(2 * TILT) / math.sin(2 * min(tilt.achieved, math.pi / 4)), 1) ** 0.5
        )
        tilt = et.worst_tilt(X, k, et.InsertRows(tilt.threat.count, radius), scale=scale)
    return tilt.bound / tilt.achieved


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with tables/")
    tables = parser.parse_args().data / "tables"
    plant, fuels = read_table(tables / "d00_te.dat"), read_table(tables / "gasoline.csv", exclude=["octane"])
    cases = [("Plant", plant.values, 2), ("Plant", plant.values, 9), ("Fuels", fuels.values, 4)]
    columns = {}
    for scale in (False, True):
        for name, X, k in cases:
            columns[f"{name}, k = {k}{', scaled' * scale}"] = {
                kind: np.median([ratio(X, k, threat, scale) for threat in threats])
                for kind, threats in threats_on(X, scale).items()
            }
    print(f"| Threat | {' | '.join(columns)} |\n" + "|---" * (len(columns) + 1) + "|")
    for kind in next(iter(columns.values())):
        print(f"| {kind} | {' | '.join(f'{column[kind]:.2f}' for column in columns.values())} |")


if __name__ == "__main__":
    main()
