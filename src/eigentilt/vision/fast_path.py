"""Faster copies of a network for this processor, each checked against the original before it is used."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, fx, nn

from eigentilt.vision.fusion import folded, with_fused_convolutions

Forward = Callable[[Tensor], Tensor]
# Smaller networks gain nothing that would pay for the copies.
LEAST_PARAMETERS = 1_000_000
# How far a copy's logits may stray, as a share of the largest one.
ALLOWED_ERROR = {torch.float32: 2e-5, torch.bfloat16: 0.1}


def fastest_dtype() -> torch.dtype:
    """bfloat16 where the processor has instructions for it. Emulated, it is slower than float32."""
    features = torch.cpu.get_capabilities()
    native = any(features.get(name) for name in ("avx512_bf16", "amx_bf16"))
    return torch.bfloat16 if native and torch.ops.mkldnn._is_mkldnn_bf16_supported() else torch.float32


def logits_of(output: Any) -> Tensor:
    return torch.as_tensor(getattr(output, "logits", output)).float()


class FastPaths:
    """The copies of one network with one set of weights, built as they are needed."""

    def __init__(self, network: Callable[[Tensor], Any], plain: Forward) -> None:
        self._network, self._plain = network, plain
        self._paths: dict[tuple[torch.dtype, bool, torch.Size], Forward] = {}

    def get(self, dtype: torch.dtype, example: Tensor, *, gradients: bool = False) -> Forward:
        """The fastest copy that reproduces the original on `example`, or else the original."""
        key = (dtype, gradients, example.shape[1:])
        if key not in self._paths:
            # Whatever mode the caller is in, the copies must be ordinary tensors.
            with torch.inference_mode(False), torch.no_grad():
                self._paths[key] = self._first_that_works(dtype, example.detach().clone(), gradients)
        return self._paths[key]

    def _first_that_works(self, dtype: torch.dtype, example: Tensor, gradients: bool) -> Forward:
        for build in self._candidates(dtype, gradients):
            # A user's network can fail to be traced, copied or cast in any way at all.
            with suppress(Exception):
                forward = _forward(build(), dtype)
                expected = self._plain(example[:1])
                if (forward(example)[:1] - expected).abs().max() <= ALLOWED_ERROR[
                    dtype
                ] * expected.abs().max():
                    return forward
        return self._plain

    def _candidates(self, dtype: torch.dtype, gradients: bool) -> Iterator[Callable[[], nn.Module]]:
        network = self._network
        if not isinstance(network, nn.Module):
            return
        weights = list(network.parameters())
        ordinary = all(weight.is_cpu and weight.dtype == torch.float32 for weight in weights)
        if not ordinary or sum(weight.numel() for weight in weights) < LEAST_PARAMETERS:
            return
        if (graph := self._folded) is not None:
            if not gradients:
                yield lambda: with_fused_convolutions(_cast(graph, dtype))
            yield lambda: _cast(graph, dtype, channels_last=True)
        yield lambda: _cast(network, dtype, channels_last=True)

    @cached_property
    def _folded(self) -> fx.GraphModule | None:
        assert isinstance(self._network, nn.Module)
        with suppress(Exception):
            return folded(self._network)
        return None


def _cast(network: Any, dtype: torch.dtype, *, channels_last: bool = False) -> Any:
    copy = deepcopy(network).requires_grad_(False).to(dtype)
    return copy.to(memory_format=torch.channels_last) if channels_last else copy


def _forward(network: nn.Module, dtype: torch.dtype) -> Forward:
    return lambda images: logits_of(network(images.to(dtype, memory_format=torch.channels_last)))
