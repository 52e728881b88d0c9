"""Make a detector from clean images alone."""

import hashlib
from collections.abc import Iterable

import torch
from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.vision.classifier import Classifier, ready
from eigentilt.vision.conformal import LEAST_IMAGES, count_fitted
from eigentilt.vision.detector import Calibration, Detector
from eigentilt.vision.duplicates import distinct, thumbnail
from eigentilt.vision.probes import Probes
from eigentilt.vision.tails import Tail, combined_score
from eigentilt.vision.tensors import as_images


def calibrate(
    model: Classifier, clean_images: Tensor | Iterable[Tensor], *, description: str = "the user's own images"
) -> Detector:
    """Calibrate on one tensor of clean images, or on batches of them. Duplicates are dropped.

    They must be like the images to be screened, and not the model's training images: it is surer of
    those, so new clean images would raise more alarms than the chosen rate.
    """
    model = ready(model)
    batches = [clean_images] if hasattr(clean_images, "shape") else clean_images
    measured: dict[bytes, tuple[Tensor, Tensor]] = {}
    shape, total = (0, 0, 0), 0
    for total, image in enumerate((image for batch in batches for image in as_images(batch).detach()), 1):
        if total == 1:
            shape = (image.shape[0], image.shape[1], image.shape[2])
        elif image.shape != shape:
            raise InputError(f"Images must have one shape, but these have {shape} and {tuple(image.shape)}.")
        if (digest := hashlib.sha256(image.cpu().numpy().tobytes()).digest()) not in measured:
            measured[digest] = Probes.for_height(shape[1]).measure(model, image)[1], thumbnail(image)

    # Ordering by hash is a shuffle that does not depend on the order that the images came in.
    shuffled = [measured[digest] for digest in sorted(measured)]
    kept = distinct(torch.stack([small for _, small in shuffled])) if shuffled else []
    if len(kept) < LEAST_IMAGES:
        raise InputError(
            f"Calibration needs at least {LEAST_IMAGES} distinct images, and 28 for a false-alarm rate "
            f"of 5%, but got {len(kept)}."
        )
    signals = torch.stack([shuffled[position][0] for position in kept])
    fitted, ranked = signals.tensor_split([count_fitted(len(kept))])
    tails = Tail.fit(fitted[:, 0]), Tail.fit(fitted[:, 1])
    calibration = Calibration(
        description=description,
        n_images=len(kept),
        n_duplicates=total - len(kept),
        image_shape=shape,
        model=model.identity(shape),
        probes=Probes.for_height(shape[1]),
        tails=tails,
        scores=tuple(sorted(combined_score(tails, ranked).tolist())),
    )
    return Detector(model, calibration)
