"""Clean images, without their copies, split into those that fit a score and those that are ranked by it."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Generic, TypeVar

import torch
from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.vision.copies import digest, distinct, sketch
from eigentilt.vision.detection.conformal import LEAST_IMAGES, count_fitted
from eigentilt.vision.detection.detector import Calibration, Detector, Scorer
from eigentilt.vision.detection.views import shape_for
from eigentilt.vision.networks.classifier import Classifier
from eigentilt.vision.preprocessing import require_input_size
from eigentilt.vision.tensors import as_images

Images = Tensor | Iterable[Tensor]
Kept = TypeVar("Kept")
BATCH_SIZE = 16


def each_image(images: Images) -> Iterator[Tensor]:
    """Of one tensor, or of batches."""
    for batch in [images] if hasattr(images, "shape") else images:
        yield from as_images(batch).detach()


def require_shape(image: Tensor, shape: tuple[int, ...]) -> None:
    if image.shape != shape:
        raise InputError(f"Images must have one shape, but these have {shape} and {tuple(image.shape)}.")


class CleanSample(Generic[Kept]):
    def __init__(self, images: Images, keep: Callable[[Tensor], Iterable[Kept]]) -> None:
        """`keep` takes a batch. Only what it makes of each image stays in memory."""
        seen: dict[str, tuple[Kept, Tensor]] = {}
        self.shape, self._total = (0, 0, 0), 0
        unrepeated = self._unrepeated(images)
        while batch := dict(islice(unrepeated, BATCH_SIZE)):
            stacked = torch.stack(list(batch.values()))
            seen.update(zip(batch, zip(keep(stacked), map(sketch, stacked), strict=True), strict=True))

        # Ordering by hash is a shuffle that does not depend on the order that the images came in.
        shuffled = [seen[key] for key in sorted(seen)]
        places = distinct(torch.stack([small for _, small in shuffled])) if shuffled else []
        if len(places) < LEAST_IMAGES:
            raise InputError(
                f"Calibration needs at least {LEAST_IMAGES} distinct images, and 28 for a false-alarm rate "
                f"of 5%, but got {len(places)}."
            )
        kept, cut = [shuffled[place][0] for place in places], count_fitted(len(places))
        self.fitted, self.ranked = kept[:cut], kept[cut:]
        self.sketches = torch.stack([shuffled[place][1] for place in places])

    def detector(
        self,
        model: Classifier,
        scorer: Scorer,
        scores: Iterable[float],
        description: str,
        also_seen: Iterable[Tensor] = (),
        witness: Classifier | None = None,
    ) -> Detector:
        """`scores` are the ranked images', and `also_seen` the sketches of others that the scorer saw."""
        calibration = Calibration(
            description=description,
            n_images=len(self.sketches),
            n_duplicates=self._total - len(self.sketches),
            image_shape=self.shape,
            model=model.identity(self.shape),
            witness=witness.identity(shape_for(witness, self.shape)) if witness else None,
            scorer=scorer,
            scores=tuple(sorted(scores)),
            sketches=torch.stack([*self.sketches, *also_seen]).numpy().astype("<f4").tobytes(),
        )
        return Detector(model, calibration, witness)

    def _unrepeated(self, images: Images) -> Iterator[tuple[str, Tensor]]:
        """Each with its digest. It also notes their shape and their count."""
        digests: set[str] = set()
        for image in each_image(images):
            if not digests:
                self.shape = (image.shape[0], image.shape[1], image.shape[2])
                require_input_size(self.shape[1:])
            require_shape(image, self.shape)
            self._total += 1
            if (key := digest(image)) not in digests:
                digests.add(key)
                yield key, image.clone()  # a loader may fill the same memory again
