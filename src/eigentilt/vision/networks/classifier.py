"""A user's network, behind one interface: images in [0, 1] to logits."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from eigentilt.errors import ModelError
from eigentilt.vision.networks.fast_path import (
    ALLOWED_ERROR,
    ONE_AT_A_TIME,
    FastPaths,
    Forward,
    fastest_dtype,
    logits_of,
    one_row_each,
)
from eigentilt.vision.networks.identity import Identity, fixed_pattern, sha256_of, state_of, weights_of
from eigentilt.vision.networks.quantised import with_ranges_of
from eigentilt.vision.preprocessing import Preprocessing
from eigentilt.vision.tensors import margins

Derived = TypeVar("Derived")


class Classifier:
    """Wraps any callable that returns logits, or an object with `.logits`.

    Images are normalised with `mean` and `std` before the call. `preprocessing` is needed only to
    read files. A module is never changed: the fast paths run on copies. Images are sent to `device`, by
    default that of the module's weights, and their logits come back to where they were.
    """

    def __init__(
        self,
        module: Callable[[Tensor], Any],
        *,
        mean: float | Sequence[float] = 0.0,
        std: float | Sequence[float] = 1.0,
        preprocessing: Preprocessing | None = None,
        class_names: Sequence[str] | None = None,
        name: str | None = None,
        device: torch.device | None = None,
    ) -> None:
        if not callable(module):
            raise ModelError(f"A classifier needs a module or a function, not a {type(module).__name__}.")
        self.module = module
        self.mean, self.std = (_per_channel(values) for values in (mean, std))
        if min(self.std) <= 0:
            raise ModelError(f"std must be positive, not {std}.")
        self.preprocessing = preprocessing
        self.class_names = class_names
        self.name = name or getattr(module, "__name__", type(module).__name__)
        self._device = device
        self._state: list[object] = []
        self._derived: dict[Hashable, Any]
        self._paths: FastPaths
        self.refresh()

    @property
    def device(self) -> torch.device | None:
        """None for a function, which takes its images wherever they are."""
        weights = self.module.parameters() if isinstance(self.module, nn.Module) else ()
        return self._device or next((weight.device for weight in weights), None)

    @property
    def settings(self) -> str:
        """For a person to check against the network's training."""
        size = "{} × {} pixels, ".format(*self.preprocessing.size) if self.preprocessing else ""
        mean, std = (",".join(f"{value:g}" for value in values) for values in (self.mean, self.std))
        return f"{size}mean {mean}, std {std}"

    def __call__(self, images: Tensor) -> Tensor:
        """The module's own logits. Gradients flow through them."""
        return _checked(self._plain(self._normalised(images)))

    @torch.no_grad()
    def logits(self, images: Tensor) -> Tensor:
        """Float32 logits, faster. The top class is the one that the module gives each image alone."""
        inputs = self._normalised(images)
        logits = _checked(self._paths.floating(torch.float32, inputs)(inputs)).clone()
        doubt = 10 * ALLOWED_ERROR[torch.float32] * logits.abs().amax(dim=1)
        for index in (margins(logits, logits.argmax(dim=1)) <= doubt).nonzero()[:, 0].tolist():
            logits[index] = self._plain(inputs[index : index + 1])[0]
        return logits

    def rough_logits(self, images: Tensor) -> Tensor:
        """Logits in the processor's fastest precision, with gradients if the images ask for them."""
        inputs = self._normalised(images)
        with torch.set_grad_enabled(inputs.requires_grad):
            return _checked(self._paths.floating(fastest_dtype(), inputs)(inputs))

    @torch.no_grad()
    def labels(self, images: Tensor, rough: Tensor) -> Tensor:
        """The float32 labels, given `rough_logits`. Only a margin within their error costs another pass."""
        labels, shape = rough.argmax(dim=1), images.shape[1:]
        least, share = self.remembered(("doubt", shape), lambda: self._paths.doubt(self._example(shape)))
        doubt = (share * rough.abs().amax(dim=1)).clamp(min=least)
        for index in (margins(rough, labels) <= doubt).nonzero()[:, 0].tolist():
            labels[index] = self.logits(images[index : index + 1]).argmax()
        return labels

    @torch.no_grad()
    def suits_threads(self, image_shape: tuple[int, ...]) -> bool:
        """Whether several threads can usefully call `logits`, `rough_logits` and `labels` at once."""
        return self._paths.is_pure(self._example(image_shape))

    def rough_paths(self, image: Tensor) -> list[Callable[[], Forward]]:
        """For near-copies of `image`, how to set up each faster way to logits, the cheapest first."""
        example = self._normalised(image[None])
        if (quantised := self._paths.quantised(example)) is None:
            return [lambda: self.rough_logits]

        def eight_bits() -> Forward:
            forward = with_ranges_of(example, quantised)
            return lambda images: forward(self._normalised(images))

        return [eight_bits, lambda: self.rough_logits]

    def class_name(self, label: int) -> str | None:
        return None if self.class_names is None else self.class_names[label]

    def described(self, label: int) -> str:
        name = self.class_name(label)
        return f"{name} ({label})" if name else f"class {label}"

    def refresh(self) -> None:
        """Drop what was derived from a module that has changed since. Each public entry calls this."""
        if isinstance(self.module, nn.Module):
            _refuse_unusable(self.module)
        state = state_of(self.module)
        if not state or state != self._state:
            self._paths, self._derived = FastPaths(self.module, self._plain), {}
            self._state = state

    def remembered(self, key: Hashable, derive: Callable[[], Derived]) -> Derived:
        """What `derive` gives, worked out once until the module changes."""
        if key not in (known := self._derived):
            known[key] = derive()
        found: Derived = known[key]
        return found

    def response(self, image_shape: tuple[int, ...]) -> Tensor:
        """The module's own logits for a fixed pattern."""
        return _checked(self._paths.reference(self._example(image_shape)))[0]

    def identity(self, image_shape: tuple[int, ...]) -> Identity:
        settings = (self.mean, self.std, self.preprocessing)

        def derive() -> Identity:
            response = tuple(self.response(image_shape)[:16].tolist())
            return Identity(self.name, sha256_of(weights_of(self.module)), *settings, response)

        return self.remembered(("identity", image_shape, *settings), derive)

    def _example(self, image_shape: tuple[int, ...]) -> Tensor:
        return self._normalised(fixed_pattern(image_shape).to(self.device))

    def _normalised(self, images: Tensor) -> Tensor:
        if {len(self.mean), len(self.std)} - {1, images.shape[1]}:
            raise ModelError(
                f'The images have {images.shape[1]} channels, which "{self.name}" does not take.'
            )
        mean, std = (images.new_tensor(values)[:, None, None] for values in (self.mean, self.std))
        return (images - mean) / std

    def _plain(self, inputs: Tensor) -> Tensor:
        try:
            # A copy, since a module may edit its input in place.
            copy = inputs.to(device=self.device, memory_format=torch.contiguous_format, copy=True)
            with ONE_AT_A_TIME:
                logits = logits_of(self.module(copy))
        except Exception as error:  # a user's code, or its runtime, has errors of its own
            raise ModelError(
                f'"{self.name}" gave no logits for images of shape {tuple(inputs.shape)}: {error}'
            ) from error
        return one_row_each(logits, inputs).to(inputs.device)


