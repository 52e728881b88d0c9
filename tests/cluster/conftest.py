"""A real Dask cluster on loopback."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import Client

import eigentilt


class Cluster(str):
    """The scheduler's address, such as tcp://127.0.0.1:40123, with the processes behind it."""

    workers: list[subprocess.Popen]


@pytest.fixture(scope="session")
def _cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    importable = [Path(eigentilt.__file__).parents[1], Path(__file__).parents[1]]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, importable)), "OMP_NUM_THREADS": "1"}
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    card = folder / "scheduler.json"

    with ExitStack() as running, (folder / "log").open("w") as log:

        def start(role, *options):
            command = [sys.executable, "-m", "dask", role, "--scheduler-file", card, *loopback, *options]
            process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
            running.enter_context(process)
            running.callback(process.kill)
            return process

        def with_two_workers():
            workers[:] = [worker for worker in workers if worker.poll() is None]
            while len(workers) < 2:
                workers.append(start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", folder))
            with Client(scheduler_file=str(card), timeout=60, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=60)
            cluster = Cluster(json.loads(card.read_text())["address"])
            cluster.workers = workers
            return cluster

        workers = []
        start("scheduler", "--port", "0")
        yield with_two_workers


@pytest.fixture
def scheduler(_cluster):
    """The address. A test may kill and wait for one of `scheduler.workers`; the next test has two again."""
    return _cluster()
