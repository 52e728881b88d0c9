"""The logits that a verdict rests on, and the signals that are read off them."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from eigentilt.errors import ModelError
from eigentilt.vision.detection.probe import Probe
from eigentilt.vision.networks.classifier import Classifier
from eigentilt.vision.networks.identity import Identity
from eigentilt.vision.tensors import margins, without_labels

Precision = Callable[[Classifier, Tensor], Tensor]
# An attack pushes the true class down, so the image's own logits count against a suggestion, by this share.
DISTRUST = 0.3


@dataclass(frozen=True)
class Views:
    """The model's logits for images and for their probes, and the witness's for the images."""

    image: Tensor
    probe: Tensor
    witness: Tensor | None

    @classmethod
    def of(
        cls,
        probe: Probe,
        model: Classifier,
        witness: Classifier | None,
        images: Tensor,
        logits: Precision = Classifier.rough_logits,
    ) -> "Views":
        own, probed = logits(model, torch.cat([images, probe(images)])).double().chunk(2)
        return cls(
            own, probed, None if witness is None else witness_logits(witness, images, own.shape[1], logits)
        )

    def signals(self, labels: Tensor) -> Tensor:
        """N × 2, or N × 4 with a witness. Higher is more suspicious.

        An attack that stops near the decision boundary leaves its label little margin in the other views.
        One that goes on moves the image's logits far from theirs.
        """
        image, probe = (logits - logits.mean(dim=1, keepdim=True) for logits in (self.image, self.probe))
        drift = (image - probe).norm(dim=1) / (image.norm(dim=1) + probe.norm(dim=1)).clamp(min=1e-30)
        columns = [-margins(self.probe, labels), drift]
        if self.witness is not None:
            # Two networks' logits have no common scale, so this is the symmetric KL divergence.
            own, other = self.image.log_softmax(dim=1), self.witness.log_softmax(dim=1)
            columns += [((own.exp() - other.exp()) * (own - other)).sum(dim=1), -margins(other, labels)]
        return torch.stack(columns, dim=1)

    def suggestions(self, labels: Tensor) -> Tensor:
        """The class, other than the label, that the probe and the witness point to."""
        others = self.probe if self.witness is None else (self.probe + self.witness) / 2
        return without_labels(others - DISTRUST * self.image, labels).argmax(dim=1)


def shape_for(witness: Classifier | Identity, shape: tuple[int, ...]) -> tuple[int, ...]:
    """What images of this shape become on their way to the witness."""
    own = witness.preprocessing
    return shape if own is None else own.shape


def shown_to(witness: Classifier, images: Tensor) -> Tensor:
    """The model's pixels at the witness's own size, with its own channels, and where it takes them."""
    images = images.to(witness.device or "cpu")  # a plain function has no device, and gets the processor's
    channels, *size = shape_for(witness, images.shape[1:])
    if list(images.shape[2:]) != size:
        images = functional.interpolate(images, size, mode="bilinear", antialias=True)
    if images.shape[1] != channels:
        images = images.mean(dim=1, keepdim=True).expand(-1, channels, -1, -1)
    return images


def witness_logits(
    witness: Classifier, images: Tensor, classes: int, logits: Precision = Classifier.rough_logits
) -> Tensor:
    """The witness's logits for the model's pixels."""
    if (found := logits(witness, shown_to(witness, images))).shape[1] != classes:
        raise ModelError(
            f'"{witness.name}" has {found.shape[1]:,} classes and the model has {classes:,}. '
            "A witness or its stand-in needs the model's classes, in the same order."
        )
    return found.to(images.device, torch.float64)
