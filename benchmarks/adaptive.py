"""How many images the adaptive attack gets past the shipped detector, and whether it is strong.

    python benchmarks/adaptive.py ../shared/data

Each finished row is kept under --out, so an interrupted run resumes.
"""

import json
from pathlib import Path

import torch
from photos import parse_photos, print_head, print_row

from eigentilt import vision
from eigentilt.io.detectors import shipped_detector
from eigentilt.io.images import load_images
from eigentilt.vision.attacks.adaptive import STEPS
from eigentilt.vision.evaluation.estimates import share
from eigentilt.vision.evaluation.wording import interval
from eigentilt.vision.networks.loading import STAND_INS

FEW = 16  # images, for the checks of strength
# The stand-in, the budget in levels, the steps, and the count of images.
ROWS = [
    (None, 4, STEPS, None),
    (STAND_INS[0], 4, STEPS, None),
    (None, 4, 5, FEW),
    (None, 1, STEPS, FEW),
    (None, 32, STEPS, FEW),
    (STAND_INS[1], 4, STEPS, FEW),
    (STAND_INS[0], 1, STEPS, FEW),
    (STAND_INS[0], 4, 3 * STEPS, FEW),
    (STAND_INS[0], 32, STEPS, FEW),
]


def main():
    options = parse_photos(
        __doc__, 44, lambda parser: parser.add_argument("--out", type=Path, default=Path("build/adaptive"))
    )
    model = vision.load_classifier(options.model)
    detector, images = shipped_detector(model), load_images(options.paths, model)
    images = images[model.logits(images).argmax(dim=1) == torch.tensor(options.labels)]
    options.out.mkdir(parents=True, exist_ok=True)
    print_head("Stand-in", "Budget", "Steps", "Got through", f"Of the first {FEW}")
    for stand_in, levels, steps, count in ROWS:
        file = options.out / f"{options.part} {stand_in} {levels} {steps} {len(images[:count])}.json"
        if not file.exists():
            lent = stand_in and vision.load_classifier(stand_in)
            outcomes = vision.attacks.adaptive(
                detector, images[:count], levels / 255, steps=steps, stand_in=lent
            )
            verdicts = detector.scan(torch.stack([outcome.image for outcome in outcomes]))
            pairs = zip(outcomes, verdicts, strict=True)
            file.write_text(
                json.dumps([outcome.success and not verdict.flagged for outcome, verdict in pairs])
            )
        through = json.loads(file.read_text())
        estimate = share(through)
        overall = f"{sum(through)} of {len(through)}: {estimate.value:.0%} ({interval(estimate, '.0%')})"
        print_row(stand_in or "none: all is known", f"{levels}/255", steps, overall, sum(through[:FEW]))


if __name__ == "__main__":
    main()
