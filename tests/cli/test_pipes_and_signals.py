"""The real command, in a process of its own."""

import gzip
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import oracles
import pandas as pd
import pytest

from eigentilt import cli
from eigentilt.io.tables import read_table, write_table

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs named pipes and SIGTERM")

X = oracles.table_with_spectrum([30, 20, 12, 6], 25, 4).round(2)
FRAME = pd.DataFrame(X, columns=list("abcd"))
TEXT = FRAME.to_csv().encode()
COMMAND = [sys.executable, "-m", "eigentilt"]


@pytest.mark.parametrize(
    "contents", [TEXT, gzip.compress(TEXT), FRAME.to_parquet()], ids=["csv", "gz", "parquet"]
)
def test_a_table_from_a_named_pipe_can_be_pickled_and_written(tmp_path, contents):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[contents], daemon=True).start()
    write_table(pickle.loads(pickle.dumps(read_table(pipe))), tmp_path / "out.csv", without_rows=[0])
    assert np.array_equal(pd.read_csv(tmp_path / "out.csv")[list("abcd")], X[1:])


def test_poison_reads_standard_input(tmp_path):
    options = f"poison - -k 1 --threat rank-one --budget 1 --json --out {tmp_path}/out.csv".split()
    result = subprocess.run([*COMMAND, *options], input=TEXT, capture_output=True, check=True)
    tilt = oracles.refit_tilt(X, pd.read_csv(tmp_path / "out.csv", index_col=0).to_numpy(), 1)
    assert np.degrees(tilt) == pytest.approx(json.loads(result.stdout)["achieved_deg"])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_wait_for_a_pipe_and_leaves_no_file(tmp_path, stop):
    # A shell's background jobs inherit an ignored Ctrl-C.
    start = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); import eigentilt.__main__"
    command = [sys.executable, "-c", start, "audit", "-"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as process:
        process.stdin.write(TEXT), process.stdin.flush()
        while process.poll() is None and not list(tmp_path.glob("*/*")):
            time.sleep(0.05)
        time.sleep(0.3)
        process.send_signal(stop)
        assert process.wait(60) == 128 + stop
    assert list(tmp_path.iterdir()) == []


def test_a_library_that_exits_is_no_failed_gate(monkeypatch):
    monkeypatch.setattr(cli, "run", lambda _: sys.exit("out of luck"))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    with pytest.raises(SystemExit, match="70"):
        cli.main()


def test_help_into_a_closed_pipe_is_no_crash():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*COMMAND, "audit", "--help"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")
