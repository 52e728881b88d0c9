"""Find where the float32 label changes along a run of near-copies of one image, mostly without float32.

A picture is cleared by the cheapest precision whose margin exceeds that precision's error by far.
The error is measured on the image itself. Only float32 ever declares a change.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import torch
from torch import Tensor

from eigentilt.vision.classifier import Classifier
from eigentilt.vision.fast_path import Forward, fastest_dtype
from eigentilt.vision.reconstruction import reconstruct_rows
from eigentilt.vision.tensors import margins

BATCH = 4  # as fast per picture as larger ones, and less is wasted past the change
# A rough margin is trusted beyond this many RMS errors. docs/benchmarks.md has the largest error seen.
ERRORS_OF_DOUBT = 14
ENOUGH_CLASSES = 100


class Stage:
    """One reduced precision, set up for one image when it is first needed."""

    def __init__(self, prepare: Callable[[], Forward], references: Tensor, exact: Tensor) -> None:
        self._prepare, self._references, self._exact = prepare, references, exact

    @cached_property
    def forward(self) -> Forward:
        return self._prepare()

    @cached_property
    def doubt(self) -> float:
        """The margin up to which this precision settles nothing."""
        error = (self.forward(self._references) - self._exact).var(dim=1).mean().sqrt()
        # The largest logits are also rounded the most, and they are the ones that decide.
        rounding = max(torch.finfo(fastest_dtype()).eps / 2, 1e-4) * self._exact.abs().max()
        return float(ERRORS_OF_DOUBT * error + rounding)


class Cascade:
    def __init__(self, model: Classifier, image: Tensor) -> None:
        self._model = model
        references = image[None]
        exact = model.logits(references)
        self.label = int(exact.argmax())
        self._last_margin = float(self._margins(exact)[0])
        if exact.shape[1] < ENOUGH_CLASSES:  # one picture's logits are then too small a sample of the error
            ranks = [round(image.shape[1] * 0.7**step) for step in range(1, 2 * BATCH)]
            references = torch.cat([references, *(reconstruct_rows(image[None], rank) for rank in ranks)])
            exact = model.logits(references)
        self.stages = [Stage(prepare, references, exact) for prepare in model.rough_paths(image)]

    def first_change(self, pictures: Sequence[Tensor]) -> tuple[int, Tensor] | None:
        """The position and float32 logits of the first of up to BATCH pictures that gets another label."""
        batch = torch.stack(
            [*pictures, *[pictures[-1]] * (BATCH - len(pictures))]
        )  # kernels are built per shape
        unsettled = list(range(len(pictures)))
        # Margins move slowly, so a stage that could not have cleared the last picture is not tried.
        expected = self._last_margin
        for stage in self.stages:
            if unsettled and expected > stage.doubt:
                rough = self._margins(stage.forward(batch)).tolist()
                unsettled = [place for place in unsettled if not rough[place] > stage.doubt]
                self._last_margin = rough[-1]
        for place in unsettled:
            exact = self._model.logits(batch[place : place + 1])
            if exact.argmax() != self.label:
                return place, exact[0]
            self._last_margin = float(self._margins(exact)[0])
        return None

    def _margins(self, logits: Tensor) -> Tensor:
        return margins(logits, torch.full((len(logits),), self.label, device=logits.device))
