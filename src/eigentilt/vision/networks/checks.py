"""The usual mistakes in a user's model, each named before any work is done."""

import random
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from eigentilt.errors import ModelError
from eigentilt.vision.networks.outputs import Outputs, RawOutput

Ask = Callable[[Tensor], RawOutput]
# As shares of the largest logit. Dynamic quantisation makes answers depend on their batch a little.
ROUNDING, BATCH_EFFECT = 1e-4, 0.05
REPEATS = 16  # a random flip goes unseen in one run of 65,536
EXTREMES = (30.0, -30.0, 1000.0, -1000.0)  # factors on the input, which drive logits out of [0, 1]
NARROWEST_EMBEDDING = 32  # fewer outputs than this are taken to be classes


def require_inference_ready(module: nn.Module) -> None:
    if any(weight.is_floating_point() and weight.dtype != torch.float32 for weight in module.parameters()):
        raise ModelError("Labels are those of the float32 model. Call .float() on the module.")
    for layer in module.modules():
        if layer.training and any(part in type(layer).__name__ for part in ("BatchNorm", "Drop")):
            raise ModelError("The module is in training mode, where its answers vary. Call .eval() on it.")


def output_for_pair(ask: Ask, pair: Tensor) -> RawOutput:
    try:
        return ask(pair)
    except ModelError as error:
        ask(pair[:1])  # if this fails too, the batch is not the cause
        raise ModelError(f"{error} It works on one image, but must take a batch of any size.") from error


def kind_of_outputs(ask: Ask, pair: Tensor, output: RawOutput, stated: Outputs | None, name: str) -> Outputs:
    """Whether the network gives logits or probabilities. `output` is its answer to `pair`."""
    if stated == "logits" or not output.values.isfinite().all():
        return "logits"
    if not _are_shares(output.values):
        if stated:
            raise ModelError(
                f'"{name}" gives values outside [0, 1], which no {stated} does. Its outputs are logits.'
            )
        return "logits"
    adds_up = output.values.shape[1] > 1 and bool(((output.values.sum(dim=1) - 1).abs() < 2e-3).all())
    if stated == "softmax" and not adds_up:
        raise ModelError(f'The outputs of "{name}" do not add up to 1, as those of a softmax would.')
    if known := stated or output.activation:
        return known
    for factor in EXTREMES:
        with suppress(ModelError):  # it may refuse such inputs
            if (values := ask(factor * pair).values).isfinite().all() and not _are_shares(values):
                return "logits"
    if adds_up:
        return "softmax"
    raise ModelError(
        f'The outputs of "{name}" all lie between 0 and 1, so they may be probabilities or logits. '
        "Say which, with --outputs sigmoid or --outputs logits (for a witness, --witness-outputs; "
        'in Python, outputs="sigmoid").'
    )


def require_head(module: Any, output: RawOutput, name: str) -> None:
    """An embedding looks much like logits, so this goes by the signs that a removed head leaves."""
    width, sign = output.values.shape[1], None
    if width < NARROWEST_EMBEDDING or getattr(module, "num_classes", None) == width:
        return
    if isinstance(getattr(module, "get_classifier", tuple)(), nn.Identity):  # timm's method
        sign = "its classifier is an Identity"
    elif output.values.min() >= 0:
        sign = "none of them is negative, as after a ReLU"
    elif output.ends_in_norm:
        sign = "its last layer is a norm"
    if sign:
        raise ModelError(
            f'"{name}" seems to have no classifier head: it gives {width:,} values that look like an '
            f'embedding ({sign}). If they are logits, give --outputs logits (in Python, outputs="logits").'
        )


def generator_states() -> tuple[object, ...]:
    """They change when code draws from the usual sources of randomness."""
    return torch.get_rng_state().tolist(), repr(np.random.get_state()), random.getstate()


def require_steady(
    alone: Callable[[], Tensor], again: Callable[[], Tensor], in_pair: Tensor, drew: bool, name: str
) -> None:
    """`alone` and `again` give one image's logits, and `in_pair` are its logits beside another image."""
    try:
        first = alone()[0]
    except ModelError as error:
        raise ModelError(f"{error} It works on two images, but must take a batch of one too.") from error
    if first.shape != in_pair.shape:
        raise ModelError(f'"{name}" must give N × classes values, but their number depends on the batch.')
    scale, difference = first.abs().max(), (first - in_pair).abs().max()
    suspect = drew or difference > ROUNDING * scale
    if suspect and any((again()[0] - first).abs().max() > ROUNDING * scale for _ in range(REPEATS)):
        raise ModelError(
            f'"{name}" is random: it answers the same image differently each time. Look in it for dropout, '
            "noise or augmentation that is still on, and call .eval() on any module inside it."
        )
    if difference > BATCH_EFFECT * scale:
        raise ModelError(
            f'The answer of "{name}" for an image depends on the others in its batch. Look in it for a '
            "batch norm in training mode or without running statistics, or a softmax over the wrong axis."
        )


def _are_shares(values: Tensor) -> bool:
    return bool(values.min() >= 0 and values.max() <= 1)
