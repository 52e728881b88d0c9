"""An audit in words, on one screen."""

import math
from collections.abc import Iterator

from eigentilt.cli.terminal import columns, counted, paragraph
from eigentilt.io.tables import Table
from eigentilt.io.tables.table import listed
from eigentilt.subspace.audit import REFERENCE_TILT, Audit, Neighbour

THROUGH_THE_SCALER = (
    "With the scaler refitted, each size is a proved floor, beside the best attack found at that size."
)
NOT_COVERED = (
    "Not covered: added or deleted rows, and changed means or gains that leave the subspace in place."
)


def certificate(audit: Audit, table: Table, name: str) -> str:
    sections = [
        [paragraph(text) for text in _which_pca(audit, table, name)],
        [paragraph(_verdict(audit, table))],
    ]
    if any(cost.budget for cost in audit.costs):
        sections[-1].append(_costs(audit))
        if audit.scale:
            sections[-1].append(paragraph(THROUGH_THE_SCALER))
    if audit.costs and any(near.budget for near in audit.neighbours):
        sections.append([paragraph(_advice(audit)), _neighbours(audit)])
    sections.append([paragraph(text) for text in (*_warnings(audit, table), NOT_COVERED)])
    return "\n\n".join("\n".join(section) for section in sections)


def _which_pca(audit: Audit, table: Table, name: str) -> Iterator[str]:
    yield (
        f"PCA of {name}: k = {audit.n_components}, {'centred' if audit.center else 'uncentred'}, "
        f"{'standardised' if audit.scale else 'unscaled'}; {counted(audit.n_samples, 'row')} × "
        f'{counted(audit.n_features, "column")} ("{table.columns[0]}" to "{table.columns[-1]}").'
    )
    for reason in dict.fromkeys(table.left_out.values()):
        yield f"Left out ({reason}): {listed([key for key, why in table.left_out.items() if why == reason])}."
    yield from (f"{note}." for note in table.notes)
    if audit.rule:
        yield f"Recommended k = {audit.n_components}: {audit.rule}."


def _verdict(audit: Audit, table: Table) -> str:
    k = audit.n_components
    if not audit.costs:
        return f"k = {k} keeps every direction that the columns have, so nothing can tilt it."
    if not audit.determined:
        return (
            f"The data does not determine this subspace: singular values {k} and {k + 1} are tied, "
            "so rounding alone can turn it by up to 90°."
        )
    if audit.scale and audit.constant_columns:
        return (
            "No change is too small to tilt this PCA: scaling blows the slightest edit of a constant column "
            f"up to a whole column. Leave out {_names(table, audit.constant_columns)} with --exclude."
        )
    cost = next(cost for cost in audit.costs if cost.tilt == REFERENCE_TILT)
    unit = "standard deviations" if audit.scale else "in the table's units"
    size = f"{_percent(cost.share_of_norm)} of the data's norm, or {cost.per_cell:.2g} {unit} per cell,"
    tilt, achieved = _degrees(cost.tilt), _degrees(cost.achieved)
    if cost.achieved < cost.tilt / 2:
        finding = (
            f"No change below {size} tilts the subspace by {tilt}. That floor is loose here: the best attack "
            f"found at that size reaches {achieved}."
        )
    else:
        finding = (
            f"A change of {size} can tilt the subspace by {achieved}. No smaller change tilts it by {tilt}."
        )
    return f"{finding} Tilt is the largest angle between the subspaces before and after."


def _costs(audit: Audit) -> str:
    last = "attack reaches" if audit.scale else "norm if rank one"
    rows = [["tilt", "needs a norm of", "share of data", "per cell (RMS)", last]]
    for cost in audit.costs:
        extra = _degrees(cost.achieved) if audit.scale else f"{cost.rank_one_budget:.4g}"
        sizes = [f"{cost.budget:.4g}", _percent(cost.share_of_norm), f"{cost.per_cell:.2g}"]
        rows.append([_degrees(cost.tilt), *sizes, extra])
    return columns(rows)


def _advice(audit: Audit) -> str:
    own = next(near for near in audit.neighbours if near.n_components == audit.n_components)
    safer = audit.safer
    if safer is None:
        return f"No nearby k is safer than k = {audit.n_components}."
    points = 100 * (safer.explained_variance - own.explained_variance)
    gain = f"takes {safer.budget / own.budget:.1f}× the change" if own.budget else "is determined"
    return (
        f"Safer: k = {safer.n_components} {gain}, and explains {abs(points):.2g} points "
        f"{'more' if points >= 0 else 'less'} of the variance."
    )


def _neighbours(audit: Audit) -> str:
    def label(near: Neighbour) -> str:
        return f"[{near.n_components}]" if near.n_components == audit.n_components else str(near.n_components)

    nearby = audit.neighbours
    rows = [
        ["k", *map(label, nearby)],
        ["variance", *(f"{near.explained_variance:.1%}" for near in nearby)],
        [
            f"{_degrees(REFERENCE_TILT)} needs",
            *(_percent(near.share_of_norm) if near.determined else "tied" for near in nearby),
        ],
    ]
    return columns(rows)


def _warnings(audit: Audit, table: Table) -> Iterator[str]:
    if audit.dominant_columns:
        yield (
            f"Most of the variance is in {_names(table, audit.dominant_columns)}, with ten times the typical "
            "column's spread or more. If that comes from the units, pass --scale."
        )
    if audit.constant_columns and not audit.scale:
        yield f"Constant: {_names(table, audit.constant_columns)}."


def _names(table: Table, positions: tuple[int, ...]) -> str:
    return listed([table.columns[position] for position in positions])


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"


def _degrees(angle: float) -> str:
    return f"{round(math.degrees(angle), 6):.3g}°"
