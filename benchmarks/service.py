"""The service's throughput under concurrent clients, against `eigentilt scan` on the same files.

    python benchmarks/service.py ../shared/data

Both run as the real commands, in turns, on the machine that the clients run on too. Start-up is left out of
both. The target is 80% of scan's throughput, with no request dropped.
"""

import http.client
import json
import os
import re
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from photos import parse_photos

WARM_UP = 32  # scan prints a batch of this many at a time, so its clock starts when the first batch ends


def add_options(parser):
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--detector", help="needed for a model with no shipped calibration")


def command(name, options):
    detector = ["--detector", options.detector] if options.detector else []
    return [sys.executable, "-m", "eigentilt", name, "--model", options.model, *detector]


def scan_round(options):
    """Images a second, and the answers, after the warm-up."""
    arguments = [*command("scan", options), "--json", *options.paths]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as scan:
        times, lines = zip(*((time.perf_counter(), line) for line in scan.stdout), strict=True)
    return (len(lines) - WARM_UP) / (times[-1] - times[WARM_UP - 1]), list(map(json.loads, lines[WARM_UP:]))


def service_round(port, paths, clients):
    """Images a second, and the answers. A request that fails is not tried again, and has None."""

    def post(path):
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
                connection.request("POST", "/scan", path.read_bytes())
                response = connection.getresponse()
                return json.load(response) if response.status == 200 else None
        except (OSError, http.client.HTTPException):
            return None

    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        answers = list(pool.map(post, paths))
    return sum(map(bool, answers)) / (time.perf_counter() - start), answers


def main():
    options = parse_photos(__doc__, WARM_UP + 96, add_options)
    os.environ.pop("EIGENTILT_TOKEN", None)
    arguments = [*command("serve", options), "--port", "0", "--scores"]
    ratios, dropped, different = [], 0, 0
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as service:
        try:
            port = int(re.search(r"127\.0\.0\.1:(\d+)", service.stdout.readline())[1])
            service_round(port, options.paths[:WARM_UP], options.clients)
            print("| Round | scan, images/s | Service, images/s | Ratio |\n|---|---|---|---|")
            for number in range(1, options.rounds + 1):
                scan_rate, records = scan_round(options)
                rate, answers = service_round(port, options.paths[WARM_UP:], options.clients)
                ratios.append(rate / scan_rate)
                dropped += answers.count(None)
                pairs = zip(answers, records, strict=True)
                different += sum(not answer.items() <= record.items() for answer, record in pairs if answer)
                print(f"| {number} | {scan_rate:.1f} | {rate:.1f} | {ratios[-1]:.0%} |", flush=True)
        finally:
            service.terminate()
    print(
        f"\nWith {options.clients} clients the median ratio is {statistics.median(ratios):.0%}. Of "
        f"{options.rounds * len(answers)} requests, {dropped} were dropped and {different} differ from scan."
    )


if __name__ == "__main__":
    main()
