"""The parts of the shared photographs. Nothing is tuned on the part that figures are reported on."""

import argparse
import csv
from pathlib import Path

from eigentilt.heap import keep_freed_memory

PARTS = {"calibration": slice(0, 300), "tuning": slice(300, 450), "reported": slice(450, 650)}


def parse_photos(description, count, add_options=None):
    """The command line of an image benchmark, with `paths` and `labels` added."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder with photos/ and photos.csv")
    parser.add_argument("--part", choices=PARTS, default="reported")
    parser.add_argument("--count", type=int, default=count)
    parser.add_argument("--model", default="resnet50.tv_in1k")
    if add_options:
        add_options(parser)
    options = parser.parse_args()
    keep_freed_memory()  # as the commands do; the peers in this process gain from it too
    options.paths, options.labels = photos_of(options.data, options.part, options.count)
    return options


def photos_of(data, part, count=None):
    with (data / "photos.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))[PARTS[part]][:count]
    return [data / "photos" / row["file"] for row in rows], [int(row["label"]) for row in rows]


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_head(*cells):
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")
