"""The monitor's detection, false alarms, naming and cleaning, on the plant, the pump and simulated sensors.

    python benchmarks/monitor_detection.py ../shared/data

With --test-runs, a folder of d01_te.dat to d21_te.dat takes the place of the plant's training runs. With
--pump, a folder of the Skoltech Anomaly Benchmark's runs takes the place of the six that were tuned on.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

import eigentilt as et
from eigentilt.io.tables import read_table

TEST_FAULT_START, PUMP_TRAINING_ROWS = 160, 400
DESIGNS = {
    "default": {},
    "T² and Q, k = 9": {"n_components": 9},
    "the same, textbook limits": {"n_components": 9, "limits": "textbook"},
}


def plant_faults(tables, test_runs):
    """Each fault's run, and the position of its first faulty row."""
    if test_runs:
        return {n: np.loadtxt(test_runs / f"d{n:02}_te.dat") for n in range(1, 22)}, TEST_FAULT_START
    return {n: np.loadtxt(tables / "plant-faults" / f"d{n:02}.dat.xz") for n in range(1, 22)}, 0


def plant(tables, test_runs):
    training, normal = np.loadtxt(tables / "d00.dat").T, np.loadtxt(tables / "d00_te.dat")
    faults, start = plant_faults(tables, test_runs)
    for name, design in DESIGNS.items():
        monitor = et.fit_monitor(training, **design)
        found = [monitor.scan(run).alarm[start:].mean() for run in faults.values()]
        print(f"{name}: detection {np.mean(found):.1%}, false alarms {monitor.scan(normal).alarm.mean():.1%}")
        print("  by fault:", *(f"{100 * share:.0f}" for share in found))
        tests = [np.loadtxt(tables / f"d{n:02}_te.dat") for n in (1, 4, 11)]
        shares = (f"{monitor.scan(run).alarm[TEST_FAULT_START:].mean():.1%}" for run in tests)
        print("  test runs of faults 1, 4 and 11:", *shares)
        naming(monitor, training.std(axis=0), normal)


def naming(monitor, spreads, normal):
    """A bias of 3 SD, up and down, on each sensor in turn from the middle of the normal run."""
    middle, alarms, right, first = len(normal) // 2, [], [], []
    for at, name in enumerate(monitor.sensors):
        for size in (3, -3):
            biased = normal.copy()
            biased[middle:, at] += size * spreads[at]
            scan = monitor.scan(biased)
            named = [sensors[0] == name for sensors in scan.sensors[middle:] if sensors]
            alarms.append(scan.alarm[middle:].mean())
            right += named
            first.append(any(named[:1]))
    print(
        f"  bias of 3 SD: {np.mean(alarms):.1%} of rows alarm, right sensor first in {np.mean(right):.1%} "
        f"of them, and in {np.mean(first):.1%} of first alarms"
    )


def pump(folder):
    paths = sorted(path for path in folder.rglob("*.csv*") if "anomaly-free" not in path.name)
    for name, design in {"default": {}, "T² and Q, k = 4": {"n_components": 4}}.items():
        alarms, labels = [], []
        for path in paths:
            table = read_table(path, exclude=["changepoint"])
            at = table.columns.index("anomaly")
            rows = np.delete(table.values, at, axis=1)
            monitor = et.fit_monitor(rows[:PUMP_TRAINING_ROWS], **design)
            alarms.append(monitor.scan(rows[PUMP_TRAINING_ROWS:]).alarm)
            labels.append(table.values[PUMP_TRAINING_ROWS:, at] > 0)
        alarm, label = np.concatenate(alarms), np.concatenate(labels)
        f1 = 2 * (alarm & label).sum() / (alarm.sum() + label.sum())
        print(f"{len(paths)} pump runs, {name}: F1 {f1:.3f}, false alarms {alarm[~label].mean():.1%}")
        print("  false alarms by run:", *(f"{a[~y].mean():.0%}" for a, y in zip(alarms, labels, strict=True)))


def simulated():
    random = np.random.default_rng(2027)

    def normal(n=3500):
        return (
            random.normal(size=(n, 3)) @ random.normal(size=(3, 20)) / 3**0.5 + random.normal(size=(n, 20))
        ) / 2**0.5

    kinds = {
        "normal": normal,
        "log-normal, σ = 0.25": lambda: np.exp(0.25 * normal()),
        "log-normal, σ = 1": lambda: np.exp(normal()),
        "exponential": lambda: random.exponential(size=(3500, 20)),
        "gamma, shape 4": lambda: random.gamma(4, size=(3500, 20)),
        "Poisson, mean 1": lambda: random.poisson(1, size=(3500, 20)),
        "Student's t, 5 degrees": lambda: random.standard_t(5, size=(3500, 20)),
        "autocorrelation 0.8": lambda: lfilter([1], [1, -0.8], normal(3700), axis=0)[200:],
        "autocorrelation 0.95": lambda: lfilter([1], [1, -0.95], normal(3700), axis=0)[200:],
    }
    print("20 sensors, 500 training rows, means of 20 tables: dropped, pulled in, false alarms, warned")
    for name, draw in kinds.items():
        figures = []
        for rows in (draw() for _ in range(20)):
            monitor = et.fit_monitor(rows[:500])
            warned = any("can't support" in note for note in monitor.notes)
            rate = monitor.scan(rows[500:]).alarm.mean()
            figures.append([len(monitor.dropped) / 500, len(monitor.pulled_in) / 500, rate, warned])
        print(f"  {name:<24}", *(f"{share:7.2%}" for share in np.mean(figures, axis=0)))


def real_cleaning(tables, pumps):
    runs = {"d00.dat": np.loadtxt(tables / "d00.dat").T, "d00_te.dat": np.loadtxt(tables / "d00_te.dat")}
    for path in sorted(pumps.rglob("*.csv*"))[:6]:
        runs[path.name] = read_table(path, exclude=["anomaly", "changepoint"]).values[:PUMP_TRAINING_ROWS]
    runs["AirQualityUCI.csv"] = read_table(
        tables / "AirQualityUCI.csv", na=["-200"], exclude=["NMHC(GT)"], missing="drop-rows"
    ).values
    for name, rows in runs.items():
        monitor = et.fit_monitor(rows)
        print(
            f"  {name:<24} {len(monitor.dropped) / len(rows):7.2%} {len(monitor.pulled_in) / len(rows):7.2%}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--test-runs", type=Path)
    parser.add_argument("--pump", type=Path)
    arguments = parser.parse_args()
    tables = arguments.data / "tables"
    plant(tables, arguments.test_runs)
    pump(arguments.pump or tables / "pump")
    simulated()
    real_cleaning(tables, tables / "pump")
