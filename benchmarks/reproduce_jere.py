"""Reproduce Jere et al.: three networks against DeepFool, Carlini–Wagner and JSMA, with the paper's figures.

    python benchmarks/reproduce_jere.py ../shared/data

Finished batches stay in the output folder, so the same command resumes an interrupted run.
"""

from pathlib import Path

import torch
from jere import figures
from jere.accuracy import FEATURES, accuracy_matrix, pairs_of, usable, within_and_across
from jere.points import NETWORKS, measure, seeing_the_whole_picture
from photos import parse_photos

from eigentilt import vision
from eigentilt.io.images import load_images
from eigentilt.report.kp import kp_panel
from eigentilt.report.page import environment, figure_uri

CASES = {"8-bit images": True, "unrounded images": False}


def add_options(parser):
    parser.add_argument("--out", type=Path, default=Path("build/jere"))
    parser.add_argument("--clean", type=int, default=128, help="correctly classified photographs per model")
    parser.add_argument("--attacked", type=int, default=100, help="of those, per attack")


def example_panels(model_name, path):
    """Figures 1 and 2: one photograph's reconstructions and curves, clean and attacked."""
    model = seeing_the_whole_picture(model_name)
    clean = load_images(path, model)
    images = torch.cat([clean, vision.attacks.cw(model, clean)[0].image[None]])
    titles = f"A clean photograph on {model_name}", "The same after Carlini–Wagner"
    return [
        kp_panel(model, *each) for each in zip(titles, images, vision.kp_curves(model, images), strict=True)
    ]


def notes_on(measured):
    for each, (wanted, *_) in zip(measured, NETWORKS.values(), strict=True):
        counts = (f"{kind} {len(usable(tried))} of {len(tried)}" for kind, tried in each["kinds"].items())
        stand_in = "" if each["model"] == wanted else f" stands in for {wanted}, which did not load"
        yield f"{each['model']}{stand_in}. Usable images of those tried: {', '.join(counts)}."


def main():
    options = parse_photos(__doc__, count=200, add_options=add_options)
    counts = options.clean, options.attacked
    measured = [measure(name, options.paths, options.labels, counts, options.out) for name in NETWORKS]

    table = [["Mean accuracy", "Within a pair", "Across pairs"], ["The paper's (k, p)", "94.81%", "93.36%"]]
    drawn, matrices = {}, {}
    for case, rounded in CASES.items():
        pairs = pairs_of(measured, rounded=rounded)
        drawn[f"(k, p) points of {case}"] = figures.scatter_plots(pairs)
        for name, features in FEATURES.items():
            matrix = matrices.setdefault(name, {})[case] = accuracy_matrix(pairs, features)
            table.append([f"{name}, {case}", *(f"{mean:.2%}" for mean in within_and_across(matrix))])
    for name, by_case in matrices.items():
        drawn[f"Training on one pair and testing on another, by {name}"] = figures.matrices(pairs, by_case)

    example = options.data / "photos" / next(iter(usable(measured[0]["kinds"]["cw"])))
    page = environment().from_string((Path(__file__).parent / "jere" / "page.html").read_text("utf-8"))
    (options.out / "report.html").write_text(
        page.render(
            notes=(notes := list(notes_on(measured))),
            table=table,
            figures={title: figure_uri(figure) for title, figure in drawn.items()},
            panels=example_panels(measured[0]["model"], example),
        ),
        "utf-8",
    )
    for name, figure in (
        ("points", next(iter(drawn.values()))),
        ("matrix", list(drawn.values())[len(CASES)]),
    ):
        figure.savefig(options.out / f"{name}.png", dpi=80)
    print(*notes, "", sep="\n")
    for row in (table[0], ["---"] * 3, *table[1:]):
        print(f"| {' | '.join(row)} |")
    print(f"\nThe figures are in {options.out / 'report.html'}.")


if __name__ == "__main__":
    main()
