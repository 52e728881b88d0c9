"""The page of (k, p) points: each image's reconstructions, and its class probabilities by rank."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from eigentilt.report.images import image_uri
from eigentilt.report.page import chart, colour, figure_uri, render
from eigentilt.vision import Classifier, KPCurve, KPPoint, reconstruct_rows

CLASSES_DRAWN = 4
SHARES_OF_RANKS = (0.01, 0.03, 0.1, 0.3)


@dataclass(frozen=True)
class Reconstruction:
    rank: int
    uri: str
    label: str
    probability: float


@dataclass(frozen=True)
class Panel:
    """One image's part of the page. It holds no tensors, so many fit in memory."""

    name: str
    point: KPPoint
    full_rank: int
    reconstructions: list[Reconstruction]
    classes: list[str]
    figure: str


def kp_panel(model: Classifier, name: str, image: Tensor, curve: KPCurve) -> Panel:
    """One image's part of the page of (k, p) points.

    Parameters
    ----------
    model
        The classifier, for the names of its classes.
    name
        The panel's title.
    image, curve
        One C × H × W image, and its curve from `kp_curves`.

    Returns
    -------
    Panel
        For `kp_page`.

    Examples
    --------
    >>> panel = kp_panel(model, "upload", images[0], vision.kp_curves(model, images[:1])[0])
    """
    point, probabilities = curve.point, curve.probabilities
    full_rank = len(probabilities) - 1
    reconstructions = []
    for rank in sorted(
        {max(round(share * full_rank), 1) for share in SHARES_OF_RANKS} | {point.k, full_rank}
    ):
        uri = image_uri(reconstruct_rows(image[None], rank)[0])
        probability, label = probabilities[rank].max(dim=0)
        reconstructions.append(Reconstruction(rank, uri, model.described(int(label)), float(probability)))

    likeliest = probabilities.sum(dim=0).argsort(descending=True).tolist()
    classes = list(dict.fromkeys([point.label, point.label_at_k, *likeliest]))[:CLASSES_DRAWN]
    figure, axes = chart(9, 2.4)
    for place, drawn in enumerate(classes):
        axes.plot(probabilities[:, drawn], color=colour(place), linewidth=1.5)
    axes.axvline(point.k, color="0.5", linestyle=":", linewidth=1)
    axes.plot(point.k, point.p, "o", color="black", markersize=5, clip_on=False)
    axes.set(xlim=(0, full_rank), ylim=(0, 1.02), xlabel="Row components kept", ylabel="Probability")
    return Panel(
        name, point, full_rank, reconstructions, list(map(model.described, classes)), figure_uri(figure)
    )


def kp_page(model: Classifier, panels: Sequence[Panel], errors: Sequence[str] = ()) -> str:
    """The page of `kp --report`. `kp_files` writes it for files.

    Parameters
    ----------
    model
        The classifier.
    panels
        From `kp_panel`.
    errors
        A sentence for each file that could not be read.

    Returns
    -------
    str
        One self-contained HTML document.

    Examples
    --------
    >>> page = kp_page(model, [kp_panel(model, "upload", images[0], vision.kp_curves(model, images[:1])[0])])
    """
    return render("kp.html", model=model.name, panels=panels, errors=errors)
