"""The images of an evaluation: each once, and none that a detector has seen."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.vision.attacks.levels import LEVELS
from eigentilt.vision.classifier import Classifier
from eigentilt.vision.clean_sample import require_shape
from eigentilt.vision.copies import Sources, distinct, sketch
from eigentilt.vision.evaluation.scoring import Contender
from eigentilt.vision.preprocessing import as_scanned
from eigentilt.vision.tensors import as_images

NamedImages = Tensor | Mapping[str, Tensor] | Iterable[tuple[str, Tensor]]
Labels = Sequence[int] | Tensor | Mapping[str, int]


@dataclass(frozen=True, eq=False)
class Photograph:
    name: str
    levels: Tensor
    """As a file would hold it, in a quarter of the memory."""
    label: int | None = None

    @property
    def image(self) -> Tensor:
        return self.levels / LEVELS

    @cached_property
    def sketch(self) -> Tensor:
        return sketch(self.image)


def photographs_in(images: NamedImages, model: Classifier) -> list[Photograph]:
    """The images of a tensor are named by their positions."""
    photographs: dict[str, Photograph] = {}
    for name, image in _named(images):
        if name in photographs:
            raise InputError(f'Two images are named "{name}".')
        (image,) = as_scanned(as_images(image[None]).detach(), model.preprocessing)
        photographs[name] = Photograph(name, (image * LEVELS).round().to(torch.uint8))
        require_shape(image, tuple(next(iter(photographs.values())).levels.shape))
    return list(photographs.values())


def labelled(photographs: list[Photograph], labels: Labels | None) -> list[Photograph]:
    if labels is None:
        return photographs
    if not isinstance(labels, Mapping):
        if len(labels) != len(photographs):
            raise InputError(f"There are {len(labels)} labels for {len(photographs)} images.")
        labels = {photograph.name: int(label) for photograph, label in zip(photographs, labels, strict=True)}
    if unlabelled := [photograph.name for photograph in photographs if photograph.name not in labels]:
        raise InputError(f"{unlabelled[0]} has no label.")
    return [replace(photograph, label=int(labels[photograph.name])) for photograph in photographs]


class Admission:
    def __init__(self, contenders: Sequence[Contender]) -> None:
        self._seen = {each.name: each.calibration.sources() for each in contenders if each.calibration}
        self.left_out: list[tuple[str, str]] = []

    def admit(self, photographs: list[Photograph], *, copies: bool = False) -> list[Photograph]:
        """`copies` are let in where they may be several attacks on one photograph."""
        firsts = set(distinct(torch.stack([each.sketch for each in photographs]))) if photographs else set()
        admitted = []
        for place, photograph in enumerate(photographs):
            seen_by = [name for name, seen in self._seen.items() if seen.of(photograph.sketch) is not None]
            if seen_by:
                self.left_out.append((photograph.name, f'"{seen_by[0]}" was calibrated on this photograph'))
            elif place not in firsts and not copies:
                self.left_out.append((photograph.name, "a copy of an earlier image"))
            else:
                admitted.append(photograph)
        return admitted


def sources_among(photographs: Sequence[Photograph]) -> Sources:
    return Sources(torch.stack([photograph.sketch for photograph in photographs]))


def _named(images: NamedImages) -> Iterator[tuple[str, Tensor]]:
    if hasattr(images, "shape"):
        yield from ((str(place), image) for place, image in enumerate(as_images(images)))
        return
    for pair in images.items() if isinstance(images, Mapping) else images:
        if not isinstance(pair, tuple) or len(pair) != 2 or not isinstance(pair[0], str):
            raise InputError("Images must be one tensor, N × 3 × H × W, or a mapping from names to images.")
        yield pair
