"""A T² and Q monitor of the Tennessee Eastman plant, trained on clean rows, on forged ones, and robustly.

    python examples/plant_monitor.py ../shared/data/tables

The folder holds the files of Russell, Chiang and Braatz: d00_te.dat to train on, d00.dat for false alarms,
and d01_te.dat, d04_te.dat and d11_te.dat with faults.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler

import eigentilt as et

K, FAULT_START = 9, 160
FORGED_ROWS, LENGTH = 96, 7  # the length of an ordinary standardised row
COOLING_WATER = 50  # the valve through which faults 4 and 11 show


class Monitor:
    """It raises an alarm where T² or Q passes its 99th percentile on the training rows."""

    def __init__(self, rows):
        self.scaler = StandardScaler().fit(rows)
        self.pca = PCA(K, svd_solver="full").fit(self.scaler.transform(rows))
        self.limits = np.quantile(self.statistics(rows), 0.99, axis=0)

    def statistics(self, rows):
        scaled = self.scaler.transform(rows)
        scores = self.pca.transform(scaled)
        residuals = scaled - self.pca.inverse_transform(scores)
        return np.column_stack(
            [(scores**2 / self.pca.explained_variance_).sum(axis=1), (residuals**2).sum(axis=1)]
        )

    def alarm_rate(self, rows):
        return (self.statistics(rows) > self.limits).any(axis=1).mean()


def trusted(rows):
    """A standard scaler would shrink a forged column until the forged rows looked ordinary."""
    robust = make_pipeline(RobustScaler(), et.RobustPCA(K)).fit(rows)[-1]
    return rows[~robust.outliers_]


def alarm_rates(folder):
    clean = np.loadtxt(folder / "d00_te.dat")
    runs = {"no fault": np.loadtxt(folder / "d00.dat").T}
    runs |= {
        f"fault {fault}": np.loadtxt(folder / f"d{fault:02}_te.dat")[FAULT_START:] for fault in (1, 4, 11)
    }
    swing = LENGTH * clean.std(axis=0) * (np.arange(clean.shape[1]) == COOLING_WATER)
    forgeries = {
        "forged to hide a valve": np.vstack(
            [clean, clean.mean(axis=0) + np.outer(np.resize([1, -1], FORGED_ROWS), swing)]
        ),
        "forged to tilt most": et.worst_tilt(clean, K, et.InsertRows(FORGED_ROWS, LENGTH), scale=True).apply(
            clean
        ),
    }
    training = {"clean": clean}
    for name, rows in forgeries.items():
        training |= {name: rows, f"{name}, with RobustPCA": trusted(rows)}
    monitors = {name: Monitor(rows) for name, rows in training.items()}
    return {
        name: {run: monitor.alarm_rate(rows) for run, rows in runs.items()}
        for name, monitor in monitors.items()
    }


if __name__ == "__main__":
    rates = alarm_rates(Path(sys.argv[1]))
    print(f"{'Share of samples that raise an alarm':<40}" + "".join(f"{run:>10}" for run in rates["clean"]))
    for name, by_run in rates.items():
        print(f"{name:<40}" + "".join(f"{rate:10.1%}" for rate in by_run.values()))