def ready(model: object) -> Classifier:
    """The check at each public entry."""
    if not isinstance(model, Classifier):
        raise ModelError(f"Wrap the {type(model).__name__} first: vision.Classifier(module, mean=…, std=…).")
    model.refresh()
    return model


def _per_channel(values: float | Sequence[float]) -> tuple[float, ...]:
    """To float32's digits, so that a list and a tensor of the same numbers compare equal."""
    return tuple(float(str(value)) for value in torch.as_tensor(values).float().flatten().numpy())


def _refuse_unusable(module: nn.Module) -> None:
    if any(weight.is_floating_point() and weight.dtype != torch.float32 for weight in module.parameters()):
        raise ModelError("Labels are those of the float32 model. Call .float() on the module.")
    for layer in module.modules():
        if layer.training and any(part in type(layer).__name__ for part in ("BatchNorm", "Drop")):
            raise ModelError("The module is in training mode, where its answers vary. Call .eval() on it.")


def _checked(logits: Tensor) -> Tensor:
    if not logits.isfinite().all():
        raise ModelError("The classifier gave logits that are not finite.")
    if logits.min() >= 0 and ((logits.sum(dim=1) - 1).abs() < 1e-5).all():
        raise ModelError("The classifier gives probabilities. Pass it without its final softmax.")
    return logits
