"""Figures with 95% intervals. SciPy's statistics take a second to import, so this module is loaded late."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import optimize, stats

from eigentilt.vision.evaluation.results import Estimate


def share(flags: Sequence[bool]) -> Estimate:
    """The share of true flags, with the exact interval of Clopper and Pearson."""
    test = stats.binomtest(sum(flags), len(flags))
    low, high = test.proportion_ci()
    return Estimate(float(test.statistic), float(low), float(high), len(flags))


def median(values: Sequence[float]) -> Estimate:
    """The median, with an interval from order statistics, which takes six values or more."""
    ends: Any = stats.quantile_test(values).confidence_interval()
    low, high = (None if math.isnan(end) else float(end) for end in ends)
    return Estimate(float(np.median(values)), low, high, len(values))


def auroc(clean: Sequence[float], attacked: Sequence[float]) -> Estimate:
    """The AUROC, with Newcombe's (2006) score interval, which unlike a bootstrap keeps its width at 1."""
    pairs, size = len(clean) * len(attacked), (len(clean) + len(attacked)) / 2
    ranks = stats.rankdata([*attacked, *clean])[: len(attacked)]
    area = float(ranks.sum() - len(attacked) * (len(attacked) + 1) / 2) / pairs

    def beyond(true: float) -> float:
        variance = (
            true * (1 - true) * (1 + (size - 1) * ((1 - true) / (2 - true) + true / (1 + true))) / pairs
        )
        return float((area - true) ** 2 - stats.norm.ppf(0.975) ** 2 * variance)

    inside = min(max(area, 1e-9), 1 - 1e-9)
    low = optimize.brentq(beyond, 0, inside) if area > 0 else 0.0
    high = optimize.brentq(beyond, inside, 1) if area < 1 else 1.0
    return Estimate(area, float(low), float(high), len(attacked))
