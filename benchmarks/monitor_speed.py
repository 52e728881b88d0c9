"""Fitting and scoring beside process-improve and PyOD, and the time that the default monitor takes for a row.

    python benchmarks/monitor_speed.py ../shared/data

It needs the peers extra. On the largest table process-improve takes 13 GB, which --most-rows avoids.
"""

import argparse
import time
import warnings
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from process_improve.multivariate.methods import PCA, MCUVScaler
from pyod.models.pca import PCA as PyodPCA

import eigentilt as et

K, RATE = 9, 0.01


def ours(training, new):
    scan = et.Monitor(RATE, n_components=K).fit(training).scan(new)
    return scan.statistics["t2"], scan.statistics["q"], scan.alarm


def process_improve(training, new):
    training, new = pd.DataFrame(training, copy=False), pd.DataFrame(new, copy=False)
    scaler = MCUVScaler().fit(training)
    pca = PCA(n_components=K).fit(scaler.transform(training))
    found = pca.diagnose(scaler.transform(new))
    t2, spe = np.asarray(found.hotellings_t2).reshape(len(new), -1)[:, -1], np.asarray(found.spe).ravel()
    return t2, spe**2, (t2 > pca.hotellings_t2_limit(1 - RATE)) | (spe > pca.spe_limit(1 - RATE))


def pyod(training, new):
    return PyodPCA(n_components=K, contamination=RATE).fit(training).predict(new)


def tables(data, most_rows):
    yield (
        np.loadtxt(data / "tables" / "d00.dat").T.copy(),
        np.loadtxt(data / "tables" / "d00_te.dat")[:500],
        101,
    )
    random = np.random.default_rng(0)
    for n_rows, sensors, rounds in ((10_000, 50, 15), (100_000, 100, 5), (1_000_000, 200, 1)):
        if n_rows <= most_rows:
            rows = random.normal(size=(n_rows, K)) @ random.normal(size=(K, sensors))
            for block in np.array_split(rows, 10):
                block += 50 + random.normal(size=block.shape)
            yield rows, rows, rounds


def one_row(data, clock):
    training, new = np.loadtxt(data / "tables" / "d00.dat").T, np.loadtxt(data / "tables" / "d00_te.dat")
    monitor, times = et.Monitor().fit(training), []
    for _ in range(9):
        run, start = monitor.start(), clock()
        for row in new:
            run.update(row)
        times.append((clock() - start) / len(new))
    print(f"The default monitor takes {1e6 * median(times):.0f} µs for a row of 52 sensors.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--most-rows", type=int, default=1_000_000)
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy with other work")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    warnings.simplefilter("ignore")
    one_row(arguments.data, clock)
    for training, new, rounds in tables(arguments.data, arguments.most_rows):
        times, results = {ours: [], process_improve: [], pyod: []}, {}
        for _ in range(rounds):
            for contender, own in times.items():
                start = clock()
                results[contender] = contender(training, new)
                own.append(clock() - start)
        mine, *theirs = map(median, times.values())
        error = max(np.abs(results[ours][at] / results[process_improve][at] - 1).max() for at in (0, 1))
        print(
            f"{len(training):,} × {training.shape[1]}: ours {1e3 * mine:.4g} ms, "
            f"process-improve {1e3 * theirs[0]:.4g} ms, "
            f"PyOD {1e3 * theirs[1]:.4g} ms, "
            f"{min(theirs) / mine:.1f}×; T² and Q differ by {error:.0e} at most"
        )
