"""A monitor's run, and its audit, as pages."""

from collections.abc import Sequence

import numpy as np

from eigentilt.formatting import percent
from eigentilt.monitoring.audit import MonitorAudit
from eigentilt.monitoring.biases import UnseenBias
from eigentilt.monitoring.events import RunSummary, event_rows
from eigentilt.report.monitor_words import audit_words
from eigentilt.report.page import chart, colour, figure_uri, render

TITLES = {"residuals": "Prediction errors", "t2": "Hotelling's T²", "q": "Squared residual Q"}
MOST_BARS = 15


def run_page(run: RunSummary) -> str:
    events = [["Start", "End", "Rows", "Peak score", "Sensors"], *event_rows(run.events)]
    charts = {TITLES[name]: _control_chart(run, at) for at, name in enumerate(run.model.chart.names)}
    bars = [(name, share, percent(share)) for name, share in list(run.contributions.items())[:MOST_BARS]]
    return render("monitor_run.html", run=run, charts=charts, events=events, bars=bars)


def _control_chart(run: RunSummary, statistic: int) -> str:
    figure, axes = chart(10.5, 2.8)
    limit, width = run.model.chart.limits[statistic], run.rows_per_point
    rows, values = width * np.arange(len(run.trace)), np.maximum(run.trace[:, statistic], limit / 1000)
    spans = [(each.first_row - 0.5, each.n_rows) for each in run.events]
    axes.broken_barh(
        spans, (0, 1), transform=axes.get_xaxis_transform(), color=colour(1), alpha=0.15, linewidth=0.5
    )
    axes.plot(rows, values, color=colour(0), linewidth=0.9)
    axes.axhline(limit, color=colour(1), linewidth=1.2)
    axes.set(xlabel="Row", yscale="log", xlim=(-0.5, max(run.n_rows, 2) - 0.5))
    axes.yaxis.set_major_formatter("{x:g}")
    span = values.max(initial=limit) / values.min(initial=limit)
    labelled = (
        "23456789" if span < 8 else "25" if span < 300 else ""
    )  # so that two ticks or more have a number
    axes.yaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in labelled else "")
    axes.tick_params(which="minor", labelsize=9)
    return figure_uri(figure)


def audit_page(audit: MonitorAudit) -> str:
    words = audit_words(audit)
    return render("monitor_audit.html", headline=words.pop(""), words=words, bars=_bias_bars(audit.biases))


def _bias_bars(biases: Sequence[UnseenBias]) -> list[tuple[str, float, str]]:
    steady = [each for each in biases if each.bound is not None][:MOST_BARS]
    return [(each.sensor, each.relative_bound, f"{each.relative_bound:.2g} SD") for each in steady]
