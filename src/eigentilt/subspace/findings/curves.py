"""The series behind an audit's figures."""

import math
from dataclasses import dataclass

import numpy as np

from eigentilt.matrices.arrays import Array
from eigentilt.subspace.attack import refit
from eigentilt.subspace.audit import Audit
from eigentilt.subspace.findings.costs import REFERENCE_TILT
from eigentilt.subspace.fit import count_directions, with_fixed_signs
from eigentilt.subspace.least_budget import ROUGH_ACCURACY, floor_of, largest_size
from eigentilt.subspace.threats import AnyRank, EditRow, RankOne, Threat
from eigentilt.subspace.tilt import Tilt, tilt_of

BOUNDS, ATTACKS = 40, 6
MOST_POINTS = 1500


@dataclass(frozen=True)
class Curve:
    threat: Threat
    bounds: dict[float, float]
    """Radians, by the threat's size."""
    achieved: dict[float, float]


@dataclass(frozen=True)
class Picture:
    """The two components at the cut, or the first two at k = 1."""

    numbers: tuple[int, ...]
    scores: Array
    loadings: Array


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
    plain = [AnyRank(1), RankOne(1), EditRow(exposure.influential_rows[0].position, 1)]
    threats = [
        threat.resized(size)
        for threat in plain
        if 0 < (size := floor_of(fit, threat, REFERENCE_TILT, ROUGH_ACCURACY)) < math.inf
    ]
    risks = exposure.forged_rows, exposure.deleted_rows, exposure.edited_column, exposure.tolerance
    curves = []
    for threat in threats + [risk.threat for risk in risks if risk and risk.size]:
        end = min(3 * threat.size, largest_size(fit, threat))
        grids = [np.linspace(0, end, count + 1) for count in (BOUNDS, ATTACKS)]
        many, few = (
            np.unique(grid.round().astype(int) if threat.counts_rows else grid).tolist() for grid in grids
        )
        bounds = {size: threat.resized(size).bound(fit) for size in many}
        curves.append(
            Curve(threat, bounds, {size: tilt_of(fit, threat.resized(size)).achieved for size in few[1:]})
        )
    return curves


def before_and_after(tilt: Tilt) -> tuple[Picture, Picture]:
    """Each table's scores on its own fit, with the signs that make the two alike."""
    k = tilt.n_components
    numbers = (max(k - 1, 1), max(k, 2))
    fits, pictures = [tilt.fit, refit(tilt.fit, tilt.tampered())], []
    reference = with_fixed_signs(tilt.fit.feature_vectors(numbers[1])[-2:])
    for fit in fits:
        loadings = fit.feature_vectors(numbers[1])[-2:]
        loadings = loadings * np.where((loadings * reference).sum(axis=1, keepdims=True) < 0, -1, 1)
        shown = np.unique(np.linspace(0, fit.data.n_samples - 1, MOST_POINTS).astype(np.intp))
        pictures.append(Picture(numbers, loadings @ fit.data.rows(shown).T, loadings))
    return pictures[0], pictures[1]
