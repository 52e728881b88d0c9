"""The detection that 25 forged training rows take from each of the plant's faults.

    python benchmarks/monitor_forgery.py ../shared/data --trials 100

Each trial is a fit, so that takes about a quarter of an hour. --faults picks some of them.
"""

import argparse
from pathlib import Path

import numpy as np
from monitor_detection import plant_faults

import eigentilt as et
from eigentilt.monitoring.audit import Attacker

DESIGNS = {
    "default": {},
    "no-robust": {"robust": False},
    "textbook": {"n_components": 9, "limits": "textbook"},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--test-runs", type=Path, help="a folder of d01_te.dat to d21_te.dat")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--faults", type=int, nargs="+", default=range(1, 22))
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=DESIGNS)
    arguments = parser.parse_args()
    training = np.loadtxt(arguments.data / "tables" / "d00.dat").T
    faults, start = plant_faults(arguments.data / "tables", arguments.test_runs)
    for name in arguments.designs:
        attacker = Attacker(et.fit_monitor(training, **DESIGNS[name]), training, 25, arguments.trials)
        print(f"{name}: fault, before, appended, scattered, points lost")
        for number in arguments.faults:
            found = attacker.against_fault(str(number), faults[number], start)
            shares = found.before, *found.after_by_placement.values(), found.before - found.after
            print(f"{number:4}", *(f"{100 * share:6.1f}" for share in shares), flush=True)
