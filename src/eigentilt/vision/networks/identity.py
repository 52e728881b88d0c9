"""What makes a classifier the same one: the facts that a detector's calibration depends on."""

import hashlib
from dataclasses import dataclass, field
from types import FunctionType

import torch
from torch import Tensor, nn

from eigentilt.vision.networks.outputs import Outputs
from eigentilt.vision.preprocessing import Preprocessing
from eigentilt.vision.preprocessing.steps import READING
from eigentilt.vision.preprocessing.transform import Fingerprint

RESPONSE_TOLERANCE = 1e-3  # of the largest value: more than processors differ by


@dataclass(frozen=True)
class Origin:
    """Where a classifier was loaded from. Code has no origin, so that a detector file never names any."""

    name: str | None
    """A timm model, a timm architecture or a repository on the hub."""
    path: str | None
    """The file or the folder with the weights."""
    relative_path: str | None = None
    """The same from a detector file's folder, for when the two are moved together."""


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
    outputs: Outputs = "logits"
    transform: Fingerprint | None = None
    """Set where the pre-processing is a callable. `preprocessing` then has only its shape and reading."""
    origin: Origin | None = field(default=None, repr=False)
    class_names: tuple[str, ...] | None = field(default=None, repr=False)

    @property
    def described_preprocessing(self) -> str:
        if self.preprocessing is None:
            return "none"
        stated = [
            f"{name}={value}" for name in READING if (value := getattr(self.preprocessing, name)) is not None
        ]
        return ", ".join([self.transform.name if self.transform else str(self.preprocessing), *stated])

    def difference(self, other: "Identity") -> str | None:
        """What `other` has that makes it behave unlike this one. Its name does not matter."""
        if self.weights_sha256 != other.weights_sha256:
            return "other weights"
        if (self.mean, self.std) != (other.mean, other.std):
            return f"mean {other.mean} and std {other.std}, not {self.mean} and {self.std}"
        if not self._has_preprocessing_of(other):
            own, others = self.described_preprocessing, other.described_preprocessing
            if own == others:
                return f"a pre-processing that gives other pixels, though it too is {own}"
            return f"the pre-processing [{others}], not [{own}]"
        if not are_close(torch.tensor(self.response), torch.tensor(other.response)):
            return "other weights or code, since it answers a test pattern differently"
        return None

    def _has_preprocessing_of(self, other: "Identity") -> bool:
        """A calibration that leaves the reading of files open serves whichever one is stated later."""
        own, others = self.preprocessing, other.preprocessing
        own = own.with_reading_of(others) if own and others else own
        if self.transform and other.transform:
            return own == others and self.transform.matches(other.transform)
        return own == others and self.transform == other.transform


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
    """A hash of the values alone, so that renaming a layer or wrapping the network changes nothing."""
    digest = hashlib.sha256()
    for weight in weights.values():
        digest.update(weight.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest() if weights else None


def fixed_pattern(shape: tuple[int, ...]) -> Tensor:
    """One image of waves, the same on every machine."""
    channel, row, column = torch.meshgrid(*(torch.arange(float(size)) for size in shape), indexing="ij")
    return (0.5 + 0.5 * torch.sin(0.11 * row + channel) * torch.cos(0.07 * column * (channel + 1)))[None]


def are_close(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and bool(
        (first - second).abs().max() <= RESPONSE_TOLERANCE * first.abs().max()
    )
