"""What the operator chooses, and no client can."""

import math
from dataclasses import dataclass

from eigentilt.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Settings:
    false_alarm_rate: float = 0.05
    """The share of clean images that may be flagged."""
    scores: bool = False
    """Answer with scores and p-values too. An attacker who sees them can climb them."""
    max_upload_mb: float = 64
    """The largest request body, in millions of bytes."""
    max_pixels: int | None = None
    """A limit for each image below that of `scan`, to save memory."""
    queue_size: int = 64
    """How many requests may be under way at once. Further ones get 503."""
    timeout: float = 60
    """The seconds that a client has for its upload."""

    def __post_init__(self) -> None:
        for name in ("max_upload_mb", "max_pixels", "queue_size", "timeout"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError(f"--{name.replace('_', '-')} must be positive, not {value}.")
