"""Rebuild the calibration that ships for the default model.

    python scripts/build_calibration.py ../shared/data

The folder holds photos/ and photos.csv: the development set of the NIPS 2017 competition on adversarial
attacks and defences. Only the first 300 rows are used; the others are for tuning and reported figures.
"""

import argparse
import csv
from pathlib import Path

from eigentilt import vision
from eigentilt.io.detectors import SHIPPED
from eigentilt.io.models import DEFAULT_MODEL

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
data = parser.parse_args().data
with (data / "photos.csv").open(encoding="utf-8") as rows:
    photos = [data / "photos" / row["file"] for row in csv.DictReader(rows)][:300]
description = "Flickr photographs of ImageNet's classes, JPEG, scaled down from 299 × 299"
model, witness = map(vision.load_classifier, (DEFAULT_MODEL, "mobilenetv3_large_100.ra_in1k"))
(out := SHIPPED / f"{DEFAULT_MODEL}.json").unlink(missing_ok=True)  # it may be in an older format
print(vision.calibrate_files(model, photos, out, witness=witness, description=description))
