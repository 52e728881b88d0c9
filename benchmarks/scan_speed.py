"""From file to verdict, beside one plain prediction and Feature Squeezing; and memory by count of files.

python benchmarks/scan_speed.py ../shared/data
"""

import time
from itertools import cycle, islice
from statistics import median

import torch
from photos import parse_photos, print_head, print_row
from processes import measured

from eigentilt import vision
from eigentilt.io.batches import Job
from eigentilt.io.detectors import shipped_detector
from eigentilt.io.folders import image_files
from eigentilt.io.images import load_images, shown_pixels
from eigentilt.vision.evaluation.baselines import feature_squeezing

ROUNDS, BATCH = 3, 32


class Rough:
    """Gives Feature Squeezing the precision that the detector runs in."""

    def __init__(self, model):
        self.logits = model.rough_logits


def seconds(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def main():
    options = parse_photos(__doc__, 96)
    every = sorted((options.data / "photos").iterdir())
    runs = {
        count: measured(["-m", "eigentilt", "scan", *islice(cycle(every), count)]) for count in (1, 130, 650)
    }

    model, paths = vision.load_classifier(options.model), options.paths
    detector, images = shipped_detector(model), load_images(paths, model)

    squeeze = Job(
        model.preprocessing, shown_pixels, lambda batch: feature_squeezing(Rough(model), torch.stack(batch))
    )
    contenders = {
        "`scan`, from file to verdict": lambda: list(detector.scan_files(paths)),
        "One plain float32 prediction, file not read": lambda: [model(image[None]) for image in images],
        "Feature Squeezing in bfloat16, from file": lambda: [
            squeeze(image_files(paths[start : start + BATCH])) for start in range(0, len(paths), BATCH)
        ],
    }
    with torch.no_grad():
        rounds = [[seconds(run) for run in contenders.values()] for _ in range(ROUNDS + 1)][1:]
    times = [1000 * median(each) / len(paths) for each in zip(*rounds, strict=True)]
    print_head("", "ms an image", "`scan` ÷ this")
    for name, each in zip(contenders, times, strict=True):
        print_row(name, f"{each:.1f}", f"{times[0] / each:.2f}")
    print_head("Files, through the command", "Seconds", "Peak MB")
    for count, (elapsed, _, peak) in runs.items():
        print_row(count, f"{elapsed:.1f}", f"{peak:,.0f}")


if __name__ == "__main__":
    main()
