"""What a control chart must do, and the parts that the charts share."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from eigentilt.matrices.arrays import Array, Positions
from eigentilt.monitoring.scaling import Scaling
from eigentilt.monitoring.sequences import Flags


class Step(NamedTuple):
    statistics: Array
    """A row for each row that was scored, and a column for each of the chart's statistics."""
    contributions: Callable[[Positions], Array]
    """For some of those rows, how much each sensor accounts for. Only their ratios matter."""


class BiasResponse(NamedTuple):
    """How a chart's statistics, averaged over normal rows, answer a steady bias in scaled units."""

    measure: Callable[[Array], tuple[Array, Array]]
    """Each statistic as a multiple of its limit, and its gradient. Each is convex in the bias."""
    curvature: Array
    """A quadratic form that grows roughly as they do."""


class Chart(Protocol):
    kind: ClassVar[str]
    names: ClassVar[tuple[str, ...]]

    @property
    def scaling(self) -> Scaling: ...

    @property
    def limits(self) -> Array: ...

    @property
    def drifting(self) -> Flags: ...

    def start(self) -> Any:
        """The memory of a fresh run."""

    def advance(self, memory: Any, rows: Array, missing: Flags | None) -> Step:
        """Scores the next rows. A missing cell holds the sensor's last reading, or NaN before its first."""

    def response(self, normal: Array) -> BiasResponse: ...


def fill_in(deviations: Array, missing: Flags, precision: Array) -> Iterator[tuple[Positions, Array]]:
    """Sets missing cells to what the others predict, which makes the quadratic form `precision` least.

    For each pattern of missing cells, it yields the rows, and the diagonal that is left of the precision.
    """
    patterns: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(missing.any(axis=1)).tolist():
        patterns.setdefault(missing[row].tobytes(), []).append(row)
    for rows in map(np.array, patterns.values()):
        gone = np.flatnonzero(missing[rows[0]])
        slopes = np.linalg.solve(precision[np.ix_(gone, gone)], precision[gone])
        deviations[np.ix_(rows, gone)] = 0
        deviations[np.ix_(rows, gone)] = -deviations[rows] @ slopes.T
        yield rows, precision.diagonal() - np.einsum("ij,ij->j", precision[gone], slopes)
