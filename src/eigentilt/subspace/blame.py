"""The rows and columns that account for the turn from one fit to another."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eigentilt.matrices.arrays import Array, Matrix, Positions
from eigentilt.matrices.blocks import spans
from eigentilt.matrices.labels import Labels, Named
from eigentilt.matrices.passes import ALL, Block, join_over_rows
from eigentilt.subspace.fit import Fit

NAMED = 10


@dataclass(frozen=True)
class Share(Named):
    share: float


@dataclass(frozen=True)
class Blame:
    """The rows and columns that account for a turn, each with its `position`, `label` and `share`.

    Attributes
    ----------
    paired
        Whether B's rows are edits of A's, one for one. Each pair then counts once, under `rows_of_b`.
    rows_of_b, rows_of_a
        The shares of the pull toward B's direction: of rows that only B has, and of rows that held A's
        direction and that B lacks.
    columns
        The shares of the squared move of the direction that turned most.
    """

    paired: bool
    rows_of_b: tuple[Share, ...]
    rows_of_a: tuple[Share, ...]
    columns: tuple[Share, ...]


def blame_of(first: Fit, second: Fit, own: list[NDArray[np.bool_]], labels: tuple[Labels, Labels]) -> Blame:
    """`own` is from `rows_of_their_own`."""
    left, _, right = np.linalg.svd(first.components @ second.components.T)
    old, new = left[:, -1] @ first.components, right[-1] @ second.components
    # How much more of a row's square lies along the new direction than along the old.
    pull_a, pull_b = (
        np.diff(fit.data.scores(np.stack([old, new])) ** 2, axis=0)[0] for fit in (first, second)
    )
    moved = _moves(first, second)
    spread = np.linalg.norm(first.data.moments.std / first.data.unit) * first.data.n_samples**0.5
    if paired := bool(moved.sum() < spread**2 / 4):
        pulls = [np.zeros_like(pull_a), (pull_b - pull_a) * (moved > 0)]
    else:
        pulls = [-pull_a * own[0], pull_b * own[1]]
    total = sum(float(pull.clip(min=0).sum()) for pull in pulls) or 1
    move = (new - old) ** 2
    return Blame(
        paired=paired,
        rows_of_b=_largest(pulls[1] / total, labels[1].row),
        rows_of_a=_largest(pulls[0] / total, labels[0].row),
        columns=_largest(move / move.sum(), labels[0].column),
    )


def _moves(first: Fit, second: Fit) -> Array:
    """Each row's squared distance from the one at its position in the other table."""
    before, after = first.data.values, second.data.values
    if before.shape != after.shape:
        return np.array([np.inf])
    blocks = spans(before.shape[0], max(before.shape[1] // 8, 1))
    steps = (np.subtract(after[span, ALL], before[span, ALL], dtype=np.float64) for span in blocks)
    return np.hstack([((step / first.data.unit) ** 2).sum(axis=1) for step in steps])


def _digests(block: Block, _: int) -> NDArray[np.uint64]:
    """64 bits for each row. Two products spread each cell's bits, with other factors in each column."""
    bits = np.add(block, 0.0, dtype=np.float64).view(np.uint64)  # −0 becomes 0
    for factors in np.random.default_rng(0).integers(2**64, size=(2, bits.shape[1]), dtype=np.uint64) | 1:
        bits ^= bits >> 32
        bits *= factors
    return np.asarray((bits ^ (bits >> 32)).sum(axis=1))


def rows_of_their_own(first: Matrix, second: Matrix) -> tuple[list[NDArray[np.bool_]], int]:
    """For each table, the rows that the other lacks, or has fewer copies of. Then how many they share."""
    digests = [join_over_rows(table, _digests) for table in (first, second)]
    _, kinds = np.unique(np.concatenate(digests), return_inverse=True)
    sides = np.split(kinds, [first.shape[0]])
    counts = [np.bincount(side, minlength=len(kinds)) for side in sides]
    own = [_copy_numbers(side) >= other[side] for side, other in zip(sides, counts[::-1], strict=True)]
    # Where a table repeats its own rows, as one of few distinct values does, two samples agree by chance.
    is_varied = np.count_nonzero(counts[0]) >= 0.9 * first.shape[0]
    return own, int((~own[0]).sum()) if is_varied else 0


def _copy_numbers(kinds: Positions) -> Positions:
    order, numbers = np.argsort(kinds, kind="stable"), np.empty_like(kinds)
    numbers[order] = np.arange(len(kinds)) - np.searchsorted(kinds[order], kinds[order])
    return numbers


def _largest(shares: Array, label: Callable[[int], str]) -> tuple[Share, ...]:
    places = np.argsort(-shares, kind="stable")[:NAMED].tolist()
    return tuple(Share(place, label(place), float(shares[place])) for place in places if shares[place] > 1e-6)
