"""From a file to the certificate, in a fresh process: time and peak memory at several sizes.

python benchmarks/table_size.py [CASE ...]

The cases are small, usual, wide and sparse, and on request tenfold, which writes a 5 GB file and needs
4 GB more while it runs. Files go to a temporary folder. The peer imports pandas and scikit-learn, reads
the file and fits a PCA. Polars only reads it. The sparse case leaves out the bootstrap,
which is twenty more fits.
"""

import multiprocessing
import sys
import tempfile
from pathlib import Path
from statistics import median

from photos import print_head
from processes import measured

K, STEP = 10, 2**22
CASES = {  # rows, columns, rounds, whether the peer runs
    "small": (1000, 50, 5, True),
    "usual": (1_000_000, 50, 3, True),
    "wide": (200, 20_000, 1, True),
    "sparse": (200_000, 50_000, 1, False),
    "tenfold": (10_800_000, 50, 1, False),
}
PEER = f"""
import sys, pandas, sklearn.decomposition
print(sklearn.decomposition.PCA({K}).fit(pandas.read_csv(sys.argv[1])).singular_values_)
"""
READING_ALONE = "import sys, polars; polars.read_csv(sys.argv[1])"


def write_dense(path, n_samples, n_features):
    """Twenty factors of falling strength under noise, with six decimals."""
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    loadings = random.standard_normal((20, n_features)) * 0.85 ** np.arange(20)[:, None]
    means, step = random.random(n_features), STEP // n_features
    with path.open("wb") as file:
        for start in range(0, n_samples, step):
            count = min(step, n_samples - start)
            rows = random.standard_normal((count, 20)) @ loadings + random.normal(
                means, 0.5, (count, n_features)
            )
            pl.DataFrame(rows, orient="row").write_csv(file, include_header=not start, float_precision=6)


def write_sparse(path, n_samples, n_features):
    """Twenty words in each row, with Zipf's frequencies."""
    import numpy as np
    from scipy import sparse

    rows = np.arange(n_samples).repeat(20)
    words = (n_features ** np.random.default_rng(0).random(len(rows))).astype(int)
    sparse.save_npz(path, sparse.csr_array((np.ones(len(rows)), (rows, words)), (n_samples, n_features)))


def row_for(case, folder):
    *shape, rounds, has_peer = CASES[case]
    path = folder / ("table.npz" if case == "sparse" else "table.csv")
    # A child's peak memory starts from its parent's, so this process stays small.
    writer = multiprocessing.Process(
        target=write_sparse if case == "sparse" else write_dense, args=(path, *shape)
    )
    writer.start()
    writer.join()
    options = ["--resamples", 0] * (case == "sparse")
    others = [["-c", program, path] for program in (PEER, READING_ALONE)]
    commands = [["-m", "eigentilt", "audit", path, "-k", K, *options], *others * has_peer]
    runs = [[measured(command) for command in commands] for _ in range(rounds)]
    ours, *peer = ([median(each) for each in zip(*own, strict=True)] for own in zip(*runs, strict=True))
    cells = [
        f"{shape[0]:,} × {shape[1]:,}{', sparse' * (case == 'sparse')}",
        f"{path.stat().st_size / 1e6:,.1f}",
    ]
    cells += [f"{clock:.2f} ({cpu:.2f}) | {memory:,.0f}" for clock, cpu, memory in (ours, *peer[:1])]
    return " | ".join([*cells, f"{peer[0][0] / ours[0]:.1f}× | {peer[1][0]:.2f}" if peer else " | | | "])


def main():
    print_head(
        "Table",
        "File, MB",
        "Audit, s (CPU)",
        "Peak, MB",
        "Peer, s (CPU)",
        "Peak, MB",
        "Speed-up",
        "Polars, s",
    )
    for case in sys.argv[1:] or [case for case in CASES if case != "tenfold"]:
        with tempfile.TemporaryDirectory() as folder:
            print(f"| {row_for(case, Path(folder))} |", flush=True)


if __name__ == "__main__":
    main()
