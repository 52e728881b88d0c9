"""What the shipped detector flags, and how long screening and PGD take.

python benchmarks/screening.py ../shared/data
"""

import io
import time

import torch
from photos import parse_photos
from PIL import Image
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from eigentilt import vision
from eigentilt.io.detectors import shipped_detector
from eigentilt.io.images import load_images

ATTACKS = {
    "PGD at 4/255, 10 steps": (4 / 255, 10),
    "PGD at 16/255, 10 steps": (16 / 255, 10),
    "PGD at 1/255, 10 steps": (1 / 255, 10),
    "One step of 4/255": (4 / 255, 1),
}


def milliseconds_each(run, images):
    run(images[:4])
    start = time.perf_counter()
    return run(images), 1000 * (time.perf_counter() - start) / len(images)


def resaved(image):
    file = io.BytesIO()
    Image.fromarray((image * 255).round().byte().permute(1, 2, 0).numpy()).save(file, "JPEG", quality=75)
    return vision.Preprocessing(image.shape[1:])(Image.open(file))


def report(name, verdicts, clean=None):
    flagged = binomtest(sum(verdict.flagged for verdict in verdicts), len(verdicts))
    low, high = flagged.proportion_ci()
    auroc = ""
    if clean:
        scores = [verdict.score for verdict in clean + verdicts]
        auroc = f"{roc_auc_score([0] * len(clean) + [1] * len(verdicts), scores):.3f}"
    print(
        f"| {name} | {len(verdicts)} | {flagged.statistic:.1%} ({low:.0%} to {high:.0%}) | {auroc} |",
        flush=True,
    )


def main():
    options = parse_photos(__doc__, count=200)
    model = vision.load_classifier(options.model)
    detector, images = shipped_detector(model), load_images(options.paths, model)
    clean, scan_time = milliseconds_each(detector.scan, images)
    with torch.inference_mode():
        _, plain_time = milliseconds_each(lambda batch: [model(image[None]) for image in batch], images)
        exact = detector.score(images)
    correct = images[[verdict.label == label for verdict, label in zip(clean, options.labels, strict=True)]]

    print("| Photographs | Count | Flagged at 5% (95% interval) | AUROC |\n|---|---|---|---|")
    report("Clean", clean)
    noise = torch.randint(-8, 9, images.shape, generator=torch.Generator().manual_seed(0)) / 255
    report("Clean, with noise of ±8/255", detector.scan((images + noise).clamp(0, 1)))
    report("Clean, re-saved as JPEG at quality 75", detector.scan(torch.stack(list(map(resaved, images)))))
    times = []
    for name, (budget, steps) in ATTACKS.items():
        outcomes, each = milliseconds_each(
            lambda batch, budget=budget, steps=steps: vision.attacks.pgd(model, batch, budget, steps=steps),
            correct,
        )
        times.append(each)
        report(
            name,
            detector.scan(torch.stack([outcome.image for outcome in outcomes if outcome.success])),
            clean,
        )

    print(f"\n{len(correct)} photographs were classified correctly and attacked.")
    print(f"Per image: scan {scan_time:.0f} ms, PGD {times[0]:.0f} ms, plain prediction {plain_time:.0f} ms.")
    apart = (torch.tensor([verdict.score for verdict in clean]) - exact).abs()
    print(
        f"Scan's scores against float32: median difference {apart.median():.3f}, largest {apart.max():.3f}."
    )


if __name__ == "__main__":
    main()
