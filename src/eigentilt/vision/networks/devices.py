"""Where the network and the reconstructions run."""

import re

import torch

from eigentilt.errors import InputError


def chosen_device(name: str | None) -> torch.device:
    """By default the GPU, if there is one. Apple's is not offered, since row PCA needs float64."""
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    name = name or ("cuda" if count else "cpu")
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]?))?", name):
        raise InputError(f'The device must be cpu, cuda, or one of several such as cuda:1, not "{name}".')
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= count:
        raise InputError(f"There is no device {name}: PyTorch finds {count} GPU(s) here.")
    return device
