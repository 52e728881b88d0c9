"""The answers to an owner's questions, in words."""

import math
from collections.abc import Iterator, Sequence

from eigentilt.errors import listed
from eigentilt.formatting import at_least, counted, degrees, degrees_at_most
from eigentilt.io.tables import Table
from eigentilt.matrices.labels import Influence
from eigentilt.subspace.audit import Audit
from eigentilt.subspace.findings.costs import REFERENCE_TILT
from eigentilt.subspace.findings.exposure import Exposure, Risk
from eigentilt.subspace.threats import (
    AnyRank,
    DeleteRows,
    EditColumns,
    EditRow,
    InsertRows,
    PerCell,
    RankOne,
    Threat,
)
from eigentilt.subspace.tilt import Tilt

NAMED = 3


def beside_chance(audit: Audit) -> Iterator[str]:
    if audit.random_tilt is not None:
        yield f"A random change of that size tilts it by {degrees(audit.random_tilt)}."
    if noise := audit.noise:
        yield (
            f"Another sample like this one would tilt it by {degrees(noise.median)}, and one in twenty by "
            f"{degrees(noise.high)} (bootstrap in blocks of {counted(noise.block_length, 'row')})."
        )


def risk_table(audit: Audit, exposure: Exposure) -> list[list[str]]:
    """Edits are per cell, in percent of a standard deviation."""
    std, column = audit.fit.data.moments.std, exposure.weakest_column
    of_column = 100 * audit.fit.data.unit[column.position] / std[column.position] / math.sqrt(audit.n_samples)
    rows = [[f"what {degrees(REFERENCE_TILT)} takes", "at least (proved)", "an attack with", "reaches"]]

    def add(title: str, risk: Risk | None, factor: float | None = None) -> None:
        if risk is None:
            rows.append([title, "never", "", ""])
        elif not risk.achieved:
            rows.append([title, "any may do", "", ""])
        elif factor is None:
            rows.append([title, f"{max(risk.floor, 1):,.0f}", f"{risk.size:,.0f}", degrees(risk.achieved)])
        else:
            sizes = at_least(risk.floor * factor), f"{risk.size * factor:.3g}"
            rows.append([title, *(f"{size}% of SD" for size in sizes), degrees(risk.achieved)])

    add("forged rows of ordinary length", exposure.forged_rows)
    add("deleted rows", exposure.deleted_rows)
    add(f'edits to column "{column.label}" (RMS)', exposure.edited_column, of_column)
    add("a tolerance on every cell", exposure.tolerance, 100 / std.max())
    return rows


def findings(exposure: Exposure) -> Iterator[str]:
    yield f"Rows that it rests on, with the tilt if one is lost: {_tilts(exposure.influential_rows, '{}')}."
    yield f"Columns that it rests on, with the tilt if one goes dead: {_tilts(exposure.dead_columns)}."
    if suspects := [row.label for row in exposure.suspect_rows]:
        more = f" and {exposure.n_suspect_rows - 5:,} more" if len(suspects) > 5 else ""
        yield (
            f"Look at {counted(exposure.n_suspect_rows, 'row')} far out along a leading direction: "
            f"{', '.join(suspects[:5])}{more}. RobustPCA sets them aside, which tilts the subspace by "
            f"{degrees(exposure.without_suspects)}. Forged rows look like that, and so does a second regime."
        )
    else:
        yield (
            "No group of rows looks forged, by lying far out along a leading direction. This check misses "
            "a group of a quarter of the rows or more, and any in a table of a few dozen."
        )


def _tilts(items: Sequence[Influence], form: str = '"{}"') -> str:
    return ", ".join(f"{form.format(item.label)} {degrees(item.tilt)}" for item in items[:NAMED])


def described(threat: Threat, table: Table) -> str:
    match threat:
        case InsertRows(count, radius):
            return f"{counted(count, 'forged row')} of length {radius:.4g}"
        case DeleteRows(count):
            return f"up to {counted(count, 'deleted row')}"
        case EditRow(row, budget):
            return f"an edit of norm {budget:.4g} to the row {table.labels.row(row)}"
        case EditColumns(columns, budget):
            return f"edits of norm {budget:.4g} to {listed([table.columns[column] for column in columns])}"
        case PerCell(tolerance):
            return (
                f"errors of {'' if isinstance(tolerance, float) else 'up to '}{threat.size:.4g} in every cell"
            )
        case AnyRank(budget):
            return f"a change of norm {budget:.4g}"
        case RankOne(budget):
            return f"a change of norm {budget:.4g} and rank one"
    return repr(threat)


def under_threat(tilt: Tilt, table: Table) -> str:
    reached = (
        f"With {described(tilt.threat, table)}, an attack tilts the subspace by {degrees(tilt.achieved)}."
    )
    if tilt.achieved >= tilt.bound * (1 - 1e-6):
        return f"{reached} None does more."
    if tilt.bound >= math.pi / 2:
        return f"{reached} No bound below 90° could be proved."
    return f"{reached} None can pass {degrees_at_most(tilt.bound)}, a proved bound that may not be reached."
