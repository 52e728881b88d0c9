"""What a PCA rests on, and what each kind of tampering takes, in words."""

import math
from collections.abc import Callable, Iterator, Sequence

from eigentilt.formatting import Section, at_least, counted, degrees
from eigentilt.matrices.labels import Influence, Named
from eigentilt.subspace.audit import Audit
from eigentilt.subspace.findings.costs import REFERENCE_TILT
from eigentilt.subspace.findings.exposure import Exposure, Group, Risk

MOST_INFLUENCES, MOST_ROWS = 3, 6


def risks(audit: Audit, exposure: Exposure) -> Section:
    """Edits are per cell, in percent of a standard deviation."""
    std, column = audit.fit.data.moments.std, exposure.weakest_column
    of_column = 100 * audit.fit.data.unit[column.position] / std[column.position] / math.sqrt(audit.n_samples)
    head = [f"what {degrees(REFERENCE_TILT)} takes", "at least (proved)", "an attack with", "reaches"]
    rows = [
        head if audit.regression is None else [*head, "error after"],
        [f"forged rows of ordinary length, {exposure.ordinary_radius:.4g}", *_cells(exposure.forged_rows)],
        ["deleted rows", *_cells(exposure.deleted_rows)],
        [f'edits to column "{column.label}" (RMS)', *_cells(exposure.edited_column, of_column)],
        ["a tolerance on every cell", *_cells(exposure.tolerance, 100 / std.max())],
    ]
    return [[row + [""] * (len(rows[0]) - len(row)) for row in rows]]


def _cells(risk: Risk | None, factor: float | None = None) -> list[str]:
    if risk is None:
        return ["never"]
    if factor is None:
        floor, size = f"{max(risk.floor, 1):,.0f}", f"{risk.size:,.0f}"
    else:
        floor, size = f"{at_least(risk.floor * factor)}% of SD", f"{risk.size * factor:.3g}% of SD"
    if not risk.reached:
        return [floor, "none found"]
    return [floor, size, degrees(risk.achieved), *([] if risk.error is None else [f"{risk.error:.3g}"])]


def rests_on(exposure: Exposure) -> Iterator[str]:
    yield f"Rows that it rests on, with the tilt if one is lost: {_tilts(exposure.influential_rows, _row)}."
    yield f"Columns that it rests on, with the tilt if one goes dead: {_tilts(exposure.dead_columns)}."


def suspects(exposure: Exposure) -> str:
    if not (count := exposure.n_suspect_rows):
        return (
            "No row is suspect. This check misses short or scattered forged rows, and a "
            "quarter of the rows or more."
        )
    turn, they = ("turns", "It lies") if count == 1 else ("turn", "They lie")
    return (
        f"{counted(count, 'suspect row')} {turn} this fit by {degrees(exposure.without_suspects)}: "
        f"{_labels(exposure.suspect_rows, count)}. {they} far from the others, as wild or forged rows do. "
        "The other figures include suspects: --cleaned, or cleaned() in Python, leaves them out."
    )


def second_group(group: Group) -> str:
    return (
        f"A second group of {counted(group.n_rows, 'row')}, such as another class "
        "or regime, turns this fit by "
        f"{degrees(group.tilt)}: {_labels(group.rows, group.n_rows)}. They vary as real "
        "rows do, and are not suspect."
    )


def _labels(rows: Sequence[Named], count: int) -> str:
    more = f" and {count - MOST_ROWS:,} more" if count > MOST_ROWS else ""
    return ", ".join(_row(row.label) for row in rows[:MOST_ROWS]) + more


def _tilts(items: Sequence[Influence], named: Callable[[str], str] = '"{}"'.format) -> str:
    return ", ".join(f"{named(item.label)} {degrees(item.tilt)}" for item in items[:MOST_INFLUENCES])


def _row(label: str) -> str:
    return f"row {label}" if label.isdecimal() else label
