"""Time and memory of a fresh Python process. Its peak starts from its parent's, so keep the parent small."""

import os
import subprocess
import sys
import time


def measured(arguments):
    """Seconds on the clock, seconds of CPU, and the peak resident memory in MB."""
    start, quiet = time.perf_counter(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, *map(str, arguments)], **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: python {' '.join(map(str, arguments))}")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6
