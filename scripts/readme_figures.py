"""Draw the README's two pictures, from data that scikit-learn and scikit-image ship.

python scripts/readme_figures.py docs/figures
"""

import argparse
import io
import math
from importlib.resources import files
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

import eigentilt as et
from eigentilt import vision
from eigentilt.report.page import COLOURS
from eigentilt.vision.detection.views import witness_logits

BLUE, RED, GREEN = COLOURS[:3]
K, FORGED, MOST_FORGED = 5, 4, 6
LEVELS = 4  # PGD's budget, of 255


def audit_figure():
    wine = load_wine().data
    radius = np.median(np.linalg.norm(scale(wine), axis=1))
    tilts = [et.worst_tilt(wine, K, et.InsertRows(m, radius), scale=True) for m in range(MOST_FORGED + 1)]
    figure = Figure((9, 3.7), layout="constrained")
    plane, curve = figure.subplots(1, 2, width_ratios=(1.1, 1))
    draw_turn(plane, wine, tilts[FORGED])
    draw_bracket(curve, tilts, et.audit(wine, K, scale=True).noise)
    for axes in (plane, curve):
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def draw_turn(axes, table, tilt):
    """The rows in the plane where the subspace turns most, by scikit-learn's fits before and after."""
    tampered = tilt.apply(table)
    before, after = (PCA(K).fit(scale(each)).components_ for each in (table, tampered))
    left, cosines, right = np.linalg.svd(before @ after.T)
    old, new = left[:, -1] @ before, right[-1] @ after
    cosine, sine = cosines[-1], math.sqrt(1 - cosines[-1] ** 2)
    points = (tampered - table.mean(axis=0)) / table.std(axis=0) @ np.c_[old, (new - cosine * old) / sine]
    real, forged = np.split(points, [len(table)])

    ends = np.array([-1, 1])
    axes.plot(*real.T, ".", color="0.6", markersize=5)
    axes.plot(4.6 * ends, 0 * ends, color=BLUE, linewidth=2, label="the subspace")
    axes.plot(2.8 * cosine * ends, 2.8 * sine * ends, color=RED, linewidth=2, label="after a refit")
    axes.plot(*forged.T, "X", color=RED, markersize=10, markeredgecolor="white", label="forged rows")
    for place, count in zip(*np.unique(forged.round(2), axis=0, return_counts=True), strict=True):
        axes.annotate(f"×{count}", place, (8, -3), textcoords="offset points", color=RED)
    axes.set(xlabel="Along the subspace", ylabel="Across it", aspect="equal", xlim=(-5, 5), ylim=(-3.7, 3.7))
    axes.set_title(
        f"{len(forged)} forged rows among {len(real)} wines tilt the\n"
        f"subspace of {K} components by {math.degrees(math.acos(cosine)):.0f}°"
    )
    axes.legend(frameon=False, loc="upper left", fontsize=9, borderaxespad=0)


def draw_bracket(axes, tilts, noise):
    counts = [tilt.threat.count for tilt in tilts]
    bounds, achieved = np.degrees([(tilt.bound, tilt.achieved) for tilt in tilts]).T
    axes.plot(counts, bounds, "s-", color="0.2", markersize=4, label="proved bound")
    axes.plot(counts, achieved, "o-", color=RED, label="attack that was built")
    axes.axhline(math.degrees(noise.median), color="0.6", linestyle=":", label="sampling noise")
    axes.set(xlabel="Forged rows of ordinary length", ylabel="Tilt in degrees", yticks=range(0, 91, 30))
    axes.set_title("The audit brackets the worst case")
    axes.legend(frameon=False, loc="lower right", fontsize=9)


def screening_figure():
    detector = vision.load_detector()
    model = detector.model
    clean = vision.load_images([files("skimage.data") / "coffee.png"], model)
    (attack,) = vision.attacks.pgd(model, clean, budget=LEVELS / 255)
    figure = Figure((9.6, 3.5), layout="constrained")
    halves = figure.subfigures(1, 2, wspace=0.05)
    draw_verdict(halves[0], "Clean", detector, clean)
    draw_verdict(halves[1], f"Under PGD at {LEVELS}/255", detector, attack.image[None])
    return figure


def draw_verdict(figure, title, detector, batch):
    model, (verdict,) = detector.model, detector.scan(batch)

    def name(label):
        return model.class_name(int(label)).split(",")[0]

    views = {"The image": batch, "Its probe": detector.calibration.scorer.probe(batch)}
    for axes, (view, pixels) in zip(figure.subplots(1, 2), views.items(), strict=True):
        probability, label = model.logits(pixels)[0].softmax(dim=0).max(dim=0)
        axes.imshow(pixels[0].permute(1, 2, 0))
        axes.set_title(f"{view}:\n{name(label)}, {float(probability):.0%}", fontsize=10)
        axes.set_axis_off()
    witness = name(witness_logits(detector.witness, batch, len(model.class_names)).argmax())
    words = f'The witness, a second network, says "{witness}".\n'
    words += f"{'Flagged' if verdict.flagged else 'Passed'}, p = {verdict.p_value:.2g}"
    if verdict.flagged:
        words += f'. The probes point to "{name(verdict.suggested_label)}".'
    figure.suptitle(title, fontweight="bold")
    figure.supxlabel(words, color=RED if verdict.flagged else GREEN, fontsize=11)


def save(figure, path):
    """With a palette, to keep the files small."""
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=100)
    Image.open(file).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=3).save(
        path, optimize=True
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    save(audit_figure(), folder / "audit.png")
    save(screening_figure(), folder / "screening.png")
