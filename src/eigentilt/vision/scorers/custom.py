"""A user's own scoring function. A detector file keeps a fingerprint of it, and never its name or code."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import torch
from torch import Tensor

from eigentilt.errors import InputError, ModelError
from eigentilt.vision.detection.scorer import Scorer
from eigentilt.vision.networks.classifier import Classifier
from eigentilt.vision.networks.identity import are_close, fixed_pattern

ScoringFunction = Callable[[Tensor], Any]
"""From N × C × H × W images in [0, 1] to N numbers, higher when more suspicious."""


def checked_scores(function: ScoringFunction, images: Tensor, name: str = "score") -> Tensor:
    result = function(images.clone())  # it may edit its input
    try:
        scores = torch.as_tensor(result, dtype=torch.float64).flatten()
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f'"{name}" must give one number for each image ({error}).') from error
    if len(scores) != len(images):
        raise InputError(f'"{name}" gave {len(scores)} scores for {len(images)} images.')
    if not scores.isfinite().all():
        raise InputError(f'"{name}" gave a score that is not finite.')
    return scores


@dataclass(frozen=True)
class CustomScorer(Scorer):
    kind: Literal["custom"] = "custom"
    response: tuple[float, ...] = ()
    """The scores of two fixed patterns. It is empty for a function that answers differently each time."""
    function: ScoringFunction | None = field(default=None, compare=False, metadata={"exclude": True})

    def scores(self, model: Classifier, witness: Classifier | None, images: Tensor) -> Tensor:
        if self.function is None:
            raise InputError(
                "This detector was calibrated on a score of your own. In Python, load it with score=."
            )
        return checked_scores(self.function, images)

    def fingerprinted(self, model: Classifier, shape: tuple[int, ...]) -> "CustomScorer":
        first, again = (self._response(model, shape) for _ in range(2))
        return replace(self, response=tuple(first.tolist()) if are_close(first, again) else ())

    def with_function(
        self, function: ScoringFunction | None, model: Classifier, shape: tuple[int, ...]
    ) -> "CustomScorer":
        found = (scorer := replace(self, function=function))._response(model, shape)
        if self.response and not are_close(torch.tensor(self.response), found):
            raise ModelError(
                "The detector was calibrated on another score. Pass that one, or calibrate again."
            )
        return scorer

    def _response(self, model: Classifier, shape: tuple[int, ...]) -> Tensor:
        pattern = fixed_pattern(shape).to(model.device)
        return torch.cat([self.scores(model, None, each) for each in (pattern, pattern**2)]).detach().cpu()
