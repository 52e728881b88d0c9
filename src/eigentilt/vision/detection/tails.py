"""Put signals on one scale: how rare their values are on clean images."""

import math
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from eigentilt.errors import InputError

SHARES_ABOVE = (0.95, 0.5, 0.2, 0.05)  # where the knots are; a small sample says nothing further out


@dataclass(frozen=True)
class Tail:
    """−log of the share of clean images above a value: straight between knots, and on past the ends.

    Unlike a rank it never saturates, so it orders the worst images too and always has a gradient.
    """

    knots: tuple[float, ...]
    surprises: tuple[float, ...]

    def __post_init__(self) -> None:
        rising = all(low < high for values in (self.knots, self.surprises) for low, high in pairwise(values))
        if not (rising and len(self.knots) == len(self.surprises) >= 2):
            raise InputError("A tail needs two or more rising knots, each with a surprise.")

    @classmethod
    def fit(cls, clean: Tensor) -> "Tail":
        quantiles = clean.quantile(1 - clean.new_tensor(SHARES_ABOVE)).tolist()
        # Where quantiles coincide the commonest stays, so that a usual value is never surprising.
        points: dict[float, float] = {}
        for knot, share in zip(quantiles, SHARES_ABOVE, strict=True):
            points.setdefault(knot, -math.log(share))
        if len(points) == 1:
            points[quantiles[0] + 1] = 1.0
        return cls(tuple(points), tuple(points.values()))

    def __call__(self, values: Tensor) -> Tensor:
        knots, surprises = values.new_tensor(self.knots), values.new_tensor(self.surprises)
        piece = torch.bucketize(values.detach().contiguous(), knots[1:-1])
        return surprises[piece] + (values - knots[piece]) * (surprises.diff() / knots.diff())[piece]
