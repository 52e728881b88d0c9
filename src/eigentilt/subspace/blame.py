"""The rows and columns that account for the turn from one fit to another."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eigentilt.subspace.arrays import Array, Positions
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.labels import Labels, Named
from eigentilt.subspace.moments import ALL

NAMED = 10


@dataclass(frozen=True)
class Share(Named):
    share: float


@dataclass(frozen=True)
class Blame:
    """A row's share is of the pull toward B's direction. Rows that both tables have pull nothing."""

    n_shared_rows: int
    paired: bool
    """Whether B's rows are edits of A's, one for one. Each pair then counts once, under `rows_of_b`."""
    rows_of_b: tuple[Share, ...]
    rows_of_a: tuple[Share, ...]
    """Those that held A's direction, and that B lacks."""
    columns: tuple[Share, ...]
    """Their shares of the squared move of the direction that turned most."""


def blame_of(first: Fit, second: Fit, labels: tuple[Labels, Labels]) -> Blame:
    left, _, right = np.linalg.svd(first.components @ second.components.T)
    old, new = left[:, -1] @ first.components, right[-1] @ second.components
    tables = [np.asarray(fit.data.values[ALL, ALL], np.float64) for fit in (first, second)]
    own = _rows_of_their_own(*tables)
    # How much more of a row's square lies along the new direction than along the old.
    pull_a, pull_b = (
        np.diff(fit.data.scores(np.stack([old, new])) ** 2, axis=0)[0] for fit in (first, second)
    )
    moved = (tables[1] - tables[0]) / first.data.unit if tables[0].shape == tables[1].shape else np.inf
    if paired := bool(np.linalg.norm(moved) < first.data.norm / 2):
        pulls = [np.zeros_like(pull_a), (pull_b - pull_a) * np.any(moved, axis=1)]
    else:
        pulls = [-pull_a * own[0], pull_b * own[1]]
    total = sum(float(pull.clip(min=0).sum()) for pull in pulls) or 1
    move = (new - old) ** 2
    return Blame(
        n_shared_rows=int((~own[1]).sum()),
        paired=paired,
        rows_of_b=_largest(pulls[1] / total, labels[1].row),
        rows_of_a=_largest(pulls[0] / total, labels[0].row),
        columns=_largest(move / move.sum(), labels[0].column),
    )


def _rows_of_their_own(first: Array, second: Array) -> list[NDArray[np.bool_]]:
    """For each table, the rows that the other lacks, or has fewer copies of."""
    both = np.ascontiguousarray(np.vstack([first, second]) + 0.0)
    _, kinds = np.unique(both.view(np.dtype((np.void, both.strides[0]))).ravel(), return_inverse=True)
    sides = np.split(kinds, [len(first)])
    counts = [np.bincount(side, minlength=len(kinds)) for side in sides]
    return [_copy_numbers(side) >= other[side] for side, other in zip(sides, counts[::-1], strict=True)]


def _copy_numbers(kinds: Positions) -> Positions:
    order, numbers = np.argsort(kinds, kind="stable"), np.empty_like(kinds)
    numbers[order] = np.arange(len(kinds)) - np.searchsorted(kinds[order], kinds[order])
    return numbers


def _largest(shares: Array, label: Callable[[int], str]) -> tuple[Share, ...]:
    places = np.argsort(-shares, kind="stable")[:NAMED].tolist()
    return tuple(Share(place, label(place), float(shares[place])) for place in places if shares[place] > 1e-6)
