"""The standard suite against the detector, with and without its witness.

    python benchmarks/screening.py ../shared/data
    python benchmarks/screening.py ../shared/data --model inception_v3.tv_in1k --attack 56 --brief

It is `eigentilt evaluate` with labels, printed as tables. An interrupted run resumes.
"""

from pathlib import Path
from statistics import fmean

import torch
from photos import parse_photos, photos_of, print_head, print_row
from PIL import ImageFilter
from torch.nn import functional

from eigentilt import vision
from eigentilt.io.detectors import load_detector, save_detector, shipped_detector
from eigentilt.io.evaluations import EvaluationFolder
from eigentilt.io.images import load_images
from eigentilt.io.models import DEFAULT_MODEL
from eigentilt.vision.attacks.common.levels import to_levels
from eigentilt.vision.evaluation.estimates import auroc
from eigentilt.vision.evaluation.wording import HARMLESS_NAMES, interval, value
from eigentilt.vision.preprocessing import as_pil_image, as_tensor

WITNESS = "mobilenetv3_large_100.ra_in1k"


def add_options(parser):
    parser.add_argument("--out", type=Path, default=Path("build/screening"))
    parser.add_argument("--attack", type=int, help="how many of the photographs to attack; by default all")
    parser.add_argument("--brief", action="store_true", help="no baselines, suggestions or further changes")


def calibrated(model, witness, data, file):
    if witness and model.name == DEFAULT_MODEL:
        return shipped_detector(model)
    if not file.exists():
        clean = load_images(photos_of(data, "calibration")[0], model)
        save_detector(
            vision.calibrate(model, clean, witness=witness and vision.load_classifier(witness)), file
        )
    return load_detector(file, model)


def print_figures(attacked, harmless):
    def scores(evaluation, kind, name):
        return [each.scores[name] for each in evaluation.records if each.kind == kind and each.scores]

    results = attacked.detectors
    areas = {
        (name, kind): auroc(scores(harmless, "clean", name), scores(attacked, kind, name)).value
        for name in results
        for kind in attacked.attacks
    }
    print_head("Images", "Fooled", "Median L2", *results)
    for kind, attack in attacked.attacks.items():
        cells = (
            f"{each.caught[kind].value:.0%} ({interval(each.caught[kind], '.0%')}), {areas[name, kind]:.3f}"
            for name, each in results.items()
        )
        print_row(
            f"`{kind}`", f"{attack.n_scored} of {attack.success.count}", value(attack.l2, ".2f"), *cells
        )
    means = (
        f"{each.mean_caught:.1%}, {fmean(areas[name, kind] for kind in attacked.attacks):.4f}"
        for name, each in results.items()
    )
    print_row("Mean", "", "", *means)
    for kind, title in HARMLESS_NAMES.items():
        alarms = (each.false_alarms[kind] for each in harmless.detectors.values())
        print_row(title, "", "", *(f"{value(each, '.1%')} ({interval(each, '.0%')})" for each in alarms))


def print_suggestions(evaluation, detectors, folder):
    """How often a flag points to the true class, and a check of the labels, which mostly skip float32."""
    print_head("Flags that point to the true class", *evaluation.attacks, "All", "Labels unlike float32's")
    for name, detector in detectors.items():
        right, wrong_labels = {kind: [] for kind in evaluation.attacks}, 0
        for kind in right:
            records = [each for each in evaluation.records if each.kind == kind and each.scores]
            verdicts = detector.scan(load_images([folder / each.file for each in records], detector.model))
            for record, verdict in zip(records, verdicts, strict=True):
                wrong_labels += verdict.label != record.facts.label
                right[kind] += [verdict.suggested_label == record.facts.original_label] * verdict.flagged
        every = [each for of_kind in right.values() for each in of_kind]
        print_row(name, *(f"{fmean(each):.0%}" for each in (*right.values(), every)), wrong_labels)


def print_further_changes(images, detectors):
    """Harmless changes that are less like the calibration's photographs than white noise is."""
    torch.manual_seed(0)
    grain = functional.interpolate(torch.randn_like(images[..., ::2, ::2]), images.shape[2:], mode="bilinear")

    def filtered(kind):
        return torch.stack([as_tensor(as_pil_image(image).filter(kind)) for image in images])

    changes = {
        "Coarse colour noise, SD 4/255": to_levels(images + grain / grain.std() * 4 / 255),
        "Sharpened (Pillow's unsharp mask)": filtered(ImageFilter.UnsharpMask()),
        "Blurred, radius 1": filtered(ImageFilter.GaussianBlur(1)),
    }
    print_head("Alarms", *detectors)
    for title, changed in changes.items():
        rates = (fmean(each.flagged for each in detector.scan(changed)) for detector in detectors.values())
        print_row(title, *(f"{rate:.1%}" for rate in rates))


def main():
    options = parse_photos(__doc__, 200, add_options)
    model = vision.load_classifier(options.model)
    detectors = {
        name: calibrated(model, witness, options.data, options.out / f"{model.name} {name}.json")
        for name, witness in (("with the witness", WITNESS), ("probe alone", None))
    }
    images, store = load_images(options.paths, model), EvaluationFolder(options.out / model.name)
    named = list(zip(map(str, options.paths), images, strict=True))
    shared = {"adaptive": 0, "baselines": not options.brief, "store": store}
    first = slice(options.attack)
    attacked = vision.evaluate(model, dict(named[first]), detectors, labels=options.labels[first], **shared)
    print_figures(attacked, vision.evaluate(model, dict(named), detectors, attacks={}, **shared))
    if not options.brief:
        print_suggestions(attacked, detectors, store.folder)
        print_further_changes(images, detectors)


if __name__ == "__main__":
    main()
