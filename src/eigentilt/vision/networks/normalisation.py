"""A classifier's mean and std: as stated, or as found in its pre-processing."""

from collections.abc import Sequence

import numpy as np
import torch

from eigentilt.errors import ModelError
from eigentilt.vision.preprocessing import Preprocessing
from eigentilt.vision.preprocessing.transform import Transform


def normalisation_of(
    given_mean: float | Sequence[float],
    given_std: float | Sequence[float],
    preprocessing: Preprocessing | None,
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """A callable may normalise too, and the pixels must not be normalised twice."""
    mean, std = _per_channel(given_mean), _per_channel(given_std)
    unstated = (mean, std) == ((0,), (1,))
    if isinstance(preprocessing, Transform) and (unstated or preprocessing.normalises):
        found = _per_channel(preprocessing.mean), _per_channel(preprocessing.std)
        if not (unstated or all(map(_are_close, (mean, std), found))):
            raise ModelError(
                f"The pre-processing already normalises, with the mean {found[0]} and the std {found[1]}, "
                f"but {mean} and {std} were given too. Leave them out."
            )
        return found
    _require_unit_range(mean, std)
    return mean, std


def _are_close(stated: tuple[float, ...], found: tuple[float, ...]) -> bool:
    return len(stated) in (1, len(found)) and np.allclose(stated, found, atol=1e-5)


def _require_unit_range(mean: Sequence[float], std: Sequence[float]) -> None:
    if not all(0 < value < np.inf for value in std):
        raise ModelError(f"std must be positive, not {tuple(std)}.")
    if not (np.abs(mean).max() <= 2 and max(std) <= 10):
        raise ModelError(
            f"A mean of {tuple(mean)} and a std of {tuple(std)} are for pixels from 0 to 255, but here "
            "pixels run from 0 to 1. Divide both by 255."
        )


def _per_channel(values: float | Sequence[float]) -> tuple[float, ...]:
    """To float32's digits, so that a list and a tensor of the same numbers compare equal."""
    return tuple(float(str(value)) for value in torch.as_tensor(values).float().flatten().numpy())
