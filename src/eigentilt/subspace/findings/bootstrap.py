"""Other samples of the process behind a table, drawn in blocks of its rows."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from eigentilt.errors import InputError
from eigentilt.matrices.arrays import Array, Positions
from eigentilt.matrices.blocks import in_order
from eigentilt.matrices.passes import is_large, join_over_rows
from eigentilt.matrices.views import Chosen
from eigentilt.subspace.attack import refit
from eigentilt.subspace.findings.segments import LEAST_SEGMENTS, Sample, Segments
from eigentilt.subspace.fit import Fit, count_directions

MOST_RESAMPLES, LEAST_RESAMPLES, RESAMPLED_CELLS = 200, 20, 2**28
SEGMENT_CELLS, MOST_SCORES = 2**18, 2**15
LEAST_BLOCKS = 8


class Bootstrap:
    """Rows are often a time series, where resampling single rows would understate the noise."""

    def __init__(self, fit: Fit, resamples: int | None) -> None:
        if resamples is not None and resamples < 0:
            raise InputError(f"The number of resamples must be 0 or more, not {resamples}.")
        self._fit, self._random, data = fit, np.random.default_rng(0), fit.data
        self._segments = Segments(fit) if resamples != 0 and Segments.suit(fit) else None
        affordable = RESAMPLED_CELLS // (math.prod(data.values.shape) * max(data.short_side // 200, 1))
        if self._segments:
            affordable = max(affordable, SEGMENT_CELLS // data.n_features**2)
        usual = min(max(affordable, LEAST_RESAMPLES), MOST_RESAMPLES)
        self.resamples = usual if resamples is None else resamples

    @cached_property
    def block_length(self) -> int:
        """In rows."""
        if segments := self._segments:
            return segments.length * _block_length(segments.scores(_leading(self._fit)))
        return block_length_in_rows(self._fit)

    def samples(self, fit: Fit, n_samples: int) -> Iterator[Sample]:
        """Of `fit`'s rows, which are the table's in any coordinates."""
        if (segments := self._segments) and n_samples >= LEAST_SEGMENTS * segments.length:
            count = round(len(segments) * n_samples / fit.data.n_samples)
            drawn = list(self._drawn(len(segments), count, self.block_length // segments.length))
            with in_order(segments.sample, drawn) as found:
                samples = list(found)
            yield from samples
        elif self.resamples:
            length = block_length_in_rows(self._fit) if segments else self.block_length
            for positions in self._drawn(fit.data.n_samples, n_samples, length):
                yield Sample.of(refit(fit, Chosen(fit.data.values, positions)))

    def _drawn(self, among: int, count: int, length: int) -> Iterator[Positions]:
        """Blocks start anywhere, and wrap round the end."""
        for _ in range(self.resamples):
            starts = self._random.integers(among, size=(math.ceil(count / length), 1))
            yield np.sort((starts + np.arange(length)).ravel()[:count] % among)


def _leading(fit: Fit) -> Array:
    return fit.feature_vectors(min(fit.n_components + 1, count_directions(fit.data.values, fit.data.center)))


def block_length_in_rows(fit: Fit) -> int:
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
