"""Taking the sting out of training rows that would blind a monitor, alone or as a group.

A twentieth of the rows can stretch the covariance without limit along any direction, and none of them
then lies more than 4.4 standard deviations out along it. So rows are judged in groups too. Rows that lie
a little too far out are pulled in along that direction, and rows that lie much too far out are dropped.
"""

import numpy as np

from eigentilt.matrices.arrays import Array
from eigentilt.monitoring.scaling import robust_spread
from eigentilt.monitoring.sequences import Flags

RIDGE = 1e-6  # added to each scaled variance, so that sensors may be exact functions of each other
MOST_DROPPED = 0.12
DROP_AT = 1.7  # times the cut
PULL_TO = 0.9  # times the cut; stopping at the cut itself would take many more rounds
GROUP_SHARES = (0.05, 0.025, 0.01)
GROUP_MARGIN = 1.15  # the cut for a group, over the distance that the furthest group of normal rows reaches
STARTS, ASCENT_STEPS, ROUNDS = 160, 6, 20


def cell_cut(cells: int) -> float:
    """The standard deviations that the furthest of so many normal cells hardly ever passes."""
    return float(np.sqrt(2 * np.log(max(cells, 10_000))))


def without_worst(kept: Flags, excess: Array) -> Flags:
    """Drops rows that lie much too far out, worst first, while the allowance lasts.

    `excess` has each kept row's distance as a multiple of the cut.
    """
    allowance = max(int(MOST_DROPPED * len(kept)) - int((~kept).sum()), 0)
    worst = np.argsort(-excess)[: min(allowance, int((excess > DROP_AT).sum()))]
    left = kept.copy()
    left[np.flatnonzero(kept)[worst]] = False
    return left


def cleaned(rows: Array, steps: Array) -> tuple[Array, Flags]:
    """The scaled rows with some pulled in, and which to keep. One of a sensor's `steps` is never too far."""
    noise = steps**2 / 4 + RIDGE
    centre = np.median(rows, axis=0)
    cut = cell_cut(2 * rows.size) * np.maximum(robust_spread(rows - centre), np.sqrt(noise))
    kept = without_worst(np.ones(len(rows), bool), (np.abs(rows - centre) / cut).max(axis=1))
    rows = rows.clip(centre - DROP_AT * cut, centre + DROP_AT * cut)
    if len(rows) < 3 * rows.shape[1]:  # with so few, every row lies along a direction of its own
        return rows, kept
    for _ in range(ROUNDS):
        excess, deviations = _outliers(rows[kept], noise)
        if excess.max() <= 1:
            break
        if (left := without_worst(kept, excess)).sum() == kept.sum():
            rows[kept] -= np.where(excess > 1, 1 - PULL_TO / np.maximum(excess, 1), 0)[:, None] * deviations
        kept = left
    return rows, kept


def _outliers(rows: Array, noise: Array) -> tuple[Array, Array]:
    """Each row's excess, and the part of the row that lies along the direction in which it is furthest."""
    centred = rows - rows.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(rows) + np.diag(noise))
    roots = np.sqrt(np.maximum(variances, RIDGE / 2))
    white, colouring = centred @ (axes / roots), (axes * roots).T
    # Each sensor's own reading, and its error when the others predict it.
    directions = np.vstack([axes * roots, axes / roots])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    along = white @ directions.T
    along -= np.median(along, axis=0)
    spread = np.maximum(robust_spread(along), np.sqrt(noise @ ((axes / roots) @ directions.T) ** 2))
    cells = np.abs(along) / (spread * cell_cut(along.size))
    each, worst = np.arange(len(rows)), cells.argmax(axis=1)
    if cells.max() > 1:
        return cells[each, worst], along[each, worst, None] * (directions @ colouring)[worst]

    furthest = np.argsort(-np.einsum("ij,ij->i", white, white))[: STARTS // 2]
    spaced = np.linspace(0, len(rows) - 1, STARTS // 2).astype(int)
    starts = np.vstack([directions[rows.shape[1] :], white[furthest], white[spaced]])
    sizes = sorted({1, *(max(round(share * len(rows)), 1) for share in GROUP_SHARES)})
    lengths = np.maximum(np.vecdot(white, white), 1e-12)
    alike = np.median(2 * np.vecdot(white[1:], white[:-1]) / (lengths[1:] + lengths[:-1]))
    groups = (_furthest_group(white, starts, size, max(float(alike), 0)) for size in sizes)
    excess, direction = max(groups, key=lambda group: group[0].max())
    return excess, np.outer(white @ direction, direction @ colouring)


def _furthest_group(white: Array, directions: Array, size: int, alike: float) -> tuple[Array, Array]:
    """The excess of the members of the group that lies furthest out, on either side, and its direction.

    From each start, it takes the rows that lie furthest along the direction, and turns towards them.
    `alike` is the correlation of consecutive rows.
    """
    n_samples, n_features = white.shape
    for _ in range(ASCENT_STEPS if size > 1 else 1):
        along = directions @ white.T
        lengths = np.abs(along)
        members = lengths >= np.partition(lengths, -size, axis=1)[:, -size, None]
        directions = (np.sign(along) * members) @ white / members.sum(axis=1, keepdims=True)
    # Normal rows that follow each other are alike, so a group of them lies further out by chance.
    signs = np.sign(along) * members
    shared = (signs[:, 1:] * signs[:, :-1]).sum(axis=1).clip(0) / size * alike
    independent = np.maximum(size * (1 - shared) / (1 + shared), 1)
    usual = np.sqrt(2 * np.log(n_samples / size)) + np.sqrt(
        n_features / independent / (1 - n_features / n_samples)
    )
    # By the Sherman-Morrison formula, these are distances under a fit to the other rows.
    lengths = np.maximum(np.linalg.norm(directions, axis=1), 1e-12)
    distances = lengths / np.sqrt(np.maximum(1 - lengths**2 * size / n_samples, 1e-12))
    best = (distances / usual).argmax()
    direction = directions[best] / lengths[best]
    along = np.abs(white @ direction)
    # Rows that merely fill up the group lie much nearer than its true members.
    chosen = along >= max(np.partition(along, -size)[-size], 0.7 * lengths[best])
    return chosen * distances[best] / (GROUP_MARGIN * usual[best]), direction
