"""What makes a classifier the same one: the facts that a detector's calibration depends on."""

import hashlib
from dataclasses import dataclass
from types import FunctionType

import torch
from torch import Tensor, nn

from eigentilt.vision.preprocessing import Preprocessing


@dataclass(frozen=True)
class Identity:
    name: str
    weights_sha256: str | None
    """None for a function, whose weights are out of sight."""
    mean: tuple[float, ...]
    std: tuple[float, ...]
    preprocessing: Preprocessing | None
    response: tuple[float, ...]
    """The first logits for a fixed pattern. They show changes in code, and in a function's weights."""

    def difference(self, other: "Identity") -> str | None:
        """What `other` has that makes it behave unlike this one. Its name does not matter."""
        if self.weights_sha256 != other.weights_sha256:
            return "other weights"
        if (self.mean, self.std) != (other.mean, other.std):
            return f"mean {other.mean} and std {other.std}, not {self.mean} and {self.std}"
        if self.preprocessing != other.preprocessing:
            return f"the pre-processing {other.preprocessing}, not {self.preprocessing}"
        if not _close(torch.tensor(self.response), torch.tensor(other.response)):
            return "other weights or code, since it answers a test pattern differently"
        return None


def weights_of(network: object) -> dict[str, Tensor]:
    state = network.state_dict() if isinstance(network, nn.Module) else {}
    return {name: value for name, value in state.items() if isinstance(value, Tensor)}


def state_of(network: object) -> list[object]:
    """A quick summary that changes when a module's weights, layers, settings or hooks do."""
    if not isinstance(network, nn.Module):
        return []
    # The version counts edits in place; the sum also sees those made through `.data`.
    state: list[object] = [
        (0 if weight.is_inference() else weight._version, float(weight.sum()))
        for weight in weights_of(network).values()
    ]
    for layer in network.modules():
        settings = [
            value for value in vars(layer).values() if isinstance(value, int | float | str | FunctionType)
        ]
        state.append((id(layer), settings, hooks_on(layer)))
    return state


def hooks_on(layer: nn.Module) -> list[int]:
    everywhere = nn.modules.module
    return [
        *layer._forward_hooks,
        *layer._forward_pre_hooks,
        *everywhere._global_forward_hooks,
        *everywhere._global_forward_pre_hooks,
    ]


def sha256_of(weights: dict[str, Tensor]) -> str | None:
    """Of the values alone, in order, so that renaming a layer or wrapping the network changes nothing."""
    digest = hashlib.sha256()
    for weight in weights.values():
        digest.update(weight.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest() if weights else None


def fixed_pattern(shape: tuple[int, ...]) -> Tensor:
    """One image of waves, the same on every machine."""
    channel, row, column = torch.meshgrid(*(torch.arange(float(size)) for size in shape), indexing="ij")
    return (0.5 + 0.5 * torch.sin(0.11 * row + channel) * torch.cos(0.07 * column * (channel + 1)))[None]


def _close(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and bool((first - second).abs().max() <= 1e-3 * first.abs().max())
