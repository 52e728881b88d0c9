"""The default audit, without its bootstrap, beside one scikit-learn fit of the same PCA.

python benchmarks/audit_speed.py
"""

import time
from functools import partial
from statistics import median

import numpy as np
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import eigentilt as et

SHAPES = [(100_000, 200), (1_000_000, 30), (10_000, 1000), (200, 20_000), (1000, 50)]
K, ROUNDS = 10, 5


def table(shape):
    """Twenty factors of falling strength under noise, in columns with their own means."""
    random = np.random.default_rng(0)
    loadings = random.standard_normal((20, shape[1])) * 0.85 ** np.arange(20)[:, None]
    return random.standard_normal((shape[0], 20)) @ loadings + random.normal(
        random.random(shape[1]), 0.5, shape
    )


def main():
    print("| Shape | Scaled | Audit, s | scikit-learn, s | Ratio |\n" + "|---" * 5 + "|")
    for shape in SHAPES:
        X = table(shape)
        for scale in (False, True):
            peer = make_pipeline(StandardScaler(), PCA(K)) if scale else PCA(K)
            runs, times = (partial(et.audit, X, K, scale=scale, resamples=0), partial(peer.fit, X)), ([], [])
            for _ in range(ROUNDS if shape == SHAPES[0] else 2):
                for run, own in zip(runs, times, strict=True):
                    start = time.perf_counter()
                    run()
                    own.append(time.perf_counter() - start)
            ours, theirs = map(median, times)
            case = f"{shape[0]:,} × {shape[1]:,} | {'yes' if scale else 'no'}"
            print(f"| {case} | {ours:.2f} | {theirs:.3f} | {ours / theirs:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
