"""Each command in a fresh process, on a small and a large input, beside a program that people would write.

    python benchmarks/interfaces.py ../shared/data [--only scan kp]

On a cluster of two loopback workers, the baseline is the same command in one process, and the peak is the
command's own.
"""

import multiprocessing
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from photos import parse_photos, print_head, print_row
from processes import measured
from table_size import write_dense

PEERS = Path(__file__).with_name("peer_programs.py")
SHAPES = {"small": (2000, 30), "large": (300_000, 80)}
CLUSTER = """
import sys, distributed
loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as it:
    print(it.scheduler_address, flush=True)
    sys.stdin.read()
"""


def write_tables(folder):
    import numpy as np
    import polars as pl

    for name, shape in SHAPES.items():
        write_dense(folder / f"{name}.csv", *shape)
        table = pl.read_csv(folder / f"{name}.csv")
        table.sample(fraction=0.9, seed=0).write_csv(folder / f"{name}-2.csv")
    pl.read_csv(folder / "small.csv").write_excel(folder / "small.xlsx")

    times = pl.int_range(pl.len()).cast(pl.Datetime("ms")).alias("time")
    holes = (pl.when(pl.col(name).hash() % 1000 > 0).then(name) for name in table.columns)
    table.select(times, *holes).write_csv(folder / "log.csv", null_value="NA", line_terminator="\r\n")
    table.write_csv(folder / "commas.csv", separator=";", decimal_comma=True)

    write_dense(folder / "long.csv", 8 * len(table), table.width)
    fresh = pl.read_csv(folder / "long.csv").iter_slices(len(table))
    copies = (table + pl.DataFrame(np.random.default_rng(at).normal(0, 0.5, table.shape)) for at in range(8))
    for name, parts in (("parts", fresh), ("copies", copies)):
        for number, part in enumerate(parts):
            part.write_parquet(folder / name / f"{number}.parquet", mkdir=True)
    (folder / "long.csv").unlink()


@contextmanager
def cluster():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", CLUSTER], text=True, **pipes) as process:
        yield process.stdout.readline().strip()


def cases(folder, photos):
    """The input, our arguments, and the baseline's name and arguments: None for the cluster's."""
    outs = (folder / f"out-{number}" for number in count())
    yield "", ["--help"], "Python's own start", ["-c", ""]
    fit, k = "pandas, scikit-learn", ["-k", 10]
    for name, (rows, columns) in SHAPES.items():
        size, table, other = f"{rows:,} × {columns}, CSV", folder / f"{name}.csv", folder / f"{name}-2.csv"
        threat = ["--threat", "rank-one", "--budget", 5, "--out", f"{next(outs)}.csv"]
        yield size, ["audit", table, *k], fit, [PEERS, "pca_of", table]
        yield size, ["poison", table, *k, *threat], f"{fit}, writing", [PEERS, "rewrite", table, next(outs)]
        yield size, ["compare", table, other, *k], f"{fit} twice", [PEERS, "angle", table, other]
    for size, name, options, program in (
        ("The same with times, NA and CRLF", "log.csv", ["--missing", "mean"], "pca_of_log"),
        ("The same with decimal commas", "commas.csv", [], "pca_of_commas"),
        ("2,000 × 30, Excel", "small.xlsx", [], "pca_of"),
        ("2,400,000 × 80, Parquet, eight noisy copies", "copies", [], "pca_of"),
        ("2,400,000 × 80, Parquet", "parts", [], "pca_of"),
    ):
        yield size, ["audit", folder / name, *k, *options], fit, [PEERS, program, folder / name]
    yield "2,400,000 × 80, Parquet", ["audit", folder / "parts", *k], None, None

    pgd = ["--suite", "pgd-4", "--adaptive", 0]
    for command, counts, options, baseline, program in (
        ("scan", (1, 200), lambda: [], "timm, labels alone", "predict"),
        ("calibrate", (30, 200), lambda: ["--out", next(outs)], "timm, labels alone", "predict"),
        ("kp", (1, 4), lambda: [], "the plain loop", "plain_kp"),
        ("attack", (1, 24), lambda: ["--out", next(outs)], "Foolbox's PGD", "foolbox_pgd"),
        ("evaluate", (2, 24), lambda: [*pgd, "--out", next(outs)], "Foolbox's PGD alone", "foolbox_pgd"),
    ):
        for some in (photos[:number] for number in counts):
            yield f"{len(some)} JPEG", [command, *some, *options()], baseline, [PEERS, program, *some]
        if command in ("scan", "kp", "attack"):
            yield f"{len(some)} JPEG", [command, *some, *options()], None, None


def main():
    options = parse_photos(__doc__, 200, lambda parser: parser.add_argument("--only", nargs="+"))
    with tempfile.TemporaryDirectory() as folder:
        (writer := multiprocessing.Process(target=write_tables, args=(Path(folder),))).start()
        writer.join()
        print_head("Command", "Input", "s", "Peak MB", "Baseline", "s", "Peak MB", "Speed-up")
        ours = None
        for size, arguments, baseline, program in cases(Path(folder), options.paths):
            if options.only and arguments[0] not in options.only:
                continue
            command, title = ["-m", "eigentilt", *arguments], arguments[0]
            if baseline:
                ours, theirs = measured(command), measured(program)
            else:
                with cluster() as address:
                    ours, theirs = measured([*command, "--scheduler", address]), ours
                title, baseline = f"{title} --scheduler", "one process"
            ours_shown, theirs_shown = ((f"{clock:.2f}", f"{peak:,.0f}") for clock, _, peak in (ours, theirs))
            print_row(f"`{title}`", size, *ours_shown, baseline, *theirs_shown, f"{theirs[0] / ours[0]:.2f}×")


if __name__ == "__main__":
    main()
