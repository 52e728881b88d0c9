"""Shortest steps in L2 to the decision boundary, which DeepFool and Carlini–Wagner are made of."""

from functools import partial

import torch
from torch import Tensor

from eigentilt.vision.attacks.common.criterion import Criterion
from eigentilt.vision.attacks.common.levels import bracket, lengths, per_image, to_levels
from eigentilt.vision.attacks.common.loop import attack_loop
from eigentilt.vision.attacks.common.tangent import Tangent
from eigentilt.vision.networks.classifier import Classifier
from eigentilt.vision.tensors import without_labels


class Walk:
    """Images on their way to the boundary.

    The shortest change is far below one level in every value, so rounding it afterwards would erase it.
    The changes are therefore kept exact, while the model is asked about their rounded images, and each
    step is sized by what it gains once rounded.
    """

    def __init__(
        self, model: Classifier, images: Tensor, criterion: Criterion, candidates: int, rounded: bool
    ) -> None:
        self._model, self._images, self._criterion, self._rounded = model, images, criterion, rounded
        self._candidates = candidates if criterion.targets is None else 1
        self.changes = torch.zeros_like(images)

    def attempts(self) -> Tensor:
        return self._shown(self._images + self.changes)

    def step(self, rows: Tensor, attempts: Tensor, tangent: Tangent, wanted: Tensor) -> Tensor:
        """Add to the changes until the tangent at `images` promises the wanted gain over them."""
        if self._candidates > 1:
            gradient, wanted = self._nearest_rival(tangent, self._criterion.labels[rows], wanted)
            self._candidates = 1  # after one step toward it, the nearest rival is also the strongest
        else:
            gradient = -tangent.gradient(self._criterion[rows].shortfall)
        start = self._images[rows] + self.changes[rows]

        def gains_enough(step: Tensor) -> Tensor:
            return self._shown(start + step).sub_(attempts).mul_(gradient).sum(dim=(1, 2, 3)) >= wanted

        self.changes[rows] = (start + bracket(gradient, gains_enough)[1]).clamp(0, 1) - self._images[rows]
        return self.attempts()[rows]

    def cross(self, steps: int, overshoot: float) -> Tensor:
        def step(rows: Tensor, attempts: Tensor, tangent: Tangent, wanted: Tensor) -> Tensor:
            return self.step(rows, attempts, tangent, (1 + overshoot) * wanted)

        return attack_loop(self._model, self._criterion, self.attempts(), step, steps)

    def _shown(self, exact: Tensor) -> Tensor:
        return to_levels(exact) if self._rounded else exact.clamp(0, 1)

    def _nearest_rival(self, tangent: Tangent, labels: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
        """The gradient of the class whose boundary is nearest, and the gain that it needs."""
        count = min(self._candidates, tangent.logits.shape[1] - 1)
        rivals = without_labels(tangent.logits, labels).topk(count)
        gradient, gain, nearest = torch.zeros_like(self._images), wanted, torch.full_like(wanted, torch.inf)
        for logits, classes in zip(rivals.values.T, rivals.indices.T, strict=True):
            own_gradient = tangent.gradient(partial(_lead, classes, labels))
            own_gain = wanted + rivals.values[:, 0] - logits
            distance = own_gain / lengths(own_gradient)
            nearer = distance < nearest
            gradient = own_gradient.where(per_image(nearer), gradient)
            gain, nearest = own_gain.where(nearer, gain), distance.where(nearer, nearest)
        return gradient, gain


def _lead(classes: Tensor, labels: Tensor, logits: Tensor) -> Tensor:
    return logits.gather(1, classes[:, None]) - logits.gather(1, labels[:, None])
