"""How far a subspace moves with no adversary: under a random change, and from one sample to the next."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from eigentilt.errors import InputError
from eigentilt.subspace.angles import largest_angle
from eigentilt.subspace.attack import in_the_span_of_its_rows, refit, tilt_between
from eigentilt.subspace.fit import Fit, count_directions
from eigentilt.subspace.matrices.arrays import Array, Positions
from eigentilt.subspace.matrices.blocks import in_order
from eigentilt.subspace.matrices.passes import is_large, is_very_wide, join_over_rows
from eigentilt.subspace.matrices.segments import Segments
from eigentilt.subspace.matrices.views import Chosen
from eigentilt.subspace.searches.model import Model

RANDOM_CHANGES, RANDOM_CELLS = 25, 2**17  # fewer changes on a large model, where they differ little
MOST_RESAMPLES, LEAST_RESAMPLES, RESAMPLED_CELLS = 200, 20, 2**28
SEGMENT_CELLS, MOST_SCORES = 2**18, 2**15
LEAST_BLOCKS = 8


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
        median, high = np.quantile(tilts, [0.5, 0.95]).tolist()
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


class Bootstrap:
    """Rows are often a time series, where resampling single rows would understate the noise."""

    def __init__(self, fit: Fit, resamples: int | None) -> None:
        data = fit.data
        if resamples is None:
            affordable = RESAMPLED_CELLS // (
                data.n_samples * data.n_features * max(data.short_side // 200, 1)
            )
            resamples = min(max(affordable, LEAST_RESAMPLES), MOST_RESAMPLES)
        if resamples < 0:
            raise InputError(f"The number of resamples must be 0 or more, not {resamples}.")
        self._random, self.resamples = np.random.default_rng(0), resamples
        self.block_length = _block_length_in_rows(fit) if resamples else 1

    def fits(self, fit: Fit, n_samples: int) -> Iterator[Fit]:
        """Of `fit`'s rows, which are the table's in any coordinates."""
        for _ in range(self.resamples):
            positions = _resample(self._random, fit.data.n_samples, n_samples, self.block_length)
            yield refit(fit, Chosen(fit.data.values, positions))


def sampling_noise(fit: Fit, resamples: int | None) -> SamplingNoise | None:
    if (resamples is None or resamples > 0) and Segments.suit(fit):
        return _noise_among_segments(fit, resamples)
    bootstrap = Bootstrap(fit, resamples)
    if not bootstrap.resamples:
        return None
    fit = fit.derived(in_the_span_of_its_rows)
    tilts = [tilt_between(fit, other) for other in bootstrap.fits(fit, fit.data.n_samples)]
    return SamplingNoise.of(tilts, bootstrap.block_length)


def _noise_among_segments(fit: Fit, resamples: int | None) -> SamplingNoise:
    """The same bootstrap, with segments in the place of rows."""
    segments, random = Segments(fit), np.random.default_rng(0)
    length = _block_length(segments.scores(_leading(fit)))
    resamples = resamples or min(
        max(SEGMENT_CELLS // fit.data.n_features**2, LEAST_RESAMPLES), MOST_RESAMPLES
    )
    drawn = [_resample(random, len(segments), len(segments), length) for _ in range(resamples)]
    with in_order(lambda chosen: largest_angle(fit.components, segments.components(chosen)), drawn) as tilts:
        return SamplingNoise.of(list(tilts), length * segments.length)


def _resample(random: np.random.Generator, among: int, count: int, length: int) -> Positions:
    """Blocks start anywhere, and wrap round the end."""
    starts = random.integers(among, size=(math.ceil(count / length), 1))
    return np.sort((starts + np.arange(length)).ravel()[:count] % among)


def _leading(fit: Fit) -> Array:
    return fit.feature_vectors(min(fit.n_components + 1, count_directions(fit.data.values, fit.data.center)))


def _block_length_in_rows(fit: Fit) -> int:
    data, vectors = fit.data, _leading(fit)
    if not is_large(data.values) or (step := data.n_samples // MOST_SCORES) < 2:
        return _block_length(data.scores(vectors))
    scores = join_over_rows(
        data.values, lambda block, start: data.scores_of(block[-start % step :: step], vectors)
    )
    return step * max(_block_length(scores), 3)  # a memory shorter than the step can't be seen


def _block_length(scores: Array) -> int:
    """Three times the lag at which the scores have all forgotten their past."""
    n_samples = scores.shape[1]
    scores -= scores.mean(axis=1, keepdims=True)
    longest = max(n_samples // LEAST_BLOCKS, 1)
    covariances = np.fft.irfft(np.abs(np.fft.rfft(scores, 2 * n_samples)) ** 2)[:, : longest + 1]
    remembers = covariances > max(0.1, 3 / math.sqrt(n_samples)) * covariances[:, :1]
    lag = int(np.logical_and.accumulate(remembers[:, 1:], axis=1).sum(axis=1).max())
    return min(max(3 * lag, 1), longest)
