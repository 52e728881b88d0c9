"""Labels are those of the float32 model, whatever shortcuts the host has switched on for its own work."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Lock
from typing import Any

import torch

_backends: Any = torch.backends
# Each may round float32 products to TF32 or bfloat16. cuDNN's do so by default.
SWITCHES = (
    *(_backends.cuda.matmul, _backends.cudnn.conv, _backends.cudnn.rnn),
    *(_backends.mkldnn.matmul, _backends.mkldnn.conv, _backends.mkldnn.rnn),
)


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


class _Unrounded:
    """The switches are the whole process's: the first thread in sets them, and the last one out restores."""

    def __init__(self) -> None:
        self._lock, self._inside, self._undo = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                _switch_off_rounding(self._undo)
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._undo.close()


_UNROUNDED = _Unrounded()


@contextmanager
def full_precision() -> Iterator[None]:
    """Without autocast and without TF32, until the block ends."""
    with _UNROUNDED, ExitStack() as stack:
        for device in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            stack.enter_context(torch.autocast(device, enabled=False))
        yield
