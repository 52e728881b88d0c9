"""Find copies of one picture, re-saved and resized ones too. They would overstate a sample's size."""

import torch
from torch import Tensor
from torch.nn import functional

# Root-mean-square distances between thumbnails. The second limit spares sets that are all alike,
# such as a fixed camera's.
SAME_PICTURE = 2 / 255
SHARE_OF_TYPICAL = 0.05


def thumbnail(image: Tensor) -> Tensor:
    return functional.adaptive_avg_pool2d(image, 16).flatten()


def distinct(thumbnails: Tensor) -> list[int]:
    """The position of the first copy of each picture."""
    points = thumbnails.double() / thumbnails.shape[1] ** 0.5
    apart = points[_first_copies(points, SAME_PICTURE)][:256]
    typical = float(torch.pdist(apart).median()) if len(apart) > 1 else 0.0
    return _first_copies(points, min(SAME_PICTURE, SHARE_OF_TYPICAL * typical))


def _first_copies(points: Tensor, limit: float) -> list[int]:
    kept = torch.zeros(len(points), dtype=torch.bool)
    for start in range(0, len(points), 256):
        close = torch.cdist(points[start : start + 256], points) < limit
        for position, neighbours in enumerate(close, start):
            kept[position] = not (neighbours & kept).any()
    return kept.nonzero()[:, 0].tolist()
