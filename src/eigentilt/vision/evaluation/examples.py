"""The images of an evaluation: each once, and none that a detector has seen."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath

import torch
from PIL import Image
from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.vision.attacks.common.levels import LEVELS
from eigentilt.vision.copies import Sources, digest, distinct, sketch
from eigentilt.vision.detection.clean_sample import require_shape
from eigentilt.vision.evaluation.scoring import NamedDetector
from eigentilt.vision.networks.class_names import ClassIndex
from eigentilt.vision.networks.classifier import Classifier, preprocessing_of
from eigentilt.vision.preprocessing import as_pil_image
from eigentilt.vision.preprocessing.uncropping import Cropped
from eigentilt.vision.tensors import as_images

AnyImage = Tensor | Image.Image | Cropped
NamedImages = Tensor | Mapping[str, AnyImage] | Iterable[tuple[str, AnyImage]]
Labels = Sequence[int | str] | Tensor | Mapping[str, int | str]
COPY = "a copy of an earlier image"


@dataclass(frozen=True, eq=False)
class Example:
    """One named image of an evaluation."""

    name: str
    levels: Tensor
    """The 8-bit pixels, as a file would hold them, in a quarter of the memory."""
    surroundings: Image.Image | None
    """The resized image that it was cropped from, which an attacked file needs."""
    label: int | None = None

    @property
    def image(self) -> Tensor:
        return self.levels / LEVELS

    @cached_property
    def sketch(self) -> Tensor:
        return sketch(self.image)


def examples_in(images: NamedImages, model: Classifier) -> list[Example]:
    """The images of a tensor are named by their positions."""
    examples: dict[str, Example] = {}
    for name, given in _named(images):
        if name in examples:
            raise InputError(f'Two images are named "{name}".')
        image, surroundings = _cropped(given, model)
        examples[name] = Example(name, (image * LEVELS).round().to(torch.uint8), surroundings)
        require_shape(image, tuple(next(iter(examples.values())).levels.shape))
    return list(examples.values())


def _cropped(given: AnyImage, model: Classifier) -> tuple[Tensor, Image.Image | None]:
    if not isinstance(given, Image.Image | Cropped):
        (image,) = as_images(given[None]).detach()
        if model.preprocessing is None or image.shape[1:] == model.preprocessing.size:
            return image, None
        given = as_pil_image(image)
    if isinstance(given, Image.Image):
        given = Cropped.of(given, preprocessing_of(model))
    return given.image, given.surroundings


def labelled(examples: list[Example], labels: Labels | None, model: Classifier) -> list[Example]:
    if labels is None or not examples:
        return examples
    if not isinstance(labels, Mapping):
        if len(labels) != len(examples):
            raise InputError(f"There are {len(labels)} labels for {len(examples)} images.")
        labels = {example.name: label for example, label in zip(examples, labels, strict=True)}
    if unlabelled := [example.name for example in examples if example.name not in labels]:
        raise InputError(f"{unlabelled[0]} has no label.")
    index_of = ClassIndex(model.class_names, len(model.response(tuple(examples[0].levels.shape))))
    return [replace(each, label=index_of(labels[each.name], each.name)) for each in examples]


class Admission:
    def __init__(self, named_detectors: Sequence[NamedDetector]) -> None:
        self._seen = {each.name: each.calibration.sources() for each in named_detectors if each.calibration}
        self._distinct: list[Example] = []
        self.left_out: list[tuple[str, str]] = []

    def clean(self, examples: list[Example]) -> list[Example]:
        firsts = distinct(torch.stack([each.sketch for each in examples])) if examples else []
        self._distinct = [examples[place] for place in firsts]
        kept = set(self._distinct)
        return [each for each in examples if self._admits(each, None if each in kept else COPY)]

    def attacked(self, images: list[Example], usable: list[Example]) -> list[tuple[Example, Example | None]]:
        """Images from elsewhere, each with its source among the clean images, if it has one."""
        sources = Sources(torch.stack([each.sketch for each in self._distinct]))
        namesakes, digests, admitted, allowed = defaultdict(list), set(), [], set(usable)
        for place, example in enumerate(self._distinct):
            namesakes[PurePath(example.name).stem].append(place)
        for image in images:
            require_shape(image.levels, tuple(self._distinct[0].levels.shape))
            found = sources.of(image.sketch, namesakes[PurePath(image.name).stem])
            source, fault = None if found is None else self._distinct[found], None
            if (key := digest(image.image)) in digests:
                fault = COPY
            elif source and source not in allowed:
                fault = "its source is misclassified or left out"
            digests.add(key)
            if self._admits(image, fault):
                admitted.append((image, source))
        return admitted

    def _admits(self, example: Example, fault: str | None) -> bool:
        if seen_by := [name for name, seen in self._seen.items() if seen.of(example.sketch) is not None]:
            fault = f'"{seen_by[0]}" was calibrated on this image'
        if fault:
            self.left_out.append((example.name, fault))
        return fault is None


def _named(images: NamedImages) -> Iterator[tuple[str, AnyImage]]:
    if hasattr(images, "shape"):
        yield from ((str(place), image) for place, image in enumerate(as_images(images)))
        return
    for pair in images.items() if isinstance(images, Mapping) else images:
        if not isinstance(pair, tuple) or len(pair) != 2 or not isinstance(pair[0], str):
            raise InputError("Images must be one tensor, N × 3 × H × W, or a mapping from names to images.")
        yield pair
