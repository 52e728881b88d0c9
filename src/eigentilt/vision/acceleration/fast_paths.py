"""Faster copies of a network for this processor, each checked against the original before it is used."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from threading import RLock
from typing import Any, cast

import torch
from torch import Tensor, fx, nn

from eigentilt.vision.acceleration.fusion import (
    Network,
    final_linear_layer,
    folded,
    frozen_copy,
    with_fused_convolutions,
)
from eigentilt.vision.acceleration.quantised import with_quantised_convolutions, with_ranges_of
from eigentilt.vision.acceleration.tolerances import ALLOWED_ERROR, NEAR_TIE, RMS_ERRORS_ON_A_PATTERN
from eigentilt.vision.networks.identity import hooks_on

logger = logging.getLogger(__name__)
Forward = Callable[[Tensor], Tensor]
LogitsOf = Callable[[nn.Module, Tensor], Tensor]
# Smaller networks gain nothing that would pay for the copies.
LEAST_PARAMETERS = 1_000_000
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

    def __init__(self, network: object, name: str, plain: Forward, logits_of: LogitsOf) -> None:
        """Whatever is not a module, None included, always runs as `plain`."""
        self._name, self._plain, self._logits_of = name, plain, logits_of
        self._network = network if isinstance(network, nn.Module) and _worth_copying(network, name) else None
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
                with self._attempt("8-bit"):
                    if network := with_quantised_convolutions(with_fused_convolutions(_cast(graph, dtype))):
                        forward = _forward(network, dtype, self._logits_of)
                        self._require_same(with_ranges_of(example, forward), example, torch.int8)
                        self._quantised[key] = forward
        return self._quantised[key]

    def is_pure(self, example: Tensor) -> bool:
        """Whether the fastest precision runs as a traced graph, which keeps no state. It sets that up."""
        return self.floating(fastest_dtype(), example) in self._traced

    def tolerance(self, example: Tensor) -> tuple[float, float]:
        """The margins that the fastest precision can't vouch for: in logits, and as a share of them."""
        forward = self.floating(dtype := fastest_dtype(), example)
        if forward is self._plain or dtype == torch.float32:
            return 0.0, NEAR_TIE[torch.float32]
        error = (forward(example) - self.reference(example)).square().mean().sqrt()
        return RMS_ERRORS_ON_A_PATTERN * float(error), NEAR_TIE[dtype]

    def _fastest(self, dtype: torch.dtype, example: Tensor) -> Forward:
        if self._network is None:
            return self._plain
        for layout, source, rewrite in (
            ("fused", self._folded, with_fused_convolutions),
            ("folded", self._folded, _channels_last),
            ("channels-last", self._network, _channels_last),
        ):
            if source is not None:
                with self._attempt(f"{layout} {dtype}"):
                    forward = _forward(rewrite(_cast(cast(Any, source), dtype)), dtype, self._logits_of)
                    self._require_same(forward, example, dtype)
                    if isinstance(source, fx.GraphModule):
                        self._traced.add(forward)
                    return forward
        logger.warning('"%s" runs without acceleration, since no %s copy of it works.', self._name, dtype)
        return self._plain

    def _require_same(self, forward: Forward, example: Tensor, precision: torch.dtype) -> None:
        expected = self.reference(example := example[:1].detach())
        error = (forward(example) - expected).abs().max()
        if not error <= ALLOWED_ERROR[precision] * expected.abs().max():
            raise ArithmeticError(f"its logits stray by {error:.2g}")

    @cached_property
    def _folded(self) -> fx.GraphModule | None:
        if self._network is not None:
            with self._attempt("traced"):
                return folded(self._network)
        return None

    @contextmanager
    def _attempt(self, kind: str) -> Iterator[None]:
        try:
            with torch.inference_mode(False), torch.no_grad():  # the copies must be ordinary tensors
                yield
        except Exception as error:  # a user's network can fail to be traced, copied or cast in any way
            logger.info('"%s" has no %s copy, and falls back to a slower path: %r', self._name, kind, error)


def _worth_copying(network: nn.Module, name: str) -> bool:
    weights = list(network.parameters())
    if not all(weight.is_cpu for weight in weights) or sum(map(torch.numel, weights)) < LEAST_PARAMETERS:
        return False
    if has_hooks := any(map(hooks_on, network.modules())):
        logger.info('"%s" runs without acceleration, since fusing its layers would drop their hooks.', name)
    return not has_hooks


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
