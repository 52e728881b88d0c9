"""Recognise an image again: exactly by its digest, and re-saved, resized or attacked by its sketch."""

import hashlib
from collections.abc import Container
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

SKETCH_SIZE = 32  # numbers in a sketch, which detector files fix
# Each pair is a limit on the distance between sketches, and one as a share of the typical distance.
# The second spares sets that are all alike, such as a fixed camera's.
SAME_IMAGE = (2 / 255, 0.05)
SAME_SOURCE = (6 / 255, 0.1)
ENOUGH_TO_STAND_OUT = 8  # among fewer images, one is often twice as near as the next by chance


def digest(image: Tensor) -> str:
    return hashlib.sha256((image + 0.0).cpu().numpy().tobytes()).hexdigest()  # the sum turns −0 into 0


def sketch(image: Tensor) -> Tensor:
    """Too few numbers to show an image. Two sketches are about as far apart as its thumbnails, in RMS."""
    thumbnail = functional.adaptive_avg_pool2d(image.cpu(), 16).flatten().double()
    return (_projection(len(thumbnail)) @ thumbnail).float()


def distinct(sketches: Tensor) -> list[int]:
    """The position of the first copy of each image. Copies would overstate a sample's size."""
    return _first_copies(sketches.double(), _limit(sketches, *SAME_IMAGE))


class Sources:
    """Images that others may have been made from."""

    def __init__(self, sketches: Tensor) -> None:
        self._sketches, self._limit = sketches, _limit(sketches, *SAME_SOURCE)

    def of(self, image_sketch: Tensor, suspects: Container[int] = ()) -> int | None:
        """The nearest one, if it is close, far nearer than the next, or suspected for another reason."""
        distances, places = (self._sketches - image_sketch).norm(dim=1).sort()
        # In a small image, a thumbnail does not average an attack out.
        stands_out = len(distances) > ENOUGH_TO_STAND_OUT and distances[0] < distances[1] / 2
        return (
            int(places[0]) if distances[0] < self._limit or stands_out or int(places[0]) in suspects else None
        )


@cache
def _projection(values: int) -> Tensor:
    """Random signs from a hash, since detector files hold sketches and a generator's stream may change."""
    bits = np.frombuffer(hashlib.shake_128(b"eigentilt").digest(SKETCH_SIZE * values), np.uint8) % 2
    return torch.from_numpy((2.0 * bits - 1).reshape(SKETCH_SIZE, values) / (SKETCH_SIZE * values) ** 0.5)


def _limit(sketches: Tensor, most: float, share_of_typical: float) -> float:
    points = sketches[:1024].double()
    apart = points[_first_copies(points, SAME_IMAGE[0])][:256]
    pairs = torch.pdist(apart if len(apart) > 1 else points[:256])
    return min(most, share_of_typical * float(pairs.median()) + 1e-6) if len(pairs) else most


def _first_copies(points: Tensor, limit: float) -> list[int]:
    kept = torch.zeros(len(points), dtype=torch.bool)
    for start in range(0, len(points), 256):
        close = torch.cdist(points[start : start + 256], points) < limit
        for position, neighbours in enumerate(close, start):
            kept[position] = not (neighbours & kept).any()
    return kept.nonzero()[:, 0].tolist()
