"""What the bounds and the searches need to know about every row, from one pass."""

from functools import cached_property

import numpy as np

from eigentilt.subspace.arrays import Array, Positions
from eigentilt.subspace.blocks import join_blocks, spans
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.model import Model
from eigentilt.subspace.pairs import SHIFTS, Pairs


class RowProfile:
    """Each array has one column for each row of the table."""

    def __init__(self, fit: Fit) -> None:
        data, pairs, vectors = fit.data, fit.derived(Pairs), fit.derived(Model).vectors
        constant = data.moments.std == 0

        def measure(span: slice) -> Array:
            rows = data.rows(span)
            squared_norms = np.einsum("ij,ij->i", rows, rows)
            parts = [*pairs.exposures(pairs.squares(rows @ vectors.T, squared_norms)), squared_norms]
            if data.scale:
                excess = (rows - data.offset) ** 2 + constant  # a scaler takes a constant's variance as 1
                parts.append(excess.mean(axis=1))
                np.abs(np.subtract(excess, parts[-1][:, None], out=excess), out=excess)
                parts += [
                    excess.sum(axis=1),
                    np.sqrt(np.einsum("ij,ij->i", excess, excess)),
                    excess.max(axis=1),
                ]
            return np.column_stack(parts).T

        profile = join_blocks(measure, spans(data.n_samples, 4 * data.n_features))
        self.inside, self.outside, (self.squared_norms,), self.excess = np.split(
            np.ascontiguousarray(profile), [len(SHIFTS), 2 * len(SHIFTS), 2 * len(SHIFTS) + 1]
        )
        """`excess` has the mean of a row's squared standard scores, and three norms of their rest."""
        self._sums: list[Array] | None = None

    @cached_property
    def by_influence(self) -> Positions:
        """The rows' positions, those first that can turn the subspace or that hold it up."""
        influence = np.sqrt(self.inside[2] * self.outside[2]) / np.maximum(1 - self.inside[3], 1e-3)
        return np.argsort(-influence)

    def worst_sums(self, count: int) -> list[Array]:
        """Over the worst rows, of `inside`, `outside`, √(inside · outside), `squared_norms` and `excess`."""
        if self._sums is None or count > self._sums[0].shape[-1]:
            kept = max(4 * count, 4096)  # a search for the fewest rows asks for many counts

            def sums(values: Array) -> Array:
                largest = np.partition(values, max(values.shape[-1] - kept, 0))[..., -kept:]
                return np.sort(largest)[..., ::-1].cumsum(axis=-1)

            roots = np.sqrt(self.outside)
            products = np.stack([sums(np.sqrt(inside) * roots) for inside in self.inside])
            self._sums = [
                sums(self.inside),
                sums(self.outside),
                products,
                sums(self.squared_norms),
                sums(self.excess),
            ]
        return [part[..., count - 1] for part in self._sums]
