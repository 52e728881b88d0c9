"""How far a subspace moves with no adversary: under a random change, and from one sample to the next."""

import math
from dataclasses import dataclass

import numpy as np

from eigentilt.matrices.passes import is_very_wide
from eigentilt.results import Radians
from eigentilt.subspace.angles import largest_angle
from eigentilt.subspace.attack import in_the_span_of_its_rows
from eigentilt.subspace.findings.bootstrap import Bootstrap
from eigentilt.subspace.findings.costs import REFERENCE_TILT
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.reduced import ReducedTable

RANDOM_CHANGES, RANDOM_CELLS = 25, 2**17  # fewer changes on a large table, where they differ little


@dataclass(frozen=True)
class SamplingNoise:
    """The tilt from one sample of a process to the next, by a block bootstrap.

    Attributes
    ----------
    median, high
        The median tilt and its 95th percentile, in radians.
    resamples, block_length
        How many resamples there were, and how many consecutive rows each of their blocks had.
    """

    median: Radians
    high: Radians
    resamples: int
    block_length: int

    @classmethod
    def of(cls, tilts: list[float], block_length: int) -> "SamplingNoise":
        # By this method a fresh draw passes `high` one time in twenty, even after only twenty resamples.
        median, high = np.quantile(tilts, [0.5, 0.95], method="weibull").tolist()
        return cls(median, high, len(tilts), block_length)


@dataclass(frozen=True)
class Wobble:
    """What sampling noise does to the components. Neighbours with like variances swap, at little cost.

    Attributes
    ----------
    n_stable
        The most leading components that another sample would typically tilt by less than 10°. It may be 0.
    n_steadiest, tilt
        That count, or else the one that tilts least; and its typical tilt in radians.
    lost_variance
        How much less of this table's variance, as a share, another sample's k components typically explain.
    """

    n_stable: int
    n_steadiest: int
    tilt: Radians
    lost_variance: float


def random_tilt(fit: Fit, budget: float) -> float:
    """The median tilt when independent normal noise of this Frobenius norm is added to the cells.

    Only the noise along the table's own sample-side vectors meets the data, so only that is drawn.
    """
    reduced = fit.derived(ReducedTable) if is_very_wide(fit.data.values) else fit.derived(ReducedTable.whole)
    random, tilts = np.random.default_rng(0), []
    per_cell = budget / math.sqrt(fit.data.n_samples * fit.data.n_features)
    for _ in range(min(max(RANDOM_CELLS // reduced.gram_factor.size, 1), RANDOM_CHANGES)):
        change = random.normal(0, per_cell, reduced.gram_factor.shape)
        tilts.append(reduced.gradient(reduced.gram_factor + change, reduced.spreads_after(change)[0]).tilt)
    return float(np.median(tilts))


def sampling_noise(fit: Fit, resamples: int | None) -> tuple[SamplingNoise | None, Wobble | None]:
    bootstrap, k = Bootstrap(fit, resamples), fit.n_components
    if not bootstrap.resamples:
        return None, None
    fit = fit.derived(in_the_span_of_its_rows)
    reduced, tilts, overlaps = fit.derived(ReducedTable), [], []
    for sample in bootstrap.samples(fit, fit.data.n_samples):
        tilts.append(largest_angle(fit.components, sample.components))
        overlaps.append(reduced.vectors @ sample.components.T)
    noise, stacked = SamplingNoise.of(tilts, bootstrap.block_length), np.array(overlaps)

    def median_tilt(count: int) -> float:
        cosines = np.linalg.svd(stacked[:, :count, :count], compute_uv=False)[:, -1]
        return float(np.median(np.arccos(np.minimum(cosines, 1))))

    medians = {k: noise.median}
    while min(medians) > 1 and min(medians.values()) >= REFERENCE_TILT:
        medians[min(medians) - 1] = median_tilt(min(medians) - 1)
    steadiest = min(medians, key=medians.__getitem__)
    n_stable = steadiest if medians[steadiest] < REFERENCE_TILT else 0
    shares, weights = (reduced.values / fit.data.norm) ** 2, (stacked**2).sum(axis=2)
    others = (1 - shares.sum()) / max(fit.data.n_features - reduced.size, 1)  # the mean share of the rest
    explained = weights @ shares + (k - weights.sum(axis=1)) * others
    lost = max(float(shares[:k].sum() - np.median(explained)), 0.0)
    return noise, Wobble(n_stable, steadiest, medians[steadiest], lost)
