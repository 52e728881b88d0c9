"""The pages of an audit, a comparison and an outlier map."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from eigentilt.formatting import degrees
from eigentilt.report import certificate, comparison, pca_figures
from eigentilt.report.page import render
from eigentilt.subspace.audit import Audit
from eigentilt.subspace.compare import Comparison
from eigentilt.subspace.curves import MOST_NUMBERED, before_and_after, shown_rows, tilt_curves
from eigentilt.subspace.findings.costs import REFERENCE_TILT
from eigentilt.subspace.outliers.outlier_map import OutlierMap
from eigentilt.subspace.threats import AnyRank
from eigentilt.subspace.tilt import Tilt, in_words, tilt_of

if TYPE_CHECKING:
    from eigentilt.io.tables import Table

MOST_LOADINGS, MOST_BARS, MOST_MOVED, MOST_LISTED = 5, 30, 5, 30


def audit_page(
    audit: Audit, table: "Table | None" = None, tilt: Tilt | None = None, gate: str | None = None
) -> str:
    """The page that `Audit.to_html` gives.

    Parameters
    ----------
    audit
        The findings.
    table
        The `Table` whose values were audited, for its name and its notes.
    tilt, gate
        An attack to show instead of the audit's own, and a sentence to put above the findings.

    Examples
    --------
    >>> import numpy as np, eigentilt as et
    >>> from eigentilt.io.tables import read_table
    >>> np.savetxt("readings.csv", np.random.default_rng(0).normal(size=(200, 4)), delimiter=",")
    >>> table = read_table("readings.csv")
    >>> "readings.csv" in audit_page(et.audit(table.values, 2, labels=table.labels), table)
    True
    """
    if table is not None:
        audit = replace(audit, name=table.name, left_out=table.left_out, notes=table.notes)
    if tilt is not None:
        named = replace(tilt, fit=replace(tilt.fit, source=audit.fit.dataset))
        audit = replace(audit, attack=named, attack_error=None, max_tilt=None)
    shown, budget = (
        audit.attack,
        next((cost.budget for cost in audit.costs if cost.tilt == REFERENCE_TILT), 0),
    )
    if shown is None and budget:
        shown = tilt_of(audit.fit, AnyRank(budget))
    rows = shown_rows(audit)
    return render(
        "audit.html",
        audit=audit,
        gate=gate,
        words=certificate.sections(audit),
        scores=pca_figures.score_plot(rows),
        outlier_map=pca_figures.outlier_map(rows.statistics, rows.kinds, rows.numbered),
        numbered=audit.fit.dataset.named_rows(rows.positions[rows.numbered]),
        kinds=["Rows", *(["Suspects", "Second group"][: rows.kinds.max()])],
        loadings=_loadings(audit),
        spectrum=list(pca_figures.spectrum(audit)),
        curves=[(curve.threat.title, pca_figures.curve(curve, audit)) for curve in tilt_curves(audit)],
        attack=_attack(shown, audit) if shown and audit.costs else None,
        degrees=degrees,
    )


def _loadings(audit: Audit) -> dict[str, Any]:
    """Names are written in the page and not in a figure, so that any script and any length will do."""
    loadings, is_long = audit.components[:MOST_LOADINGS], audit.n_features > MOST_BARS
    largest = np.sort(np.argsort(-np.abs(loadings).max(axis=0), kind="stable")[:MOST_BARS])
    has_bars = not is_long or pca_figures.wavelengths(audit.columns) is None
    return {
        "count": len(loadings),
        "figure": pca_figures.loadings(loadings, audit.columns, "Loading") if is_long else None,
        "bars": [(audit.columns[at], loadings[:, at].tolist()) for at in largest] if has_bars else [],
        "longest": float(np.abs(loadings).max()),
    }


def _attack(tilt: Tilt, audit: Audit) -> dict[str, object]:
    before, after = before_and_after(tilt)
    old, new = (each.loadings[min(tilt.n_components, 2) - 1] for each in (before, after))
    moved, title = np.argsort(-np.abs(new - old))[:MOST_MOVED], f"Loading on component {tilt.n_components}"
    return {
        "text": in_words(tilt),
        "scores": pca_figures.scores_before_and_after(before, after),
        "loadings": pca_figures.loadings(np.stack([old, new]), audit.columns, title)
        if len(old) > MOST_BARS
        else None,
        "moved": [(audit.columns[column], old[column], new[column]) for column in moved],
    }


def comparison_page(result: Comparison) -> str:
    means = {change.position: change for change in result.means}
    pairs = [(means[change.position], change) for change in result.scales]
    pairs.sort(key=lambda pair: -max(abs(change.size) for change in pair))
    return render(
        "comparison.html",
        result=result,
        words=comparison.sections(result),
        figure=pca_figures.changes(pairs),
        columns=pairs[:MOST_LISTED],
        ratio=comparison.ratio,
    )


def outlier_map_page(rows: OutlierMap) -> str:
    furthest = rows.furthest(MOST_NUMBERED)
    return render(
        "outlier_map.html",
        rows=rows,
        summary=str(rows),
        figure=pca_figures.outlier_map(rows, rows.beyond.astype(np.intp), furthest),
        numbered=rows.labels.rows(furthest.tolist()),
    )
