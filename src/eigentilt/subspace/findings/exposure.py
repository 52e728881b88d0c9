"""The questions that a PCA's owner asks: forged rows, lost rows, a bad sensor, the instruments' tolerance."""

import math
from dataclasses import dataclass

import numpy as np

from eigentilt.matrices.labels import Influence, Labels, Named, influences
from eigentilt.subspace.attack import tilt_between
from eigentilt.subspace.bounds.pairs import Pairs
from eigentilt.subspace.bounds.row_profile import RowProfile
from eigentilt.subspace.findings.dead_columns import dead_column_tilts
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.forged import set_aside
from eigentilt.subspace.least_budget import ROUGH_ACCURACY, attack_reaching, floor_of
from eigentilt.subspace.searches.deletion_search import worst_single_rows
from eigentilt.subspace.threats import DeleteRows, EditColumns, InsertRows, PerCell, Threat
from eigentilt.subspace.tilt import tilt_of

ROWS_NAMED, SUSPECTS_NAMED = 5, 10_000
MOST_CELLS_TO_SEARCH = 2**20  # a larger table gets one attack, at the floor


@dataclass(frozen=True)
class Risk:
    """What the audit's reference tilt takes under one threat. Sizes are as in `LeastBudget`."""

    floor: float
    """Proved: no smaller size reaches it."""
    size: float
    achieved: float
    """Radians that an attack of `size` reaches."""
    threat: Threat
    """At that size."""


@dataclass(frozen=True)
class Exposure:
    forged_rows: Risk | None
    """Rows as far from the mean as the median row. Like the others, None if no size can reach the tilt."""
    deleted_rows: Risk | None
    weakest_column: Named
    edited_column: Risk | None
    """Of the weakest column."""
    tolerance: Risk | None
    """Tolerances in proportion to the columns' standard deviations."""
    influential_rows: tuple[Influence, ...]
    """The tilt when each is left out, the largest first."""
    dead_columns: tuple[Influence, ...]
    """The tilt when each reads a constant, the largest first."""
    suspect_rows: tuple[Named, ...]
    """Those that `RobustPCA` would set aside, or the first 10,000."""
    n_suspect_rows: int
    without_suspects: float
    """The tilt when they are all left out."""


def exposure_of(fit: Fit, tilt: float, labels: Labels) -> Exposure:
    radius, column = fit.derived(RowProfile).typical_norm, _weakest_column(fit)
    suspects, others = set_aside(fit)
    named = suspects[:SUSPECTS_NAMED].tolist()
    return Exposure(
        forged_rows=_risk(fit, InsertRows(1, radius), tilt),
        deleted_rows=_risk(fit, DeleteRows(1), tilt),
        weakest_column=Named(column, labels.column(column)),
        edited_column=_risk(fit, EditColumns([column], 1), tilt),
        tolerance=_risk(fit, PerCell(fit.data.moments.std.tolist()), tilt),
        influential_rows=influences(worst_single_rows(fit, ROWS_NAMED), labels.row),
        dead_columns=influences(zip(*dead_column_tilts(fit), strict=True), labels.column),
        suspect_rows=tuple(map(Named, named, labels.rows(named))),
        n_suspect_rows=len(suspects),
        without_suspects=tilt_between(fit, others) if len(suspects) else 0.0,
    )


def _risk(fit: Fit, threat: Threat, tilt: float) -> Risk | None:
    if (floor := floor_of(fit, threat, tilt, ROUGH_ACCURACY)) == math.inf:
        return None
    is_small = fit.data.n_samples * fit.data.n_features <= MOST_CELLS_TO_SEARCH
    attack = (is_small and attack_reaching(fit, threat, tilt, floor)) or tilt_of(fit, threat.resized(floor))
    return Risk(floor, attack.threat.size, attack.achieved, attack.threat)


def _weakest_column(fit: Fit) -> int:
    """Where a small edit turns the subspace fastest. Constant columns get a warning of their own."""
    pairs, k, (a, b, _) = fit.derived(Pairs), fit.n_components, fit.gap
    eigenvalues = pairs.eigenvalues
    rates = np.concatenate([b / (eigenvalues[:k] - b**2), a / (a**2 - eigenvalues[k:])])
    return int((pairs.column_squares @ rates**2 * (fit.data.moments.std > 0)).argmax())
