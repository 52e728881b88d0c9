"""An audit's page."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import MaxNLocator

from eigentilt.formatting import degrees
from eigentilt.io.tables import Table
from eigentilt.report import certificate, exposure
from eigentilt.report.page import chart, colour, figure_uri, render
from eigentilt.subspace.audit import Audit
from eigentilt.subspace.findings.costs import REFERENCE_TILT
from eigentilt.subspace.findings.curves import Curve, Picture, before_and_after, safe_budgets, tilt_curves
from eigentilt.subspace.threats import AnyRank, DeleteRows, EditColumns, EditRow, InsertRows, PerCell
from eigentilt.subspace.tilt import Tilt, tilt_of

GREY, MOST_MOVED = "0.65", 5


def audit_page(audit: Audit, table: Table, tilt: Tilt | None = None, gate: str | None = None) -> str:
    """`tilt` is the user's own threat. Without one, the worst change at the reference tilt is shown."""
    shown, budget = tilt, next((cost.budget for cost in audit.costs if cost.tilt == REFERENCE_TILT), 0)
    if shown is None and budget:
        shown = tilt_of(audit.fit, AnyRank(budget))
    return render(
        "audit.html",
        name=table.name,
        audit=audit,
        words=certificate.sections(audit, table, tilt, gate),
        spectrum=list(_spectrum(audit)),
        curves=[(_title(curve, table), _curve(curve, audit)) for curve in tilt_curves(audit)],
        attack=_attack(shown, table) if shown and audit.costs else None,
        degrees=degrees,
    )


def _spectrum(audit: Audit) -> Iterator[str]:
    values, shares = safe_budgets(audit)
    k = audit.n_components
    figure, axes = chart(5.4, 2.8)
    ranks = np.arange(1, len(values) + 1)
    axes.vlines(
        ranks[:-1] + 0.5,
        values[1:],
        values[:-1],
        [colour(1) if rank == k else GREY for rank in ranks[:-1]],
        linewidth=4,
    )
    axes.scatter(ranks, values, 18, [colour(0) if rank <= k else "0.3" for rank in ranks], zorder=3)
    axes.set(
        xlabel="Component",
        ylabel="Singular value",
        yscale="log" if values[0] > 30 * values[-1] > 1e-9 * values[0] else "linear",
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    yield figure_uri(figure)

    figure, axes = chart(5.4, 2.8)
    ranks = np.arange(1, len(shares) + 1)
    axes.bar(ranks, 100 * np.array(shares), color=[colour(1) if rank == k else GREY for rank in ranks])
    axes.set(xlabel="k", ylabel="% of the data's norm")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    yield figure_uri(figure)


def _title(curve: Curve, table: Table) -> str:
    match curve.threat:
        case InsertRows():
            return "Forged rows"
        case DeleteRows():
            return "Deleted rows"
        case EditRow(row, _):
            return f"The row {table.labels.row(row)}"
        case EditColumns(columns, _):
            return f'The column "{table.columns[columns[0]]}"'
        case PerCell():
            return "Every cell within a tolerance"
    return "Any change" if isinstance(curve.threat, AnyRank) else "A change of rank one"


def _curve(curve: Curve, audit: Audit) -> str:
    figure, axes = chart(2.8, 2.3)
    factor, unit = 1.0, "Rows" if curve.threat.counts_rows else "Norm of the change"
    if isinstance(curve.threat, PerCell):
        factor, unit = 100 / audit.fit.data.moments.std.max(), "% of each column's SD"
    if audit.noise:
        axes.axhspan(0, math.degrees(audit.noise.median), color="0.92", linewidth=0)
    for tilts, style, place in ((curve.bounds, "-", 0), (curve.achieved, "o", 1)):
        sizes = factor * np.array(list(tilts))
        axes.plot(
            sizes, np.degrees(list(tilts.values())), style, color=colour(place), markersize=4, clip_on=False
        )
    axes.set(xlabel=unit, ylabel="Tilt in degrees", ylim=(0, 90), yticks=range(0, 91, 30), xlim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=curve.threat.counts_rows))
    return figure_uri(figure)


def _attack(tilt: Tilt, table: Table) -> dict[str, object]:
    before, after = before_and_after(tilt)
    old, new = before.loadings[min(tilt.n_components, 2) - 1], after.loadings[min(tilt.n_components, 2) - 1]
    figure, axes = chart(7.2, 3.4)
    for place, loadings in enumerate((old, new)):
        axes.plot(loadings, color=colour(place), linewidth=1.2, marker="." if len(old) <= 60 else None)
    axes.set(xlabel="Column, by position", ylabel=f"Loading on component {tilt.n_components}")
    moved = np.argsort(-np.abs(new - old))[:MOST_MOVED]
    return {
        "text": exposure.under_threat(tilt, table),
        "scores": _scores(before, after),
        "loadings": figure_uri(figure),
        "moved": [(table.columns[column], column, old[column], new[column]) for column in moved],
    }


def _scores(before: Picture, after: Picture) -> str:
    figure, axes = chart(3.8, 3.4)
    for place, picture in enumerate((before, after)):
        axes.plot(*picture.scores, ".", color=colour(place), markersize=4, alpha=0.55, markeredgewidth=0)
    axes.set(
        xlabel=f"Score on component {before.numbers[0]}", ylabel=f"Score on component {before.numbers[1]}"
    )
    return figure_uri(figure)
