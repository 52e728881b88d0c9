"""An audit in words, for the terminal and for its page."""

import math
from collections.abc import Iterator

from eigentilt.errors import listed
from eigentilt.formatting import at_least, counted, degrees, percent_at_least
from eigentilt.io.tables import Table
from eigentilt.report.exposure import beside_chance, findings, risk_table, under_threat
from eigentilt.subspace.audit import Audit
from eigentilt.subspace.findings.costs import REFERENCE_TILT, Neighbour
from eigentilt.subspace.solvers import MOST_TO_DECOMPOSE
from eigentilt.subspace.tilt import Tilt

Rows = list[list[str]]
FEW_ROWS = 3
THROUGH_THE_SCALER = (
    "With the scaler refitted, each size is a proved floor, beside the best attack found at that size."
)
NOT_COVERED = (
    "Not covered: changed means or gains that leave the subspace in place. eigentilt compare shows those."
)


def sections(audit: Audit, table: Table, tilt: Tilt | None, gate: str | None) -> dict[str, list[str | Rows]]:
    """Paragraphs and tables, in the terminal's order."""
    exposure = audit.exposure
    has_costs = any(cost.budget for cost in audit.costs)
    has_neighbours = audit.costs and any(near.budget for near in audit.neighbours)
    return {
        "which": [*_which_pca(audit, table)],
        "answer": [_answer(audit)],
        "verdict": [" ".join([_verdict(audit, table), *beside_chance(audit)])],
        "costs": [_costs(audit), *[THROUGH_THE_SCALER] * audit.scale] if has_costs else [],
        "risks": [risk_table(audit, exposure)] if exposure else [],
        "findings": [*findings(exposure)] if exposure else [],
        "neighbours": [_advice(audit), _neighbours(audit)] if has_neighbours else [],
        "warnings": [*_warnings(audit, table), NOT_COVERED],
        "threat": [under_threat(tilt, table), *filter(None, [gate])] if tilt else [],
    }


def gate(tilt: Tilt, limit_deg: float, passed: bool) -> str:
    if passed:
        return f"Passed: the tilt is proved to stay within {limit_deg:g}°."
    if (achieved := math.degrees(tilt.achieved)) > limit_deg:
        return f"Failed: that attack passes {limit_deg:g}°, by {achieved - limit_deg:.2g}°."
    return f"Failed: no attack was found that passes {limit_deg:g}°, but the bound does not rule one out."


def pca_in_words(k: int, *, center: bool, scale: bool) -> str:
    return f"k = {k}, {'centred' if center else 'uncentred'}, {'standardised' if scale else 'unscaled'}"


def what_was_read(table: Table) -> Iterator[str]:
    for reason in dict.fromkeys(table.left_out.values()):
        yield f"Left out ({reason}): {listed([key for key, why in table.left_out.items() if why == reason])}."
    yield from (f"{note}." for note in table.notes)


def _which_pca(audit: Audit, table: Table) -> Iterator[str]:
    yield (
        f"PCA of {table.name}: "
        f"{pca_in_words(audit.n_components, center=audit.center, scale=audit.scale)}; "
        f"{counted(audit.n_samples, 'row')} × {counted(audit.n_features, 'column')} "
        f'("{table.columns[0]}" to "{table.columns[-1]}").'
    )
    yield from what_was_read(table)
    if audit.rule:
        yield f"Recommended k = {audit.n_components}: {audit.rule}."


def _answer(audit: Audit) -> str:
    """Whether k holds. Only chance has a natural size, so that decides; an adversary's is for the user."""
    k, tilt, noise = f"k = {audit.n_components}", degrees(REFERENCE_TILT), audit.noise
    instead = f" k = {audit.safer.n_components} is harder to tilt: audit it next." if audit.safer else ""
    if not audit.costs:
        return f"{k} holds, but reduces nothing."
    if not audit.determined:
        return f"{k} does not hold.{instead}"
    if audit.scale and audit.constant_columns:
        return f"{k} does not hold while a constant column is scaled."
    if noise is None:
        return f"Whether {k} holds against chance was not tested, since the bootstrap was left out."
    if noise.median >= REFERENCE_TILT:
        return (
            f"{k} does not hold: with no attacker at all, another sample of the same process would "
            f"typically tilt the components by {degrees(noise.median)}.{instead}"
        )
    if noise.high >= REFERENCE_TILT:
        return f"{k} is borderline: chance alone can tilt the components by {tilt}, though seldom.{instead}"
    holds = f"{k} holds against chance, which tilts the components by less than {tilt}"
    if audit.exposure:
        for kind, risk in (("deleted", audit.exposure.deleted_rows), ("forged", audit.exposure.forged_rows)):
            if risk and risk.size <= FEW_ROWS and risk.achieved >= REFERENCE_TILT:
                return f"{holds}, but not against {counted(int(risk.size), f'{kind} row')}.{instead}"
    return f"{holds}. What tampering would take is below."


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
    share, per_cell = percent_at_least(cost.share_of_norm), at_least(cost.per_cell, 2)
    size = f"{share} of the data's norm, or {per_cell} {unit} per cell,"
    tilt, achieved = degrees(cost.tilt), degrees(cost.achieved)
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


def _costs(audit: Audit) -> Rows:
    last = "attack reaches" if audit.scale else "norm if rank one"
    rows = [["tilt", "needs a norm of", "share of data", "per cell (RMS)", last]]
    for cost in audit.costs:
        extra = degrees(cost.achieved) if audit.scale else at_least(cost.rank_one_budget, 4)
        sizes = [at_least(cost.budget, 4), percent_at_least(cost.share_of_norm), at_least(cost.per_cell, 2)]
        rows.append([degrees(cost.tilt), *sizes, extra])
    return rows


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


def _neighbours(audit: Audit) -> Rows:
    def label(near: Neighbour) -> str:
        return f"[{near.n_components}]" if near.n_components == audit.n_components else str(near.n_components)

    nearby = audit.neighbours
    return [
        ["k", *map(label, nearby)],
        ["variance", *(f"{near.explained_variance:.1%}" for near in nearby)],
        [
            f"{degrees(REFERENCE_TILT)} needs",
            *(percent_at_least(near.share_of_norm) if near.determined else "tied" for near in nearby),
        ],
    ]


def _warnings(audit: Audit, table: Table) -> Iterator[str]:
    if min(audit.n_samples, audit.n_features) > MOST_TO_DECOMPOSE:
        yield (
            f"Both sides of the table pass {MOST_TO_DECOMPOSE:,}, so the threats to single rows, "
            "columns and cells were not examined: they need every component."
        )
    if audit.dominant_columns:
        yield (
            f"Most of the variance is in {_names(table, audit.dominant_columns)}, with ten times the typical "
            "column's spread or more. If that comes from the units, pass --scale."
        )
    if audit.constant_columns and not audit.scale:
        yield f"Constant: {_names(table, audit.constant_columns)}."


def _names(table: Table, positions: tuple[int, ...]) -> str:
    return listed([table.columns[position] for position in positions])
