"""Clean images without their copies, in two splits: one trains a score and the other calibrates it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from eigentilt.errors import InputError
from eigentilt.vision.copies import digest, distinct, sketch
from eigentilt.vision.detection.conformal import LEAST_IMAGES, training_size
from eigentilt.vision.networks.classifier import Classifier, preprocessing_of
from eigentilt.vision.preprocessing import require_input_size
from eigentilt.vision.preprocessing.readings import Readings
from eigentilt.vision.tensors import as_images

Images = Tensor | Iterable[Tensor | Image.Image | Readings]
Kept = TypeVar("Kept")
BATCH_SIZE = 16  # enough to keep every core busy


def each_image(images: Images, model: Classifier) -> Iterator[list[Tensor]]:
    """Each image's upright readings, the usual one first, from one tensor, batches or PIL images."""
    for item in [images] if hasattr(images, "shape") else images:
        if isinstance(item, Image.Image):
            item = Readings.of(item, preprocessing_of(model))
        if isinstance(item, Readings):
            yield item.upright
        else:
            yield from ([image] for image in as_images(item).detach())


def require_shape(image: Tensor, shape: tuple[int, ...]) -> None:
    if image.shape != shape:
        raise InputError(f"Images must have one shape, but these have {shape} and {tuple(image.shape)}.")


def on_its_side(images: Tensor) -> Tensor:
    """Turn the images by a quarter, as a camera that is held upright stores them."""
    turned = images.rot90(dims=(2, 3)).contiguous()
    return (
        turned
        if turned.shape == images.shape
        else functional.interpolate(turned, images.shape[2:], mode="bilinear")
    )


@dataclass(frozen=True)
class _Seen(Generic[Kept]):
    """What is kept of each reading of one image."""

    upright: list[Kept]
    turned: list[Kept]
    sketch: Tensor


class CleanScores(NamedTuple):
    """The fields of a `Calibration` that come from the clean images."""

    n_images: int
    n_duplicates: int
    image_shape: tuple[int, int, int]
    scores: tuple[float, ...]
    sketches: bytes
    turned_scores: tuple[float, ...]


class CleanSample(Generic[Kept]):
    def __init__(self, model: Classifier, images: Images, keep: Callable[[Tensor], Iterable[Kept]]) -> None:
        """`keep` takes a batch. Only what it makes of each image stays in memory."""
        seen: dict[str, _Seen[Kept]] = {}
        self._model, self.shape, self._total = model, (0, 0, 0), 0
        self._may_turn = model.preprocessing is not None and model.preprocessing.exif_rotation is None
        unrepeated = self._unrepeated(images)
        while batch := dict(islice(unrepeated, BATCH_SIZE)):
            stacked = torch.cat(list(batch.values())).to(model.device)
            upright, turned = iter(keep(stacked)), iter(keep(on_its_side(stacked)) if self._may_turn else ())
            for key, readings in batch.items():
                own, others = (list(islice(kept, len(readings))) for kept in (upright, turned))
                seen[key] = _Seen(own, others, sketch(readings[0]))

        # Ordering by hash is a shuffle that does not depend on the order that the images came in.
        shuffled = [seen[key] for key in sorted(seen)]
        places = distinct(torch.stack([each.sketch for each in shuffled])) if shuffled else []
        if len(places) < LEAST_IMAGES:
            raise InputError(
                f"Calibration needs at least {LEAST_IMAGES} distinct images, and 28 for a false-alarm rate "
                f"of 5%, but got {len(places)}."
            )
        kept, cut = [shuffled[place] for place in places], training_size(len(places))
        self.every, self._calibration = [each.upright[0] for each in kept], kept[cut:]
        self.training = self.every[:cut]
        self.sketches = torch.stack([each.sketch for each in kept])

    def scores(self, score: Callable[[Kept], float], also_seen: Iterable[Tensor] = ()) -> CleanScores:
        """Score the calibration split. `also_seen` are the sketches of other images that training saw."""
        scores = [max(map(score, each.upright)) for each in self._calibration]
        turned = [max(map(score, each.upright + each.turned)) for each in self._calibration if self._may_turn]
        sketches, count = torch.stack([*self.sketches, *also_seen]).numpy().astype("<f4"), len(self.sketches)
        return CleanScores(
            count, self._total - count, self.shape, (*sorted(scores),), sketches.tobytes(), (*sorted(turned),)
        )

    def _unrepeated(self, images: Images) -> Iterator[tuple[str, Tensor]]:
        """Each one's readings, with its digest. It also notes their shape and their count."""
        digests: set[str] = set()
        for readings in each_image(images, self._model):
            image = readings[0]
            if not digests:
                self.shape = (image.shape[0], image.shape[1], image.shape[2])
                require_input_size(self.shape[1:])
            require_shape(image, self.shape)
            self._total += 1
            if (key := digest(image)) not in digests:
                digests.add(key)
                yield key, torch.stack(readings)  # a copy, since a loader may fill the same memory again
