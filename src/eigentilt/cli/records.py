"""Results of the table commands as JSON."""

import math
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from eigentilt.subspace.threats import Threat
from eigentilt.subspace.tilt import Tilt

ANGLES = ("tilt", "achieved", "random_tilt", "estimator_tilt", "without_suspects", "median", "high", "angles")


def record_of(result: Any) -> Any:
    """Angles are in degrees, under keys that end in `_deg`."""
    if isinstance(result, Tilt):
        return {
            "threat": record_of(result.threat),
            "bound_deg": _degrees(result.bound),
            "achieved_deg": _degrees(result.achieved),
        }
    if is_dataclass(result):
        record = {"name": type(result).__name__} if isinstance(result, Threat) else {}
        for name in (field.name for field in fields(result) if field.repr):
            value = getattr(result, name)
            record |= {f"{name}_deg": _degrees(value)} if name in ANGLES else {name: record_of(value)}
        return record
    if isinstance(result, tuple):
        return list(map(record_of, result))
    return result.tolist() if isinstance(result, np.ndarray | np.generic) else result


def _degrees(angles: Any) -> Any:
    if isinstance(angles, tuple):
        return list(map(_degrees, angles))
    return None if angles is None else round(math.degrees(angles), 12)
