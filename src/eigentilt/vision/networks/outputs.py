"""Whatever a network returns, as N × classes logits."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from eigentilt.vision.host import full_precision

Outputs = Literal["logits", "softmax", "sigmoid"]
Network = Callable[[Tensor], Any]
ACTIVATIONS: dict[str, Outputs] = {
    "softmax": "softmax",
    "special_softmax": "softmax",
    "sigmoid": "sigmoid",
    "special_expit": "sigmoid",
}
NORMS = ("batch_norm", "group_norm", "layer_norm", "rms_norm")
PRODUCTS = ("linear", "conv1d", "conv2d", "matmul", "__matmul__", "mm", "bmm", "addmm", "einsum", "cdist")


@dataclass(frozen=True)
class RawOutput:
    """A network's values for a batch, with a row for each image."""

    values: Tensor
    activation: Outputs | None = None
    """The PyTorch function that gave them, if it was seen."""
    before_activation: Tensor | None = None
    ends_in_norm: bool = False
    """Whether a norm was seen after its last product."""

    def logits(self, outputs: Outputs) -> Tensor:
        """A single logit z becomes the two classes 0 and z."""
        logits = self.values if outputs == "logits" else self._inverted(outputs)
        return torch.cat([torch.zeros_like(logits), logits], dim=1) if logits.shape[1] == 1 else logits

    def _inverted(self, outputs: Outputs) -> Tensor:
        # A probability that has been rounded to 1 has no gradient, and no longer says how sure it was.
        if self.before_activation is not None:
            return self.before_activation
        limits = torch.finfo(torch.float32)
        logs = self.values.clamp(min=limits.tiny).log()
        return logs if outputs == "softmax" else logs - (1 - self.values).clamp(min=limits.eps / 4).log()


def raw_output_of(network: Network, inputs: Tensor, outputs: Outputs | None) -> RawOutput:
    """Unless `outputs` are known to be logits, it looks out for a final softmax or sigmoid."""
    watch = _LastSteps()
    with full_precision(), nullcontext() if outputs == "logits" else watch:
        output = network(inputs)
    values = _rows(output, len(inputs))
    if watch.seen:
        activation, before, after = watch.seen
        if after.numel() == values.numel() and after.reshape(values.shape).to(values).equal(values):
            return RawOutput(values, activation, before.reshape(values.shape).to(values))
    return RawOutput(values, ends_in_norm=watch.last_layer in NORMS)


class _LastSteps(TorchFunctionMode):
    seen: tuple[Outputs, Tensor, Tensor] | None = None
    last_layer = ""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if (name := getattr(func, "__name__", "")) in NORMS + PRODUCTS:
            self.last_layer = name
        elif args and (activation := ACTIVATIONS.get(name)):
            self.seen = activation, args[0], result
        return result


def _rows(output: Any, count: int) -> Tensor:
    logits = getattr(output, "logits", output)
    if hasattr(logits, "last_hidden_state"):
        raise TypeError("it has no classifier head. Load it with AutoModelForImageClassification.")
    if isinstance(logits, dict | tuple):
        raise TypeError(f"it returned a {type(logits).__name__}. Wrap it to return the logits alone.")
    values = torch.as_tensor(logits)
    # squeeze() drops the axis of a lone image or a lone logit, and a convolutional head adds two.
    is_flat = values.shape[:1] == (count,) and all(side == 1 for side in values.shape[2:])
    if not (is_flat or (count == 1 and values.ndim < 2)) or not values.numel():
        raise TypeError(f"it must give N × classes values, but gave {tuple(values.shape)}.")
    if values.numel() == count and not values.is_floating_point():
        raise TypeError("it returned class indices. Return the logits, without the argmax.")
    return values.reshape(count, -1).float()
