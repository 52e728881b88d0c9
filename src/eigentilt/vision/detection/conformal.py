"""Split-conformal p-values, and what a sample's size allows."""

import math
from bisect import bisect_left
from collections.abc import Sequence

from eigentilt.errors import InputError

LEAST_IMAGES = 6  # leaves two to train on, the fewest that have a spread


def training_size(n_images: int) -> int:
    """How many of the clean images train the score. The others calibrate it."""
    return n_images // 3


def p_value(score: float, sorted_clean_scores: Sequence[float], tries: int = 1) -> float:
    """For a clean image like those scored, P(p ≤ α) ≤ α. `score` may be the highest of several `tries`.

    Bonferroni's correction spares a score above all the clean ones. A small calibration could otherwise
    flag no file that has one transparent pixel.
    """
    n_scores = len(sorted_clean_scores)
    as_high = n_scores - bisect_left(sorted_clean_scores, score)
    return min((tries * (1 + as_high) if as_high else 1) / (n_scores + 1), 1.0)


def require_share(rate: float) -> None:
    if not 1e-12 < rate < 1:
        raise InputError(f"The false-alarm rate must lie between 0 and 1, such as 0.05, not {rate}.")


def check_rate(rate: float, n_images: int) -> None:
    """Refuse a rate at which no image could ever be flagged."""
    require_share(rate)

    def allows(count: int) -> bool:
        return count >= LEAST_IMAGES and 1 / (count - training_size(count) + 1) <= rate

    if not allows(n_images):
        needed = bisect_left(range(math.ceil(2 / rate) + LEAST_IMAGES), True, key=allows)
        raise InputError(
            f"A false-alarm rate of {100 * rate:g}% needs a calibration on at least {needed:,} distinct "
            f"clean images, and this one has {n_images:,}."
        )


def rate_interval(rate: float, n_scores: int) -> tuple[float, float]:
    """Where the true false-alarm rate of 95% of such calibrations lies. It follows a beta distribution."""
    from scipy.special import betaincinv  # slow to import, and scanning does not need it

    flagging = sum(place / (n_scores + 1) <= rate for place in range(1, n_scores + 1))
    low, high = betaincinv(flagging, n_scores + 1 - flagging, [0.025, 0.975])
    return float(low), float(high)
