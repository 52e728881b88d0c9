"""Faster copies of a network for this processor, each checked against the original before it is used."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property
from threading import RLock
from typing import Any

import torch
from torch import Tensor, fx, nn

from eigentilt.heap import keep_freed_memory
from eigentilt.vision.acceleration.fusion import (
    Network,
    final_linear_layer,
    folded,
    frozen_copy,
    with_fused_convolutions,
)
from eigentilt.vision.acceleration.quantised import with_quantised_convolutions, with_ranges_of
from eigentilt.vision.networks.identity import hooks_on

Forward = Callable[[Tensor], Tensor]
LogitsOf = Callable[[nn.Module, Tensor], Tensor]
# Smaller networks gain nothing that would pay for the copies.
LEAST_PARAMETERS = 1_000_000
# How far a copy's logits may stray, as a share of the largest one.
ALLOWED_ERROR = {torch.float32: 2e-5, torch.bfloat16: 0.1, torch.int8: 0.5}
# An attack makes the deciding logits far more sensitive than the others, so their error is many RMS errors.
ERRORS_IN_A_MARGIN = 35
# A user's own code may keep state between its steps, and tracing patches every module while it lasts.
ONE_AT_A_TIME = RLock()


def processor_has(*instructions: str) -> bool:
    return any(torch.cpu.get_capabilities().get(name) for name in instructions)


def fastest_dtype() -> torch.dtype:
    """bfloat16 where the processor has instructions for it. Emulated, it is slower than float32."""
    native = processor_has("avx512_bf16", "amx_bf16") and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return torch.bfloat16 if native else torch.float32


class FastPaths:
    """The copies of one network with one set of weights, built as they are needed."""

    def __init__(self, network: Callable[[Tensor], Any], plain: Forward, logits_of: LogitsOf) -> None:
        keep_freed_memory()
        self._plain, self._logits_of = plain, logits_of
        self._network = network if isinstance(network, nn.Module) and _worth_copying(network) else None
        self._floating: dict[tuple[torch.dtype, torch.Size], Forward] = {}
        self._traced: set[Forward] = set()
        self._quantised: dict[torch.Size, Forward | None] = {}
        self._reference: tuple[Tensor, Tensor] | None = None

    @torch.no_grad()
    def reference(self, example: Tensor) -> Tensor:
        """The original's logits. The latest are kept, since every check at start-up asks for the same."""
        if (known := self._reference) is None or not known[0].cpu().equal(example.cpu()):
            known = self._reference = example.clone(), self._plain(example).clone()
        return known[1]

    def floating(self, dtype: torch.dtype, example: Tensor) -> Forward:
        """The fastest copy that reproduces the original on `example`, or else the original."""
        key = (dtype, example.shape[1:])
        if key not in self._floating:
            with ONE_AT_A_TIME:
                if key not in self._floating:
                    self._floating[key] = self._fastest(dtype, example)
        return self._floating[key]

    def quantised(self, example: Tensor) -> Forward | None:
        """An 8-bit copy, to be run through `with_ranges_of`, if the processor and the network suit one."""
        key, dtype = example.shape[1:], fastest_dtype()
        if key not in self._quantised:
            self._quantised[key] = None
            # Without these instructions, 8-bit products overflow and gain little.
            if processor_has("avx512_vnni", "avx_vnni") and (graph := self._folded):
                with _attempt():
                    if network := with_quantised_convolutions(with_fused_convolutions(_cast(graph, dtype))):
                        forward = _forward(network, dtype, self._logits_of)
                        if self._reproduces(with_ranges_of(example, forward), example, torch.int8):
                            self._quantised[key] = forward
        return self._quantised[key]

    def is_pure(self, example: Tensor) -> bool:
        """Whether the fastest precision runs as a traced graph, which keeps no state. It sets that up."""
        return self.floating(fastest_dtype(), example) in self._traced

    def tolerance(self, example: Tensor) -> tuple[float, float]:
        """The margins that the fastest precision can't vouch for: in logits, and as a share of them."""
        forward = self.floating(dtype := fastest_dtype(), example)
        if forward is self._plain or dtype == torch.float32:
            return 0.0, 10 * ALLOWED_ERROR[torch.float32]
        error = (forward(example) - self.reference(example)).square().mean().sqrt()
        return ERRORS_IN_A_MARGIN * float(error), ALLOWED_ERROR[dtype] / 2

    def _fastest(self, dtype: torch.dtype, example: Tensor) -> Forward:
        for build in self._candidates(dtype):
            with _attempt():
                if self._reproduces(
                    forward := _forward(copy := build(), dtype, self._logits_of), example, dtype
                ):
                    if isinstance(copy, fx.GraphModule):
                        self._traced.add(forward)
                    return forward
        return self._plain

    def _reproduces(self, forward: Forward, example: Tensor, precision: torch.dtype) -> bool:
        example = example[:1].detach()
        expected = self.reference(example)
        return bool(
            (forward(example) - expected).abs().max() <= ALLOWED_ERROR[precision] * expected.abs().max()
        )

    def _candidates(self, dtype: torch.dtype) -> Iterator[Callable[[], nn.Module]]:
        if (network := self._network) is None:
            return
        if graph := self._folded:
            yield lambda: with_fused_convolutions(_cast(graph, dtype))
            yield lambda: _channels_last(_cast(graph, dtype))
        yield lambda: _channels_last(_cast(network, dtype))

    @cached_property
    def _folded(self) -> fx.GraphModule | None:
        if self._network is not None:
            with _attempt():
                return folded(self._network)
        return None


@contextmanager
def _attempt() -> Iterator[None]:
    """A user's network can fail to be traced, copied or cast in any way; a slower path then takes over.

    Whatever mode the caller is in, the copies must be ordinary tensors.
    """
    with torch.inference_mode(False), torch.no_grad(), suppress(Exception):
        yield


def _worth_copying(network: nn.Module) -> bool:
    weights = list(network.parameters())
    # Fusing layers would drop their hooks.
    ordinary = all(weight.is_cpu for weight in weights) and not any(map(hooks_on, network.modules()))
    return ordinary and sum(weight.numel() for weight in weights) >= LEAST_PARAMETERS


def _cast(network: Network, dtype: torch.dtype) -> Network:
    copy = frozen_copy(network, dtype)
    if isinstance(network, fx.GraphModule) and (name := final_linear_layer(network)):
        # In bfloat16 the largest logits would be rounded by more than all the other layers move them.
        copy.set_submodule(
            name, nn.Sequential(_ToFloat(), frozen_copy(network.get_submodule(name), torch.float32))
        )
    return copy.requires_grad_(False)


class _ToFloat(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return features.float()


def _channels_last(network: nn.Module) -> nn.Module:
    for weight in network.parameters():
        if weight.ndim == 4:
            weight.data = weight.data.contiguous(memory_format=torch.channels_last)
    return network


def _forward(network: nn.Module, dtype: torch.dtype, logits_of: LogitsOf) -> Forward:
    def forward(images: Tensor) -> Tensor:
        with nullcontext() if isinstance(network, fx.GraphModule) else ONE_AT_A_TIME:
            return logits_of(network, images.to(dtype, memory_format=torch.channels_last, copy=True))

    return forward
