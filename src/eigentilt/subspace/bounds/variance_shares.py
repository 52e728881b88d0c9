"""How far a threat can move the share of the variance that the leading components explain.

Each function gives the least and the most that each share can become. See docs/maths.md.
"""

import numpy as np

from eigentilt.matrices.arrays import Array
from eigentilt.subspace.fit import Fit


def after_edits(fit: Fit, shares: Array, norm: float) -> tuple[Array, Array]:
    """A share is cos² of the angle from the table to the nearest one of that rank, which a change turns."""
    turn = np.arcsin(norm / fit.data.norm) if norm < fit.data.norm else np.pi
    angles = np.arccos(np.sqrt(shares))
    return np.cos(np.minimum(angles + turn, np.pi / 2)) ** 2, np.cos(np.maximum(angles - turn, 0)) ** 2


def after_adding(fit: Fit, shares: Array, squares: float) -> tuple[Array, Array]:
    """New rows' squares all go to the leading components, or all to the others."""
    added = squares / fit.data.norm**2
    return shares / (1 + added), (shares + added) / (1 + added)


def after_removing(fit: Fit, shares: Array, squares: float) -> tuple[Array, Array]:
    left = max(1 - squares / fit.data.norm**2, 1e-300)
    return (1 - (1 - shares) / left).clip(0, 1), (shares / left).clip(0, 1)


def after_rescaling(low: Array, high: Array, ratio: float) -> tuple[Array, Array]:
    """If the columns' variances change by factors at most `ratio` apart, so do the eigenvalues."""
    ratio = min(ratio, 1e300)
    return low / (low + (1 - low) * ratio), high * ratio / (high * ratio + 1 - high)
