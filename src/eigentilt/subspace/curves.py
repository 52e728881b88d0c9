"""The series behind an audit's figures."""

import math
from dataclasses import dataclass

import numpy as np

from eigentilt.matrices.arrays import Array, Positions
from eigentilt.matrices.views import Chosen
from eigentilt.subspace.attack import refit
from eigentilt.subspace.audit import Audit, screened
from eigentilt.subspace.findings.costs import REFERENCE_TILT
from eigentilt.subspace.fit import count_directions, with_fixed_signs
from eigentilt.subspace.least_budget import ROUGH_ACCURACY, floor_of
from eigentilt.subspace.outliers.outlier_map import OutlierMap, RowModel
from eigentilt.subspace.threats import AnyRank, EditRow, RankOne, Threat
from eigentilt.subspace.tilt import Tilt, tampered, tilt_of

BOUNDS, ATTACKS = 40, 6
MOST_POINTS, MOST_NUMBERED = 1500, 10


@dataclass(frozen=True)
class Curve:
    threat: Threat
    bounds: dict[float, float]
    """Radians, by the threat's size."""
    achieved: dict[float, float]


@dataclass(frozen=True)
class Projection:
    """The two components at the cut, or the first two at k = 1."""

    numbers: tuple[int, ...]
    scores: Array
    loadings: Array


@dataclass(frozen=True)
class ShownRows:
    """The suspects and rows from all over the table, for the score plot and the outlier map."""

    positions: Positions
    kinds: Positions
    """1 for a suspect, 2 for a row of the second group, and otherwise 0."""
    numbered: Positions
    """Which of them get a number: the suspects that are furthest out."""
    scores: Array
    statistics: OutlierMap


def shown_rows(audit: Audit) -> ShownRows:
    fit, (suspects, others) = audit.fit, screened(audit)
    positions = np.union1d(_evenly(fit.data.n_samples), suspects[_evenly(len(suspects))])
    group = audit.exposure.second_group if audit.exposure else None
    in_group = np.isin(fit.dataset.origins(positions), [row.position for row in group.rows] if group else [])
    is_whole = group is None or group.n_rows == len(group.rows)  # a part of it would mislead
    kinds = np.where(np.isin(positions, suspects), 1, 2 * (in_group & is_whole))
    statistics = RowModel.of(others).outlier_map(Chosen(fit.data.values, positions), fit.dataset.labels, 0.99)
    furthest = statistics.furthest(len(positions))
    vectors = with_fixed_signs(fit.feature_vectors(min(2, fit.data.n_features)))
    scores = np.pad(vectors @ fit.data.rows(positions).T, ((0, 2 - len(vectors)), (0, 0)))
    return ShownRows(positions, kinds, furthest[kinds[furthest] == 1][:MOST_NUMBERED], scores, statistics)


def _evenly(count: int) -> Positions:
    return np.linspace(0, count - 1, min(count, MOST_POINTS)).round().astype(np.intp)


def safe_budgets(audit: Audit) -> tuple[Array, Array]:
    """The leading singular values, and for each k the share of the norm that the reference tilt needs."""
    fit = audit.fit
    count = min(max(audit.n_components + 10, 20), count_directions(fit.data.values, fit.data.center))
    fits = map(fit.with_components, range(1, min(count, audit.n_features - 1) + 1))
    return fit.singular_values(count), np.array(
        [AnyRank.safe_budget(each, REFERENCE_TILT) for each in fits]
    ) / audit.data_norm


def tilt_curves(audit: Audit) -> list[Curve]:
    """For each threat, up to three times the size that the reference tilt takes."""
    fit, exposure = audit.fit, audit.exposure
    if exposure is None:
        return []
    plain = [AnyRank(1), RankOne(1), EditRow(exposure.influential_rows[0].position, 1).resolved(fit.dataset)]
    threats = [
        threat.resized(size)
        for threat in plain
        if 0 < (size := floor_of(fit, threat, REFERENCE_TILT, ROUGH_ACCURACY)) < math.inf
    ]
    risks = exposure.forged_rows, exposure.deleted_rows, exposure.edited_column, exposure.tolerance
    curves = []
    for threat in threats + [risk.threat for risk in risks if risk and risk.size]:
        end = min(3 * threat.size, threat.largest_size(fit))
        grids = [np.linspace(0, end, count + 1) for count in (BOUNDS, ATTACKS)]
        many, few = (
            np.unique(grid.round().astype(int) if threat.counts_rows else grid).tolist() for grid in grids
        )
        bounds = {size: threat.resized(size).bound(fit) for size in many}
        curves.append(
            Curve(threat, bounds, {size: tilt_of(fit, threat.resized(size)).achieved for size in few[1:]})
        )
    return curves


def before_and_after(tilt: Tilt) -> tuple[Projection, Projection]:
    """Each table's scores on its own fit, with the signs that make the two alike."""
    k = tilt.n_components
    numbers = (max(k - 1, 1), max(k, 2))
    fits, projections = [tilt.fit, refit(tilt.fit, tampered(tilt)[0])], []
    reference = with_fixed_signs(tilt.fit.feature_vectors(numbers[1])[-2:])
    for fit in fits:
        loadings = fit.feature_vectors(numbers[1])[-2:]
        loadings = loadings * np.where((loadings * reference).sum(axis=1, keepdims=True) < 0, -1, 1)
        projections.append(
            Projection(numbers, loadings @ fit.data.rows(_evenly(fit.data.n_samples)).T, loadings)
        )
    return projections[0], projections[1]
