"""How far apart two tables' fits are, and what accounts for it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eigentilt.errors import InputError
from eigentilt.formatting import Section
from eigentilt.matrices.arrays import Array
from eigentilt.matrices.labels import Named
from eigentilt.matrices.views import Columns
from eigentilt.results import Radians, Result
from eigentilt.subspace.angles import largest_angle, principal_angles
from eigentilt.subspace.attack import refit
from eigentilt.subspace.blame import Blame, blame_of, rows_of_their_own
from eigentilt.subspace.dataset import Dataset
from eigentilt.subspace.findings.bootstrap import Bootstrap
from eigentilt.subspace.findings.noise import SamplingNoise
from eigentilt.subspace.findings.segments import Sample
from eigentilt.subspace.fit import check_n_components, fit_pca
from eigentilt.subspace.pipelines import Settings
from eigentilt.subspace.selection import n_components_for
from eigentilt.subspace.solvers.spectrum import SpectrumRequest

SIGNIFICANCE = 0.01  # for all the columns together
ROUNDING_TILT = math.radians(1)  # a copy that was saved with fewer digits is edited too, but turns less


@dataclass(frozen=True)
class TableFacts:
    name: str
    n_samples: int
    left_out: dict[str, str]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Change(Named):
    """How a column's mean or standard deviation, or a component's variance, differs between two tables.

    Attributes
    ----------
    before, after
        Its value in A and in B.
    size
        A mean's shift in A's standard deviations, or else the logarithm of after ÷ before.
    beyond_noise
        Whether two samples of one process would seldom differ so much. None without the bootstrap.
    """

    before: float
    after: float
    size: float
    beyond_noise: bool | None


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """How two tables' PCAs differ, from [`compare`][eigentilt.compare]. Printing it gives the worst first.

    Attributes
    ----------
    n_components, center, scale
        The PCA that was fitted to both.
    a, b
        Each table's `name`, `n_samples`, the columns `left_out` and the `notes` from reading it.
    columns, unmatched
        The columns that both tables have, which positions count among; and the others.
    angles
        The principal angles in radians, with the largest first.
    determined
        False if either table has tied singular values at the cut.
    n_shared_rows
        How many rows are in both tables.
    noise, beyond_noise
        The largest angle between two samples of A's process, of these sizes and with that overlap; and
        whether the tables' passes its 95th percentile.
    means, scales, variances
        The changes in the columns' means and standard deviations, and in the components' variances, with the
        largest first.
    blame
        The rows and columns that account for the turn. None where the subspaces are the same.
    max_tilt
        The angle that `passed` allows, if one was given.

    Examples
    --------
    >>> import eigentilt as et
    >>> from sklearn.datasets import load_iris
    >>> iris = load_iris(as_frame=True).data
    >>> result = et.compare(iris[:50], iris[50:100], 1)
    >>> result.tilted, result.blame.columns[0].label
    (True, 'petal length (cm)')
    """

    n_components: int
    center: bool
    scale: bool
    a: TableFacts
    b: TableFacts
    columns: tuple[str, ...]
    unmatched: tuple[str, ...]
    angles: tuple[Radians, ...]
    determined: bool
    n_shared_rows: int
    noise: SamplingNoise | None
    beyond_noise: bool | None
    means: tuple[Change, ...]
    scales: tuple[Change, ...]
    variances: tuple[Change, ...]
    blame: Blame | None
    max_tilt: Radians | None

    @property
    def tilted(self) -> bool:
        """Whether the subspace turned by more than `max_tilt`, or else by more than noise accounts for."""
        if self.max_tilt is not None:
            return self.angles[0] > self.max_tilt
        is_edited = bool(self.blame and self.blame.paired and self.angles[0] > ROUNDING_TILT)
        return is_edited or bool(self.beyond_noise)

    @property
    def passed(self) -> bool | None:
        """False if the subspace is `tilted`, a column is unmatched, or any change is beyond noise.

        Without the bootstrap nothing can pass, so it is then False or None.
        """
        changes = (*self.means, *self.scales, *self.variances)
        if self.tilted or self.unmatched or any(change.beyond_noise for change in changes):
            return False
        return True if self.noise else None

    def to_dict(self) -> dict[str, Any]:
        return {"passed": self.passed} | super().to_dict()

    def to_html(self) -> str:
        from eigentilt.report.audit import comparison_page

        return comparison_page(self)

    def _summary(self) -> list[Section]:
        from eigentilt.report.comparison import sections

        return list(sections(self).values())


def comparison_of(
    a: Dataset, b: Dataset, settings: Settings, resamples: int | None, max_tilt: float | None
) -> Comparison:
    tables, labels, center, scale = (
        [a.values, b.values],
        (a.labels, b.labels),
        settings.center,
        settings.scale,
    )
    names = [a.columns, b.columns]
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
    k = check_n_components(
        n_components_for(settings.n_components, tables[0], center, scale)[0], tables[1], center
    )
    first = fit_pca(tables[0], k, SpectrumRequest(k + 1, k, vectors=True), center=center, scale=scale)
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
        center=center,
        scale=scale,
        a=TableFacts(a.name or "A", lengths[0], a.left_out, a.notes),
        b=TableFacts(b.name or "B", lengths[1], b.left_out, b.notes),
        max_tilt=max_tilt,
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
