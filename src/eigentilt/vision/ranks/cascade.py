"""Find where the float32 label changes along a run of near-copies of one image, mostly without float32.

An image is cleared by the cheapest precision whose margin exceeds that precision's error by far.
The error is measured on the image itself. Only float32 ever declares a change.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import torch
from torch import Tensor

from eigentilt.vision.acceleration.fast_paths import Forward
from eigentilt.vision.acceleration.tolerances import NEAR_TIE, RMS_ERRORS_ON_THE_IMAGE
from eigentilt.vision.networks.classifier import Classifier
from eigentilt.vision.reconstruction import reconstruct_rows
from eigentilt.vision.tensors import margins

BATCH = 4  # as fast per image as larger ones, and less is wasted past the change
ENOUGH_CLASSES = 100  # for one image's logits to be a fair sample of the error
RANK_RATIO = 0.7  # between the reconstructions that add to that sample where there are fewer
# Below this share of the components, images outgrow the 8-bit ranges that were taken from the image.
LEAST_RANK_FOR_8_BITS = 1 / 8


class Stage:
    """One reduced precision, set up for one image when it is first needed."""

    def __init__(self, prepare: Callable[[], Forward], references: Tensor, exact: Tensor) -> None:
        self._prepare, self._references, self._exact = prepare, references, exact

    @cached_property
    def _forward(self) -> Forward:
        return self._prepare()

    @cached_property
    def _errors(self) -> Tensor:
        return self._forward(self._references) - self._exact

    def logits(self, images: Tensor) -> Tensor:
        """Rounded weights shift the logits of all near-copies alike, and that shift is taken off."""
        return self._forward(images) - self._errors.mean(dim=0)

    @cached_property
    def tolerance(self) -> float:
        """The margin up to which this precision settles nothing."""
        error = self._errors.var(dim=1).mean().sqrt()
        # Where the logits themselves are in bfloat16, those that decide are rounded the most.
        rough = self._errors + self._exact
        coarse = torch.allclose(rough, rough.bfloat16().float(), rtol=1e-5, atol=1e-5)
        rounding = torch.finfo(torch.bfloat16).eps if coarse else NEAR_TIE[torch.float32]
        return float(RMS_ERRORS_ON_THE_IMAGE * error + rounding * self._exact.abs().max())


class Cascade:
    def __init__(self, model: Classifier, image: Tensor) -> None:
        self._model = model
        references = image[None]
        exact = model.logits(references)
        self.label = int(exact.argmax())
        self._last_margin = float(self._margins(exact)[0])
        if exact.shape[1] < ENOUGH_CLASSES:
            ranks = [round(image.shape[1] * RANK_RATIO**step) for step in range(1, 2 * BATCH)]
            references = torch.cat([references, *(reconstruct_rows(image[None], rank) for rank in ranks)])
            exact = model.logits(references)
        self._stages = [Stage(prepare, references, exact) for prepare in model.rough_paths(image)]
        self._height = image.shape[1]

    def stages(self, rank: int) -> list[Stage]:
        """The precisions that may clear an image of this rank, the cheapest first."""
        return self._stages if rank >= LEAST_RANK_FOR_8_BITS * self._height else self._stages[-1:]

    def first_change(self, images: Sequence[Tensor], lowest_rank: int) -> tuple[int, Tensor] | None:
        """The position and float32 logits of the first of up to BATCH images that gets another label."""
        # Kernels are built for each shape, so a short batch is filled up.
        batch = torch.stack([*images, *[images[-1]] * (BATCH - len(images))])
        unsettled = list(range(len(images)))
        # Margins move slowly, so a stage that could not have cleared the last image is not tried.
        expected = self._last_margin
        for stage in self.stages(lowest_rank):
            if unsettled and expected > stage.tolerance:
                rough = self._margins(stage.logits(batch)).tolist()
                unsettled = [place for place in unsettled if not rough[place] > stage.tolerance]
                self._last_margin = rough[-1]
        together = self._model.logits(batch) if len(unsettled) == BATCH else None
        for place in unsettled:
            exact = self._model.logits(batch[place][None]) if together is None else together[place][None]
            if exact.argmax() != self.label:
                return place, exact[0]
            self._last_margin = float(self._margins(exact)[0])
        return None

    def _margins(self, logits: Tensor) -> Tensor:
        return margins(logits, torch.full((len(logits),), self.label, device=logits.device))
