"""The parts of the shared photographs. Nothing is tuned on the part that figures are reported on."""

import argparse
import csv
from pathlib import Path

PARTS = {"tuning": slice(300, 450), "reported": slice(450, 650)}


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
    with (options.data / "photos.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))[PARTS[options.part]][: options.count]
    options.paths = [options.data / "photos" / row["file"] for row in rows]
    options.labels = [int(row["label"]) for row in rows]
    return options
