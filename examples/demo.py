"""Each job, on real data that the dependencies ship and on a simulated pump.

`make demo` runs this. The argument is a work folder.
"""

import shlex
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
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

# A pump whose sensors all follow the demand, and which later leaks for sixty rows.
random = np.random.default_rng(0)
pump = [120, 4, 31] + [6, -0.2, 1.5] * (random.normal(size=(1200, 1)) + 0.2 * random.normal(size=(1200, 3)))
pump[1100:1160, 0] -= 8
normal, leak, monitor = folder / "pump.csv", folder / "leak.csv", folder / "pump.json"
for path, rows in ((normal, pump[:1000]), (leak, pump[1000:])):
    np.savetxt(path, rows, "%.4f", ",", header="flow,pressure,current", comments="")

eigentilt("audit", table, "-k", "5", "--scale")
eigentilt("monitor", "fit", normal, "--out", monitor)
eigentilt("monitor", "run", leak, "--monitor", monitor)
eigentilt("monitor", "audit", normal)
eigentilt("attack", clean, "--method", "pgd", "--out", attacked)
eigentilt("scan", clean, attacked)
