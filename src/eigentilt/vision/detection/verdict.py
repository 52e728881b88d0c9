"""What a detector says about an image."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from eigentilt.vision.networks.classifier import Classifier


class Scored(NamedTuple):
    """What a scorer finds, before any false-alarm rate is applied."""

    label: int
    score: float
    suggested_label: int


@dataclass(frozen=True)
class Verdict:
    label: int
    """The float32 model's class for the pixels that were screened: upright, as a viewer shows them."""
    score: float
    """Higher is more suspicious."""
    p_value: float
    flagged: bool
    suggested_label: int | None
    """For a flagged image, the other class that the probes point to: the likely true one, if attacked."""
    reading: str | None = None
    """Where loaders disagree about a file, how it was read for `score`. None is the reading of `label`."""

    def with_names(self, model: Classifier) -> dict[str, Any]:
        """Its fields, and the names of its classes."""
        suggested = None if self.suggested_label is None else model.class_name(self.suggested_label)
        return asdict(self) | {"label_name": model.class_name(self.label), "suggested_label_name": suggested}
