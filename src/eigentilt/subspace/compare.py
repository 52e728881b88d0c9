"""How far apart two tables' fits are, and what accounts for it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from eigentilt.errors import InputError
from eigentilt.matrices.arrays import Array, Data
from eigentilt.matrices.frames import numeric_part
from eigentilt.matrices.inputs import matrix_of
from eigentilt.matrices.labels import Labels, Named
from eigentilt.matrices.views import Columns
from eigentilt.subspace.angles import largest_angle, principal_angles
from eigentilt.subspace.attack import refit
from eigentilt.subspace.blame import Blame, blame_of, rows_of_their_own
from eigentilt.subspace.findings.bootstrap import Bootstrap
from eigentilt.subspace.findings.noise import SamplingNoise
from eigentilt.subspace.findings.segments import Sample
from eigentilt.subspace.fit import check_n_components, fit_pca
from eigentilt.subspace.solvers.goal import Goal

SIGNIFICANCE = 0.01  # for all the columns together


@dataclass(frozen=True)
class Change(Named):
    before: float
    after: float
    size: float
    """A mean's shift in A's standard deviations, or else the logarithm of after ÷ before."""
    beyond_noise: bool | None


@dataclass(frozen=True)
class Comparison:
    """Positions are among the shared columns, and each list of changes has the largest first."""

    n_components: int
    columns: tuple[str, ...]
    unmatched: tuple[str, ...]
    angles: tuple[float, ...]
    """The principal angles in radians, the largest first."""
    determined: bool
    n_shared_rows: int
    noise: SamplingNoise | None
    """Of the largest angle between two samples from A's process, of these sizes and with that overlap."""
    beyond_noise: bool | None
    means: tuple[Change, ...]
    scales: tuple[Change, ...]
    """The columns' standard deviations."""
    variances: tuple[Change, ...]
    """Of the components, in order of rank."""
    blame: Blame | None
    """None where the subspaces are the same."""


def compare(
    A: Data,
    B: Data,
    n_components: int,
    *,
    center: bool = True,
    scale: bool = False,
    resamples: int | None = None,
    labels: tuple[Labels, Labels] | None = None,
) -> Comparison:
    """Fit both tables, each with its own scaler. A is the reference. Named columns are matched by name."""
    A, B = numeric_part(A)[0], numeric_part(B)[0]
    tables = [matrix_of(A, "A"), matrix_of(B, "B")]
    labels = labels or (Labels.of(A), Labels.of(B))
    names = [
        [own.column(place) for place in range(table.shape[1])]
        for own, table in zip(labels, tables, strict=True)
    ]
    n_named = sum(own.is_named for own in labels)
    # Without names, a column that one side left out would shift the others.
    if n_named < 2 and (len(names[0]) != len(names[1]) if n_named else names[0] != names[1]):
        raise InputError(
            f"The tables' {len(names[0]):,} and {len(names[1]):,} columns of numbers are not in the same "
            "places, with no names to match."
        )
    shared, unmatched = names[0], list[str]()
    if n_named == 2 and names[0] != names[1]:
        shared, unmatched = _matched(*names)
        places = [{name: place for place, name in enumerate(own)} for own in names]
        tables = [
            Columns(table, np.array([own[name] for name in shared]))
            for table, own in zip(tables, places, strict=True)
        ]
    k = min(check_n_components(n_components, table, center) for table in tables)
    first = fit_pca(tables[0], k, Goal(k + 1, k, vectors=True), center=center, scale=scale)
    second = refit(first, tables[1])

    own_rows, n_shared_rows = rows_of_their_own(*tables)
    lengths = [table.shape[0] for table in tables]
    independent = math.sqrt(1 - 2 * n_shared_rows / sum(lengths))  # shared rows add no difference
    bootstrap, tilts, differences = Bootstrap(first, resamples), [], []
    before, after = Sample.of(first), Sample.of(second)
    for one, other in zip(*(bootstrap.samples(first, length) for length in lengths), strict=True):
        tilts.append(independent * largest_angle(one.components, other.components))
        differences.append([independent * sizes for sizes in _sizes(before.std, one, other)])
    noise = SamplingNoise.of(tilts, bootstrap.block_length) if tilts else None
    angles = principal_angles(first.components, second.components)
    kinds = zip(before[1:], after[1:], _sizes(before.std, before, after), strict=True)
    namers = (shared.__getitem__, shared.__getitem__, lambda place: f"component {place + 1}")
    # Rows that take turns through groups would understate the noise in the means.
    floors = (independent * math.sqrt(1 / lengths[0] + 1 / lengths[1]), 0, 0)
    means, scales, variances = (
        _changes(*kind, _limits([each[at] for each in differences], floors[at]), namers[at])
        for at, kind in enumerate(kinds)
    )
    own_labels = (replace(labels[0], column=shared.__getitem__), labels[1])
    return Comparison(
        n_components=k,
        columns=tuple(shared),
        unmatched=tuple(unmatched),
        angles=tuple(angles.tolist()),
        determined=first.determined and second.determined,
        n_shared_rows=n_shared_rows,
        noise=noise,
        beyond_noise=None if noise is None else bool(angles[0] > noise.high + 1e-9),
        means=means,
        scales=scales,
        variances=variances,
        blame=blame_of(first, second, own_rows, own_labels) if angles[0] > 1e-8 else None,
    )


def _matched(first: list[str], second: list[str]) -> tuple[list[str], list[str]]:
    if any(len(set(names)) < len(names) for names in (first, second)):
        raise InputError("Columns are matched by name, but a table has two columns of one name.")
    if not (common := set(first) & set(second)):
        raise InputError("The tables have no column name in common.")
    return [name for name in first if name in common], [name for name in first + second if name not in common]


def _sizes(unit: Array, first: Sample, second: Sample) -> list[Array]:
    """A column that is constant on one side only has changed by a large, finite amount."""
    (_, mean, *before), (_, new_mean, *after) = first, second
    floor = 1e-12 * (np.abs(mean) + np.abs(new_mean) + after[0]) + 1e-300
    sizes = [(new_mean - mean) / (unit + floor)]
    for old, new in zip(before, after, strict=True):
        least = 1e-12 * (old + new) + 1e-300
        sizes.append(np.log((new + least) / (old + least)))
    return sizes


def _limits(resampled: list[Array], least_spread: float) -> Array | None:
    """Sizes that noise seldom passes in any column. Few resamples widen them, as in Student's t."""
    if not (count := len(resampled)):
        return None
    spreads = np.maximum(np.sqrt(np.square(resampled).mean(axis=0)), least_spread)
    return np.asarray(math.sqrt(count * ((len(spreads) / SIGNIFICANCE) ** (2 / count) - 1)) * spreads)


def _changes(
    before: Array, after: Array, sizes: Array, limits: Array | None, label: Callable[[int], str]
) -> tuple[Change, ...]:
    return tuple(
        Change(
            place,
            label(place),
            float(before[place]),
            float(after[place]),
            float(sizes[place]),
            beyond_noise=None if limits is None else bool(abs(sizes[place]) > limits[place] + 1e-9),
        )
        for place in np.argsort(-np.abs(sizes), kind="stable").tolist()
    )
