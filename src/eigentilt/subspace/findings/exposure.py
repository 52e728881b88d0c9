"""The questions that a PCA's owner asks: forged rows, lost rows, a bad sensor, the instruments' tolerance."""

import math
from dataclasses import dataclass

import numpy as np

from eigentilt.matrices.arrays import Positions
from eigentilt.matrices.labels import Influence, Named
from eigentilt.matrices.views import Without
from eigentilt.results import Radians
from eigentilt.subspace.attack import refit_without, tilt_between
from eigentilt.subspace.bounds.pairs import Pairs
from eigentilt.subspace.bounds.row_profile import RowProfile
from eigentilt.subspace.findings.dead_columns import dead_column_tilts
from eigentilt.subspace.findings.regression import CrossValidation
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.least_budget import ROUGH_ACCURACY, attack_reaching, floor_of, reaches
from eigentilt.subspace.outliers.groups import second_group
from eigentilt.subspace.outliers.suspects import set_aside
from eigentilt.subspace.searches.deletion_search import worst_single_rows
from eigentilt.subspace.threats import DeleteRows, EditColumns, InsertRows, PerCell, Threat
from eigentilt.subspace.tilt import Tilt, tilt_of

INFLUENTIAL_ROWS, MOST_NAMED = 5, 10_000
MOST_CELLS_TO_SEARCH = 10**6  # larger tables get one attack, of a size that is usually enough


@dataclass(frozen=True)
class Risk:
    """What a tilt of 10° takes under one threat. A size is a budget, a count or the largest tolerance.

    Attributes
    ----------
    floor
        Proved: no smaller size reaches 10°.
    reached
        Whether an attack was found that does.
    size, achieved, threat
        The size of that attack, or of one that fell short; its tilt in radians; and the threat at that size.
    error
        With a response, the cross-validated error after the attack.
    """

    floor: float
    reached: bool
    size: float
    achieved: Radians
    threat: Threat
    error: float | None


@dataclass(frozen=True)
class Group:
    """Rows that stand apart from the others but vary as real rows do, such as a second class or regime.

    Attributes
    ----------
    rows, n_rows
        The first 10,000, each with its `position` and `label`; and how many there are.
    tilt
        In radians, when they are left out.
    """

    rows: tuple[Named, ...]
    n_rows: int
    tilt: Radians


@dataclass(frozen=True)
class Exposure:
    """What a PCA rests on, and what each kind of tampering must do to tilt it by 10°.

    Rows and columns have a `position` and a `label`. A risk is None if no size can reach that tilt.

    Attributes
    ----------
    ordinary_radius
        The median row's distance from the mean, in the units that the PCA sees.
    forged_rows, deleted_rows
        The risks from new rows of that length, and from lost rows.
    weakest_column, edited_column
        The column where a small edit does most, and the risk from edits to it.
    tolerance
        The risk from errors in every cell, in proportion to the columns' standard deviations.
    influential_rows, dead_columns
        The `tilt` when one row is left out, or one column reads a constant, with the largest first.
    suspect_rows, n_suspect_rows, without_suspects
        The first 10,000 wild or forged rows, which `RobustPCA` would set aside; how many there are; and the
        tilt when all are left out.
    second_group
        Honest-looking rows that stand apart, if there are any.
    """

    ordinary_radius: float
    forged_rows: Risk | None
    deleted_rows: Risk | None
    weakest_column: Named
    edited_column: Risk | None
    tolerance: Risk | None
    influential_rows: tuple[Influence, ...]
    dead_columns: tuple[Influence, ...]
    suspect_rows: tuple[Named, ...]
    n_suspect_rows: int
    without_suspects: Radians
    second_group: Group | None


def exposure_of(fit: Fit, tilt: float, validation: CrossValidation | None) -> Exposure:
    radius, column, dataset = fit.derived(RowProfile).typical_norm, _weakest_column(fit), fit.dataset
    suspects, others = fit.derived(set_aside)
    rows, tilts = zip(*worst_single_rows(fit, INFLUENTIAL_ROWS), strict=True)

    def risk(threat: Threat) -> Risk | None:
        if (floor := floor_of(fit, threat, tilt, ROUGH_ACCURACY)) == math.inf:
            return None
        attack = _attack(fit, threat, tilt, floor)
        error = validation.error_after(attack) if validation and reaches(attack, tilt) else None
        return Risk(floor, reaches(attack, tilt), attack.threat.size, attack.achieved, attack.threat, error)

    return Exposure(
        ordinary_radius=radius,
        forged_rows=risk(InsertRows(1, radius)),
        deleted_rows=risk(DeleteRows(1)),
        weakest_column=Named(column, dataset.labels.column(column)),
        edited_column=risk(EditColumns([column], 1)),
        tolerance=risk(PerCell(fit.data.moments.std.tolist())),
        influential_rows=tuple(
            Influence(row.position, row.label, own)
            for row, own in zip(dataset.named_rows(rows), tilts, strict=True)
        ),
        dead_columns=tuple(
            Influence(int(at), dataset.labels.column(int(at)), float(own))
            for at, own in zip(*dead_column_tilts(fit), strict=True)
        ),
        suspect_rows=dataset.named_rows(suspects[:MOST_NAMED]),
        n_suspect_rows=len(suspects),
        without_suspects=tilt_between(fit, others) if len(suspects) else 0.0,
        second_group=_second_group(fit, suspects, others),
    )


def _attack(fit: Fit, threat: Threat, tilt: float, floor: float) -> Tilt:
    if fit.data.n_samples * fit.data.n_features <= MOST_CELLS_TO_SEARCH:
        return attack_reaching(fit, threat, tilt, floor) or tilt_of(fit, threat.resized(floor))
    size = min(floor * threat.slack(fit), threat.largest_size(fit))
    return tilt_of(fit, threat.resized(math.ceil(size) if threat.counts_rows else size))


def _second_group(fit: Fit, suspects: Positions, others: Fit) -> Group | None:
    rows = second_group(others)
    if not len(rows) or others.data.n_samples - len(rows) < fit.n_components + 2:
        return None
    named = fit.dataset.named_rows(Without(fit.data.values, suspects).origins(rows[:MOST_NAMED]))
    return Group(named, len(rows), tilt_between(others, refit_without(others, rows)))


def _weakest_column(fit: Fit) -> int:
    """Where a small edit turns the subspace fastest. Constant columns get a warning of their own."""
    pairs, k, (a, b, _) = fit.derived(Pairs), fit.n_components, fit.gap
    eigenvalues = pairs.eigenvalues
    rates = np.concatenate([b / (eigenvalues[:k] - b**2), a / (a**2 - eigenvalues[k:])])
    return int((pairs.column_squares @ rates**2 * (fit.data.moments.std > 0)).argmax())
