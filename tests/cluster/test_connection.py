import os
import socket
import subprocess
import sys

import dask.array
import pytest
from distributed import LocalCluster

from eigentilt.cluster.connection import ClusterError, connected


def test_work_runs_in_the_two_worker_processes(scheduler):
    with connected(scheduler) as client:
        assert set(client.run(os.getpid).values()) == {worker.pid for worker in scheduler.workers}


def test_an_address_where_nothing_listens():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ClusterError, match="no Dask scheduler answers"), connected(address, patience=0.2):
            pass
    assert dask.array.ones(3).sum().compute() == 3


@pytest.mark.parametrize("address", ["", "nonsense://127.0.0.1:1", "127.0.0.1:port"])
def test_what_is_not_an_address(address):
    with pytest.raises(ClusterError, match="tcp://host:8786"), connected(address, patience=0.2):
        pass


def test_a_scheduler_without_workers():
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty,
        pytest.raises(ClusterError, match="has no workers"),
        connected(empty.scheduler_address, patience=0.5),
    ):
        pass


def test_connecting_needs_no_pytorch():
    code = "import sys, eigentilt.cluster.connection; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
