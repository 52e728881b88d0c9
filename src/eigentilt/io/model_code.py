"""A classifier from the user's own code, named as package.module:function."""

import inspect
import pkgutil
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from PIL import ImageFile
from torch import nn

from eigentilt.errors import ModelError
from eigentilt.vision import Classifier
from eigentilt.vision.host import NO_HUB_TELEMETRY, NO_ONNX_TELEMETRY


def names_code(name: str) -> bool:
    return bool(re.fullmatch(r"[\w.]+:[\w.]+", name)) and not name.startswith("hf_hub:")


def imported_model(name: str) -> Classifier:
    """What `name` returns, if it takes no arguments, or else `name` itself."""
    try:
        # Standard output is for results.
        with _host_kept(), NO_HUB_TELEMETRY, NO_ONNX_TELEMETRY, redirect_stdout(sys.stderr):
            found = pkgutil.resolve_name(name)
            model = found() if _builds(found) else found
    except (Exception, SystemExit) as error:  # the user's code can fail in any way
        raise ModelError(
            f"{name} could not be loaded ({type(error).__name__}: {error}). "
            "It must be package.module:function, installed or in the current folder."
        ) from error
    if isinstance(model, Classifier):
        # Its code may have changed the module since it was loaded, so the origin no longer stands for it.
        (model := model.restated()).origin = None
        return model
    if isinstance(model, nn.Module):
        model.eval()
    # Without its module, since the name goes into detector files.
    return Classifier(model, name=f"{name.partition(':')[2]}()")


@contextmanager
def _host_kept() -> Iterator[None]:
    truncated, here = ImageFile.LOAD_TRUNCATED_IMAGES, str(Path.cwd())
    if is_added := here not in sys.path:
        sys.path.append(here)  # last, so that a stray file can't stand in for an installed package
    try:
        yield
    finally:
        # Training code often sets it, and broken files would then pass.
        ImageFile.LOAD_TRUNCATED_IMAGES = truncated
        if is_added:
            sys.path.remove(here)


def _builds(found: Any) -> bool:
    if isinstance(found, nn.Module) or not callable(found):
        return False
    try:
        inspect.signature(found).bind()
    except TypeError:
        return False
    return True
