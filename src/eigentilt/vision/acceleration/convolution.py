"""oneDNN's convolution with post-operations, as torch.compile emits it, without the compiler."""

from functools import cached_property, lru_cache
from typing import Any

import torch
from torch import Tensor, nn

MOST_SHAPES = 4  # packed copies of its weights that a layer keeps


class PackedWeights:
    """The best weight layout depends on the input's shape and the count of threads.

    A wrong one is redone on every call, which doubles the time.
    """

    def __init__(self, weight: Tensor, geometry: tuple[Any, ...]) -> None:
        pack = torch.ops.mkldnn._reorder_convolution_weight
        self._packed = lru_cache(MOST_SHAPES)(lambda shape, threads: pack(weight, *geometry, shape))

    def for_shape(self, shape: torch.Size) -> Any:
        """Batches of two or more share a copy, since an attack's batch shrinks through every size."""
        return self._packed((1 if shape[0] == 1 else 4, *shape[1:]), torch.get_num_threads())


class FusedConvolution(nn.Module):
    """A convolution with the residual sum and the ReLU after it. Gradients flow to its inputs only."""

    def __init__(self, convolution: nn.Conv2d, *, relu: bool) -> None:
        super().__init__()
        self.weight, self.bias = convolution.weight, convolution.bias
        self.geometry: tuple[Any, ...] = (
            convolution.padding,
            convolution.stride,
            convolution.dilation,
            convolution.groups,
        )
        self.relu = relu
        self._packed = PackedWeights(self.weight, self.geometry)

    def forward(self, *inputs: Tensor) -> Any:
        if torch.is_grad_enabled() and any(values.requires_grad for values in inputs):
            return _WithGradient.apply(self, *inputs)
        activation = "relu" if self.relu else "none"
        if len(inputs) == 1 and self._is_dense(inputs[0].shape):
            dense: tuple[Any, ...] = (
                inputs[0].flatten(1),
                self._dense_weights,
                self.bias,
                activation,
                [],
                "",
            )
            # Not a view, which autograd would forbid the next layer to edit in place.
            return torch.ops.mkldnn._linear_pointwise(*dense)[:, :, None, None].clone()
        convolve = torch.ops.mkldnn._convolution_pointwise
        operands = (self._packed.for_shape(inputs[0].shape), self.bias, *self.geometry)
        if len(inputs) == 1:
            return convolve(*inputs, *operands, activation, [], "")
        return convolve.binary(*inputs, *operands, "add", 1.0, "relu" if self.relu else None, [], "")

    def backward(self, upstream: Tensor, shape: torch.Size) -> Any:
        """The gradient at an input of this shape, from the gradient before the ReLU."""
        padding, stride, dilation, groups = self.geometry
        if self._is_dense(shape):
            return nn.functional.linear(upstream.flatten(1), self.weight.flatten(1).T).view(shape)
        if self._mirrored is None:
            example = torch.empty(shape, dtype=upstream.dtype, memory_format=torch.channels_last)
            settings = (stride, padding, dilation, False, [0, 0], groups, [True, False, False])
            return torch.ops.aten.convolution_backward(upstream, example, self.weight, None, *settings)[0]
        packed, geometry = self._mirrored
        result = torch.ops.mkldnn._convolution_pointwise(
            upstream, packed.for_shape(upstream.shape), None, *geometry, "none", [], ""
        )
        if result.shape == shape:
            return result
        spread = torch.empty(shape, dtype=result.dtype, memory_format=torch.channels_last).zero_()
        spread[:, :, :: stride[0], :: stride[1]] = result
        return spread

    def _is_dense(self, shape: torch.Size) -> bool:
        """A kernel that covers its whole input is a linear layer, and too large to pack for each shape."""
        return shape[1:] == self.weight.shape[1:] and not any(self.geometry[0])

    @cached_property
    def _dense_weights(self) -> Any:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight.flatten(1), 4)

    @cached_property
    def _mirrored(self) -> tuple[PackedWeights, tuple[Any, ...]] | None:
        """Where the gradient is itself a convolution, its weights can be packed once too."""
        padding, stride, dilation, groups = self.geometry
        size = self.weight.shape[2:]
        rest = [step * (side - 1) - pad for step, side, pad in zip(dilation, size, padding, strict=True)]
        if groups != 1 or min(rest) < 0 or (max(stride) > 1 and max(size) > 1):
            return None
        geometry = (rest, (1, 1), dilation, 1)
        return PackedWeights(self.weight.transpose(0, 1).flip(2, 3), geometry), geometry


class _WithGradient(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, layer: FusedConvolution, *inputs: Tensor) -> Any:
        result = layer(*inputs)
        context.layer, context.shape, context.has_residual = layer, inputs[0].shape, len(inputs) == 2
        context.save_for_backward(result if layer.relu else None)
        return result

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> Any:
        upstream = upstream.contiguous(memory_format=torch.channels_last)
        if context.layer.relu:
            upstream = torch.ops.aten.threshold_backward(upstream, *context.saved_tensors, 0)
        gradient = context.layer.backward(upstream, context.shape)
        return (None, gradient, upstream) if context.has_residual else (None, gradient)
