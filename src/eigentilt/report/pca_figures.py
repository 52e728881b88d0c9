"""The figures of an audit and of a comparison, each as a data URI."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from eigentilt.matrices.arrays import Array, Positions
from eigentilt.report.page import chart, colour, figure_uri
from eigentilt.subspace.audit import Audit
from eigentilt.subspace.compare import Change
from eigentilt.subspace.curves import MOST_NUMBERED, MOST_POINTS, Curve, Projection, ShownRows, safe_budgets
from eigentilt.subspace.outliers.outlier_map import OutlierMap

GREY = "0.65"


def score_plot(rows: ShownRows) -> str:
    figure, axes = chart(5.4, 3.8)
    _points(axes, rows.scores, rows.kinds, rows.numbered)
    axes.set(xlabel="Score on component 1", ylabel="Score on component 2")
    return figure_uri(figure)


def outlier_map(rows: OutlierMap, kinds: Positions, numbered: Positions) -> str:
    figure, axes = chart(5.4, 3.8)
    distances, limits = np.sqrt([rows.t2, rows.q]), np.sqrt([rows.t2_limit, rows.q_limit])
    _points(axes, distances, kinds, numbered)
    axes.axvline(limits[0], color=GREY, linestyle="--", linewidth=1)
    axes.axhline(limits[1], color=GREY, linestyle="--", linewidth=1)
    for set_scale, own, limit in zip((axes.set_xscale, axes.set_yscale), distances, limits, strict=True):
        if own.max() > 20 * limit > 1e-6 * own.max():  # one wild row would squeeze the others into a corner
            set_scale("symlog", linthresh=limit)
    axes.set(xlabel="Score distance, √T²", ylabel="Orthogonal distance, √Q", xlim=(0, None), ylim=(0, None))
    return figure_uri(figure)


def _points(axes: Axes, points: Array, kinds: Positions, numbered: Positions) -> None:
    for kind in (0, 2, 1):  # suspects on top
        own = points[:, kinds == kind]
        own = own[:, :: own.shape[1] // (2 * MOST_POINTS) + 1]
        marker, alpha = ("x", 1) if kind == 1 else (".", 0.6)
        axes.plot(
            *own, marker, color=colour(kind), markersize=6, alpha=alpha, markeredgewidth=1.4 * (kind == 1)
        )
    for number, place in enumerate(numbered, 1):
        axes.annotate(str(number), tuple(points[:, place]), (4, 3), textcoords="offset points", fontsize=8)


def wavelengths(columns: Sequence[str]) -> Array | None:
    """The numbers in names such as "900", "900 nm" or "NIR.900", if they rise or fall throughout."""
    found = [re.fullmatch(r"(\D*)(\d+(?:[.,]\d+)?)(\D*|\s*cm\^?-1)", name) for name in columns]
    if len({match and (match[1], match[3]) for match in found}) > 1 or not found[0]:
        return None
    numbers = np.array([float(match[2].replace(",", ".")) for match in found if match])
    return numbers if abs(np.sign(np.diff(numbers)).sum()) == len(numbers) - 1 else None


def loadings(vectors: Array, columns: Sequence[str], title: str) -> str:
    figure, axes = chart(7.2, 3.4)
    numbers = wavelengths(columns)
    for place, vector in enumerate(vectors):
        axes.plot(
            np.arange(len(vector)) if numbers is None else numbers, vector, color=colour(place), linewidth=1.1
        )
    axes.set(
        xlabel="Column, by position" if numbers is None else "Column, by the number in its name", ylabel=title
    )
    return figure_uri(figure)


def spectrum(audit: Audit) -> Iterator[str]:
    (values, shares), k = safe_budgets(audit), audit.n_components
    ranks = np.arange(1, len(values) + 1)
    colours = [colour(1) if rank == k else GREY for rank in ranks]
    charts = [chart(5.4, 2.8) for _ in range(3 if audit.regression else 2)]
    axes = charts[0][1]
    axes.vlines(ranks[:-1] + 0.5, values[1:], values[:-1], colours[:-1], linewidth=4)
    axes.scatter(ranks, values, 18, [colour(0) if rank <= k else "0.3" for rank in ranks], zorder=3)
    is_steep = values[0] > 30 * values[-1] > 1e-9 * values[0]
    axes.set(xlabel="Component", ylabel="Singular value", yscale="log" if is_steep else "linear")
    charts[1][1].bar(ranks[: len(shares)], 100 * shares, color=colours[: len(shares)])
    charts[1][1].set(xlabel="k", ylabel="% of the data's norm")
    if audit.regression:
        errors = audit.regression.errors[: max(len(values), audit.advice.n_components + 5)]
        charts[2][1].plot(range(1, len(errors) + 1), errors, ".-", color=colour(0))
        charts[2][1].plot(k, audit.regression.error, "o", color=colour(1))
        charts[2][1].set(xlabel="k", ylabel="Cross-validated error", ylim=(0, None))
    for figure, axes in charts:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        yield figure_uri(figure)


def curve(tilts: Curve, audit: Audit) -> str:
    figure, axes = chart(2.8, 2.3)
    factor, unit = tilts.threat.axis(audit.fit)
    if audit.noise:
        axes.axhspan(0, math.degrees(audit.noise.median), color="0.92", linewidth=0)
    for by_size, style, place in ((tilts.bounds, "-", 0), (tilts.achieved, "o", 1)):
        sizes, angles = factor * np.array(list(by_size)), np.degrees(list(by_size.values()))
        axes.plot(sizes, angles, style, color=colour(place), markersize=4, clip_on=False)
    axes.set(xlabel=unit, ylabel="Tilt in degrees", ylim=(0, 90), yticks=range(0, 91, 30), xlim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=tilts.threat.counts_rows))
    return figure_uri(figure)


def scores_before_and_after(before: Projection, after: Projection) -> str:
    figure, axes = chart(3.8, 3.4)
    for place, projection in enumerate((before, after)):
        axes.plot(*projection.scores, ".", color=colour(place), markersize=4, alpha=0.55, markeredgewidth=0)
    axes.set(
        xlabel=f"Score on component {before.numbers[0]}", ylabel=f"Score on component {before.numbers[1]}"
    )
    return figure_uri(figure)


def changes(pairs: Sequence[tuple[Change, Change]]) -> str:
    """`pairs` are each column's changes of mean and of standard deviation, with the largest first."""
    figure, axes = chart(5.4, 3.8)
    points = np.array([[mean.size, scale.size / math.log(2)] for mean, scale in pairs]).T
    kinds = np.array([any(change.beyond_noise for change in pair) for pair in pairs], np.intp)
    _points(axes, points, kinds, np.flatnonzero(kinds[:MOST_NUMBERED].cumprod()))
    axes.set(xlabel="Shift of the mean, in standard deviations", ylabel="Doublings of the standard deviation")
    return figure_uri(figure)
