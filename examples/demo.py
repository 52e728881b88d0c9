"""Both jobs on real data that the dependencies ship. `make demo` runs this; the argument is a work folder."""

import shlex
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

from sklearn.datasets import load_wine

PHOTOGRAPHS = ["astronaut.png", "chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg"]


def eigentilt(*arguments):
    print(f"\n$ eigentilt {shlex.join(map(str, arguments))}", flush=True)
    if status := subprocess.run([sys.executable, "-m", "eigentilt", *arguments], check=False).returncode:
        sys.exit(status)


folder = Path(sys.argv[1])
table, clean, attacked = folder / "wine.csv", folder / "clean", folder / "attacked"
clean.mkdir(parents=True, exist_ok=True)
shutil.rmtree(attacked, ignore_errors=True)
load_wine(as_frame=True).data.to_csv(table, index=False)
for name in PHOTOGRAPHS:
    (clean / name).write_bytes((files("skimage.data") / name).read_bytes())

eigentilt("audit", table, "-k", "5", "--scale")
eigentilt("attack", clean, "--method", "pgd", "--out", attacked)
eigentilt("scan", clean, attacked)
