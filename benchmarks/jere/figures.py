"""The paper's figures, from our measurements."""

import numpy as np
from jere.accuracy import PAPERS_ATTACKS
from matplotlib.figure import Figure

from eigentilt.report.page import colour

NAMES = {"deepfool": "DeepFool", "cw": "CW", "jsma": "JSMA"}


def scatter_plots(pairs):
    """Figures 3 and 4: each attack's points, the clean ones, and all together."""
    figure = Figure((11, 6.4), layout="constrained")
    panels = figure.subplot_mosaic([list(PAPERS_ATTACKS), ["clean", "all", "all"]], sharex=True, sharey=True)
    models = list(dict.fromkeys(model for model, _ in pairs))
    for place, model in enumerate(models):
        for attack in PAPERS_ATTACKS:
            _dots(panels[attack], pairs[model, attack][1].values(), colour(place), model)
        _dots(panels["clean"], pairs[model, "cw"][0].values(), colour(place), model)
    _dots(
        panels["all"], [each for _, side in pairs.values() for each in side.values()], colour(3), "attacked"
    )
    _dots(
        panels["all"], [each for model in models for each in pairs[model, "cw"][0].values()], "0.2", "clean"
    )
    for name, axes in panels.items():
        axes.set(title=NAMES.get(name, name.capitalize()), xlabel="k ÷ height", ylabel="p")
        axes.set(xlim=(-0.02, 1.02), ylim=(0, 1.02))
    for name in ("deepfool", "all"):
        panels[name].legend(loc="upper right", fontsize=9, markerscale=2)
    return figure


def _dots(axes, records, dot_colour, label):
    points = np.array([(record["k"] / record["height"], record["p"]) for record in records])
    axes.scatter(*points.T, s=9, color=dot_colour, alpha=0.6, linewidths=0, label=label)


def matrices(pairs, by_title):
    """Figure 5."""
    figure = Figure((12.5, 6), layout="constrained")
    names = [f"{model.partition('.')[0]}, {NAMES[attack]}" for model, attack in pairs]
    panels = figure.subplots(1, len(by_title), sharey=True)
    for axes, (title, matrix) in zip(panels, by_title.items(), strict=True):
        axes.imshow(matrix, vmin=0.5, vmax=1, cmap="Blues")
        for (row, column), accuracy in np.ndenumerate(matrix):
            ink = "white" if accuracy > 0.8 else "black"
            axes.text(column, row, f"{100 * accuracy:.0f}", ha="center", va="center", color=ink)
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
        axes.set_yticks(range(len(names)), names)
        axes.set(title=f"Accuracy in %, {title}", xlabel="Tested on")
    panels[0].set_ylabel("Trained on")
    return figure
