"""An 8-bit copy of a convolutional network, for many near-copies of one image.

Ranges fixed in advance fail on adversarial images, whose activations are several times the usual size.
So the ranges are taken from the image at hand.
"""

import math
from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx, nn

from eigentilt.vision.acceleration.convolution import MOST_SHAPES, FusedConvolution

LEAST_CHANNELS = 16  # the first layer sees the perturbation itself, and is too narrow to gain from 8 bits


class Grid(NamedTuple):
    """value = step · (level − zero), for levels from 0 to 255."""

    step: float
    zero: int

    @classmethod
    def covering(cls, values: Tensor) -> "Grid":
        low, high = float(values.amin()), float(values.amax())
        zero = 128 if low < 0 else 0
        step = max(high, -low, 1e-12) / (255 - zero)
        # oneDNN compiles a kernel for each step, so steps are rounded up to a few values.
        return cls(2 ** (math.ceil(4 * math.log2(step)) / 4), zero)


# For each layer, the grids of its inputs and its output. They belong to an image, not to the network.
_grids: ContextVar[dict[nn.Module, list[Grid]]] = ContextVar("grids")


class Levels(NamedTuple):
    """Activations on their way from one 8-bit convolution to the next."""

    levels: Tensor
    grid: Grid


class QuantisedConvolution(nn.Module):
    def __init__(self, fused: FusedConvolution, *, gives_levels: bool, owns_residual: bool) -> None:
        super().__init__()
        self.fused, self.gives_levels, self.owns_residual = fused, gives_levels, owns_residual
        weight = fused.weight.float()
        self.weight_steps = weight.abs().amax(dim=(1, 2, 3)).clamp(min=1e-20) / 127
        self.weight = (weight / self.weight_steps[:, None, None, None]).round().to(torch.int8)
        self.weight_zeros = torch.zeros(len(weight), dtype=torch.long)
        self.bias = None if fused.bias is None else fused.bias.float()
        padding, stride, dilation, groups = fused.geometry
        # A strided 1 × 1 convolution is up to five times faster on input that is thinned beforehand.
        thin = weight.shape[2:] == (1, 1) and not any(padding)
        self.thinning = stride if thin else (1, 1)
        self.geometry = ((1, 1) if thin else stride, padding, dilation, groups)
        self.packed = lru_cache(MOST_SHAPES)(self._pack)

    def _pack(self, shape: torch.Size, zero: int) -> Any:
        return torch.ops.onednn.qconv_prepack(
            self.weight, self.weight_steps, 1.0, zero, *self.geometry, shape
        )

    def forward(self, *inputs: Tensor | Levels) -> Tensor | Levels:
        if not (grids := _grids.get().setdefault(self, [])):
            result: Tensor = self.fused(*inputs)
            grids += [Grid.covering(values) for values in (*inputs, result) if isinstance(values, Tensor)]
            return result

        ops, (levels, grid) = torch.ops.onednn, _as_levels(inputs[0], grids[0])
        levels = levels[:, :, :: self.thinning[0], :: self.thinning[1]].contiguous(
            memory_format=torch.channels_last
        )
        source = (levels, *grid, self.packed(levels.shape, grid.zero), self.weight_steps, self.weight_zeros)
        dtype = self.fused.weight.dtype
        output = (*grids[-1], None) if self.gives_levels else (1.0, 0, dtype)
        activation: tuple[Any, ...] = ("relu" if self.fused.relu else "none", [], "")
        if len(inputs) == 1:
            result = ops.qconv_pointwise(*source, self.bias, *self.geometry, *output, *activation)
        else:
            if self.gives_levels:
                total, total_grid = _as_levels(inputs[1], grids[1])
            else:
                total, total_grid = _as_values(inputs[1], dtype), Grid(1.0, 0)
            total = total if self.owns_residual else total.clone()  # the sum is made in place
            result = ops.qconv2d_pointwise.binary(
                *source, total, self.bias, *self.geometry, *output, *total_grid, "sum", 1.0, *activation
            )
        return Levels(result, grids[-1]) if self.gives_levels else result


def with_quantised_convolutions(network: fx.GraphModule) -> fx.GraphModule | None:
    """Rewrite a fused network in place. None if too few convolutions feed each other directly to gain."""
    order = {node: place for place, node in enumerate(network.graph.nodes)}
    layers = {node: network.get_submodule(node.target) for node in order if node.op == "call_module"}
    chosen = {
        node: layer
        for node, layer in layers.items()
        if isinstance(layer, FusedConvolution) and layer.weight.shape[1] >= LEAST_CHANNELS
    }
    inner = {node for node in chosen if node.users.keys() <= chosen.keys()}
    if 2 * len(inner) <= sum(isinstance(layer, FusedConvolution) for layer in layers.values()):
        return None
    for node, layer in chosen.items():
        residual = node.all_input_nodes[-1]
        owned = (
            residual in inner
            and residual is not node.args[0]
            and max(residual.users, key=order.__getitem__) is node
        )
        network.add_submodule(
            node.target, QuantisedConvolution(layer, gives_levels=node in inner, owns_residual=owned)
        )
    return network


def with_ranges_of(example: Tensor, forward: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """`forward` for images like `example`, which it first runs unquantised to see the ranges."""
    grids: dict[nn.Module, list[Grid]] = {}

    def with_grids(images: Tensor) -> Tensor:
        token = _grids.set(grids)
        try:
            return forward(images)
        finally:
            _grids.reset(token)

    with_grids(example)
    return with_grids


def _as_levels(values: Tensor | Levels, grid: Grid) -> Levels:
    if isinstance(values, Levels):
        return values
    return Levels(values.float().div(grid.step).add_(grid.zero + 0.5).clamp_(0, 255).to(torch.uint8), grid)


def _as_values(values: Tensor | Levels, dtype: torch.dtype) -> Tensor:
    if isinstance(values, Levels):
        return values.levels.float().sub_(values.grid.zero).mul_(values.grid.step).to(dtype)
    return values
