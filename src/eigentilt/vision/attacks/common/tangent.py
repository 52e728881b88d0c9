"""A classifier to first order, around a batch of images."""

from collections.abc import Callable

import torch
from torch import Tensor

from eigentilt.errors import ModelError
from eigentilt.vision.networks.classifier import Classifier
from eigentilt.vision.networks.identity import fixed_pattern


class Tangent:
    """One forward pass in the fastest precision, and any number of backward passes through it."""

    def __init__(self, model: Classifier, images: Tensor) -> None:
        self._images = images.clone().requires_grad_()
        with torch.enable_grad():
            self._logits = model.rough_logits(self._images)
        self.logits = self._logits.detach()

    def gradient(self, objective: Callable[[Tensor], Tensor]) -> Tensor:
        """The gradient of a function of the logits that gives one value for each image."""
        with torch.enable_grad():
            (gradient,) = torch.autograd.grad(objective(self._logits).sum(), self._images, retain_graph=True)
        return gradient.nan_to_num(0, 0, 0).contiguous()


def require_gradients(model: Classifier, image: Tensor) -> None:
    model.remembered(("gradients", image.shape), lambda: _try_gradients(model, image))


@torch.inference_mode(False)
def _try_gradients(model: Classifier, image: Tensor) -> None:
    """One image may lie where the model is flat, so a second one is tried before the model is blamed."""
    refusal = f'No gradient flows through "{model.name}", and the attacks need one'
    model.logits(image[None])  # any fault that shows without gradients has another cause
    for example in (image[None], fixed_pattern(image.shape).to(image)):
        try:
            if Tangent(model, example).gradient(lambda logits: logits.amax(dim=1) - logits.amin(dim=1)).any():
                return
        except (ModelError, RuntimeError) as error:
            raise ModelError(
                f"{refusal}. ONNX gives none. In PyTorch, look for no_grad, detach or NumPy."
            ) from error
    raise ModelError(f"{refusal}. Its gradient is zero: look in it for a step that rounds or thresholds.")
