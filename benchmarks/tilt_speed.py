"""Time `worst_tilt(...).bound` beside the fastest scikit-learn PCA solver that is right to 1e-8.

    python benchmarks/tilt_speed.py

It needs about 5 GB of memory and five minutes.
"""

import argparse
import statistics
import time
import tracemalloc
from functools import partial

import numpy as np
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_info

import eigentilt as et

K = 10
SHAPES = [(960, 52), (1_000_000, 100), (100_000, 1_000), (20_000, 2_000), (200, 100_000), (5_000, 5_000)]
TARGET = 2.0


def slow_decay(X):
    X[:, :50] *= np.linspace(3, 1, 50)


def fast_decay(X):
    X *= np.maximum(0.7 ** np.arange(X.shape[1]), 1e-6)


def timed(run):
    """Seconds for one call, and its result. Short calls are repeated."""
    time.sleep(0.2)  # BLAS threads spin for a while after the contender before
    times = []
    while sum(times) < 0.2:
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def true_values(X):
    """By QR and SVD in float64, which shares nothing with either contender's method."""
    centred = X - X.mean(axis=0)
    triangle = np.linalg.qr(centred if len(X) >= X.shape[1] else centred.T, mode="r")
    return np.linalg.svd(triangle, compute_uv=False)[:K]


def peers(X):
    """The solvers worth running: the others take minutes, or a d × d matrix that does not fit in memory."""
    solvers = ["arpack", "randomized"]
    solvers += ["covariance_eigh"] if X.shape[1] <= 5_000 else []
    solvers += ["full"] if min(X.shape) <= 200 else []
    return {name: lambda name=name: PCA(K, svd_solver=name, random_state=0).fit(X) for name in solvers}


def compare(X, rounds):
    truth = true_values(X)

    def error(values):
        return np.abs(values[:K] / truth - 1).max()

    ours = partial(et.worst_tilt, X, K, et.RankOne(0.1))
    tracemalloc.start()
    our_error = error(ours().singular_values)
    memory = tracemalloc.get_traced_memory()[1] / X.nbytes
    tracemalloc.stop()

    runs = peers(X)
    trials = {name: timed(run) for name, run in runs.items()}
    right = {name: seconds for name, (seconds, pca) in trials.items() if error(pca.singular_values_) <= 1e-8}
    peer = min(right, key=right.get)
    pairs = [(timed(lambda: ours().bound)[0], timed(runs[peer])[0]) for _ in range(rounds)]
    our_time, peer_time = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(
        f"| {X.shape[0]:,} × {X.shape[1]:,} | {1000 * our_time:.4g} | {1000 * peer_time:.4g} ({peer}) "
        f"| {peer_time / our_time:.1f}× | {our_error:.0e} | {memory:.0%} |",
        flush=True,
    )
    return peer_time / our_time if our_error <= 1e-8 else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    print("BLAS kernels:", {pool["architecture"] for pool in threadpool_info() if "architecture" in pool})
    met = True
    for shape_spectrum in (slow_decay, fast_decay):
        print(f"\n{shape_spectrum.__name__}\n")
        print(
            "| Shape | eigentilt, ms | scikit-learn, ms | Ratio | Error | Extra memory |\n" + "|---" * 6 + "|"
        )
        ratios = []
        for seed, shape in enumerate(SHAPES):
            X = np.random.default_rng(seed).standard_normal(shape)
            shape_spectrum(X)
            ratios.append(compare(X, rounds))
        mean = np.prod(ratios) ** (1 / len(ratios))
        print(f"\nGeometric mean {mean:.1f}× (target {TARGET:g}×), worst {min(ratios):.1f}× (target 1×)")
        met &= mean >= TARGET and min(ratios) >= 1
    raise SystemExit(0 if met else "A target was missed.")


if __name__ == "__main__":
    main()
