"""Process-wide settings that eigentilt needs while it works. The host gets its own back afterwards."""

import os
from collections.abc import Callable, Iterator
from contextlib import ContextDecorator, ExitStack, contextmanager, suppress
from threading import Lock
from typing import Any

import torch
from huggingface_hub import constants as hub_settings

from eigentilt.heap import keep_freed_memory

_backends: Any = torch.backends
# Each may round float32 products to TF32 or bfloat16. cuDNN's do so by default.
SWITCHES = (
    *(_backends.cuda.matmul, _backends.cudnn.conv, _backends.cudnn.rnn),
    *(_backends.mkldnn.matmul, _backends.mkldnn.conv, _backends.mkldnn.rnn),
)
# It is the only switch that also stops the event that ONNX Runtime sends when it starts.
ONNX_TELEMETRY_OFF = "ORT_DISABLE_TELEMETRY"


def _switch_off_rounding(undo: ExitStack) -> None:
    before = [(switch, switch.fp32_precision) for switch in SWITCHES]
    for switch, value in before:
        undo.callback(setattr, switch, "fp32_precision", value)
    # The older settings must agree with these, or PyTorch raises an error for any code that reads them.
    # It does so here too, if the host has them disagree already.
    with suppress(RuntimeError):
        if (products := torch.get_float32_matmul_precision()) != "highest":
            undo.callback(torch.set_float32_matmul_precision, products)
            torch.set_float32_matmul_precision("highest")
    with suppress(RuntimeError):
        if _backends.cudnn.allow_tf32:
            undo.callback(setattr, _backends.cudnn, "allow_tf32", True)
            _backends.cudnn.allow_tf32 = False
    for switch in SWITCHES:
        if switch.fp32_precision in ("tf32", "bf16"):
            switch.fp32_precision = "ieee"


def _switch_off_onnx_telemetry(undo: ExitStack) -> None:
    if (hosts := os.environ.get(ONNX_TELEMETRY_OFF)) is not None:
        undo.callback(os.environ.update, {ONNX_TELEMETRY_OFF: hosts})
    undo.callback(os.environ.pop, ONNX_TELEMETRY_OFF, None)
    os.environ[ONNX_TELEMETRY_OFF] = "1"


def _switch_off_hub_telemetry(undo: ExitStack) -> None:
    undo.callback(setattr, hub_settings, "HF_HUB_DISABLE_TELEMETRY", hub_settings.HF_HUB_DISABLE_TELEMETRY)
    hub_settings.HF_HUB_DISABLE_TELEMETRY = True


def tune_own_process() -> None:
    """For commands and workers only. A user's model may start ONNX Runtime or ask the hub at any time."""
    keep_freed_memory()
    os.environ[ONNX_TELEMETRY_OFF], hub_settings.HF_HUB_DISABLE_TELEMETRY = "1", True


class _Temporary(ContextDecorator):
    """The first thread to enter applies the settings, and the last one to leave restores the host's."""

    def __init__(self, apply: Callable[[ExitStack], None]) -> None:
        self._apply, self._lock, self._inside, self._undo = apply, Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._apply(self._undo)
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._undo.close()


_UNROUNDED = _Temporary(_switch_off_rounding)
NO_ONNX_TELEMETRY = _Temporary(_switch_off_onnx_telemetry)
NO_HUB_TELEMETRY = _Temporary(_switch_off_hub_telemetry)


@contextmanager
def full_precision() -> Iterator[None]:
    """Switch off autocast and TF32 until the block ends, since labels are those of the float32 model."""
    with _UNROUNDED, ExitStack() as stack:
        for device in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            stack.enter_context(torch.autocast(device, enabled=False))
        yield
