"""An evaluation's page."""

from typing import Any

from sklearn.metrics import roc_curve

from eigentilt.report.page import chart, colour, figure_uri, render
from eigentilt.vision import Evaluation
from eigentilt.vision.evaluation import wording
from eigentilt.vision.evaluation.suite import CLEAN


def evaluation_page(evaluation: Evaluation) -> str:
    """The page of `eigentilt evaluate`, which `Evaluation.to_html` gives too.

    Parameters
    ----------
    evaluation
        From `evaluate`.

    Returns
    -------
    str
        One self-contained HTML document.

    Examples
    --------
    >>> page = evaluation_page(vision.evaluate(model, images, attacks={}))
    """
    curves = {
        name: _roc_curves(evaluation, name) for name, each in evaluation.attacks.items() if each.n_scored
    }
    return render("evaluation.html", evaluation=evaluation, curves=curves, wording=wording)


def _roc_curves(evaluation: Evaluation, attack: str) -> str:
    records = [record for record in evaluation.records if record.kind in (CLEAN, attack) and record.scores]
    is_attacked = [record.kind == attack for record in records]
    figure, axes = chart(2.9, 2.8)
    axes.plot([0, 1], [0, 1], ":", color="0.7", linewidth=1)
    for place, (name, result) in enumerate(evaluation.detectors.items()):
        false_alarms, caught, _ = roc_curve(is_attacked, [record.scores[name] for record in records])
        style: dict[str, Any] = {"color": colour(place), "zorder": 3 - place / 100}  # the first on top
        axes.plot(false_alarms, caught, linewidth=1.5, **style)
        if attack in result.caught:
            point = result.false_alarms[CLEAN].value, result.caught[attack].value
            axes.plot(*point, "o", markersize=5, **style)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel="False alarms", ylabel="Caught")
    return figure_uri(figure)
