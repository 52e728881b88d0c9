"""The standard suite against the shipped detector, and how long screening takes.

    python benchmarks/screening.py ../shared/data

It is `eigentilt evaluate` with labels, printed as tables. An interrupted run resumes.
"""

import time
from pathlib import Path

import torch
from photos import parse_photos

from eigentilt import vision
from eigentilt.io.detectors import shipped_detector
from eigentilt.io.evaluations import EvaluationFolder
from eigentilt.io.images import load_images
from eigentilt.report.estimates import HARMLESS_NAMES, interval, value
from eigentilt.report.evaluation import evaluation_page


def milliseconds_each(run, images):
    run(images[:4])
    start = time.perf_counter()
    return run(images), 1000 * (time.perf_counter() - start) / len(images)


def print_row(*cells):
    print(f"| {' | '.join(cells)} |")


def print_figures(evaluation):
    results = evaluation.detectors.values()
    print_row("Images", "Fooled", "Median L2", *evaluation.detectors)
    print("|---" * (3 + len(results)) + "|")
    for name, attack in evaluation.attacks.items():
        pairs = ((each.caught[name], each.auroc[name]) for each in results)
        cells = (
            f"{caught.value:.0%} ({interval(caught, '.0%')}), {area.value:.3f}" for caught, area in pairs
        )
        print_row(
            f"`{name}`", f"{attack.n_scored} of {attack.success.count}", value(attack.l2, ".2f"), *cells
        )
    print_row("Mean", "", "", *(f"{each.mean_caught:.0%}, {each.mean_auroc:.3f}" for each in results))
    for kind, name in HARMLESS_NAMES.items():
        alarms = (each.false_alarms[kind] for each in results)
        print_row(name, "", "", *(f"{value(each, '.1%')} ({interval(each, '.0%')})" for each in alarms))


def main():
    options = parse_photos(
        __doc__, 200, lambda parser: parser.add_argument("--out", type=Path, default=Path("build/evaluation"))
    )
    model = vision.load_classifier(options.model)
    detector, images, folder = (
        shipped_detector(model),
        load_images(options.paths, model),
        EvaluationFolder(options.out),
    )
    named = dict(zip(map(str, options.paths), images, strict=True))
    evaluation = vision.evaluate(model, named, {"shipped": detector}, labels=options.labels, store=folder)
    folder.write_results(evaluation, evaluation_page(evaluation))
    print_figures(evaluation)

    images = images[:100]
    verdicts, scan_time = milliseconds_each(detector.scan, images)
    with torch.inference_mode():
        _, plain_time = milliseconds_each(lambda batch: [model(image[None]) for image in batch], images)
        apart = (torch.tensor([verdict.score for verdict in verdicts]) - detector.score(images)).abs()
    print(f"\nPer image: scan {scan_time:.0f} ms, plain prediction {plain_time:.0f} ms.")
    print(
        f"Scan's scores against float32: median difference {apart.median():.3f}, largest {apart.max():.3f}."
    )


if __name__ == "__main__":
    main()
