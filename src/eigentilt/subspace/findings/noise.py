"""How far a subspace moves with no adversary: under a random change, and from one sample to the next."""

import math
from dataclasses import dataclass

import numpy as np

from eigentilt.matrices.passes import is_very_wide
from eigentilt.subspace.angles import largest_angle
from eigentilt.subspace.attack import in_the_span_of_its_rows
from eigentilt.subspace.findings.bootstrap import Bootstrap
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.searches.model import Model

RANDOM_CHANGES, RANDOM_CELLS = 25, 2**17  # fewer changes on a large model, where they differ little


@dataclass(frozen=True)
class SamplingNoise:
    """Tilts in a block bootstrap, in radians."""

    median: float
    high: float
    """The 95th percentile."""
    resamples: int
    block_length: int

    @classmethod
    def of(cls, tilts: list[float], block_length: int) -> "SamplingNoise":
        # By this method a fresh draw passes `high` one time in twenty, even after only twenty resamples.
        median, high = np.quantile(tilts, [0.5, 0.95], method="weibull").tolist()
        return cls(median, high, len(tilts), block_length)


def random_tilt(fit: Fit, budget: float) -> float:
    """The median tilt when independent normal noise of this Frobenius norm is added to the cells.

    Only the noise along the table's own sample-side vectors meets the data, so only that is drawn.
    """
    model = fit.derived(Model) if is_very_wide(fit.data.values) else fit.derived(Model.whole)
    random, tilts = np.random.default_rng(0), []
    per_cell = budget / math.sqrt(fit.data.n_samples * fit.data.n_features)
    for _ in range(min(max(RANDOM_CELLS // model.root.size, 1), RANDOM_CHANGES)):
        change = random.normal(0, per_cell, model.root.shape)
        tilts.append(model.slope(model.root + change, model.spreads_after(change)[0]).tilt)
    return float(np.median(tilts))


def sampling_noise(fit: Fit, resamples: int | None) -> SamplingNoise | None:
    bootstrap = Bootstrap(fit, resamples)
    if not bootstrap.resamples:
        return None
    fit = fit.derived(in_the_span_of_its_rows)
    samples = bootstrap.samples(fit, fit.data.n_samples)
    tilts = [largest_angle(fit.components, sample.components) for sample in samples]
    return SamplingNoise.of(tilts, bootstrap.block_length)
