"""Rebuild the calibration that ships for the default model.

    python scripts/build_calibration.py ../shared/data

The folder holds photos/ and photos.csv: the development set of the NIPS 2017 competition on adversarial
attacks and defences. Only the first 300 rows are used; the others are for tuning and reported figures.
"""

import argparse
import csv
from pathlib import Path

from eigentilt.cli.calibrate import calibrate
from eigentilt.cli.model_options import WitnessOptions
from eigentilt.io.detectors import SHIPPED
from eigentilt.io.models import DEFAULT_MODEL

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
data = parser.parse_args().data
with (data / "photos.csv").open(encoding="utf-8") as rows:
    photos = [data / "photos" / row["file"] for row in csv.DictReader(rows)][:300]
description = "Flickr photographs of ImageNet's classes, JPEG, scaled down from 299 × 299"
witness, out = WitnessOptions(model="mobilenetv3_large_100.ra_in1k"), SHIPPED / f"{DEFAULT_MODEL}.json"
out.unlink(missing_ok=True)  # it may be in a format that calibrate would not replace
raise SystemExit(calibrate(*photos, out=out, witness=witness, description=description))
