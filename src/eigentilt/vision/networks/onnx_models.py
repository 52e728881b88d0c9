"""An ONNX file, run by ONNX Runtime."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from eigentilt.errors import ModelError, listed, needs_extra
from eigentilt.vision.host import NO_ONNX_TELEMETRY
from eigentilt.vision.networks.classifier import Classifier
from eigentilt.vision.networks.timm_models import first_sentence
from eigentilt.vision.networks.transformers_models import (
    CONFIG,
    PROCESSOR,
    class_names_in,
    config_in,
    processor_in,
)
from eigentilt.vision.preprocessing import Preprocessing
from eigentilt.vision.preprocessing.resizing import Size

FLOATS = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(double)": np.float64}
EMBEDDING = re.compile("hidden_state|pooler_output|embed")


def onnx_model(path: Path, size: Size | None) -> Classifier:
    """With the processor and the class names that an export from Transformers leaves beside it."""
    # On the hub, the file is in a folder of its own below them.
    network, folder = _Network(path), path.parents[1] if path.parent.name == "onnx" else path.parent
    folder = path.parent if (path.parent / PROCESSOR).is_file() else folder
    if (folder / PROCESSOR).is_file():
        names = class_names_in(config_in(folder)) if (folder / CONFIG).is_file() else None
        return Classifier(
            network, preprocessing=processor_in(folder), class_names=names, name=path.name
        ).as_published()
    channels, height, width = network.shape
    size = size or ((height, width) if height and width else None)
    preprocessing = size and Preprocessing(size, channels=1 if channels == 1 else 3)
    return Classifier(network, preprocessing=preprocessing, name=path.name)


class _Network:
    def __init__(self, path: Path) -> None:
        with NO_ONNX_TELEMETRY:
            self._session, self._path = _session(path), path
        images, *others = self._session.get_inputs()
        if others or len(images.shape) != 4 or images.type not in FLOATS:
            found = [f"{each.name}: {each.type} {each.shape}" for each in (images, *others)]
            raise ModelError(
                f"{path}: its one input must be a batch of images in floats, not {listed(found)}."
            )
        batch, *shape = (side if isinstance(side, int) and side > 0 else None for side in images.shape)
        self._channels_last = shape[0] not in (1, 3) and shape[2] in (1, 3)  # as exports from Keras have
        self.shape = [shape[2], *shape[:2]] if self._channels_last else shape
        self._input, self._batch = images, batch or 1

        outputs = [each.name for each in self._session.get_outputs() if each.type in FLOATS]
        if not (scores := [name for name in outputs if not EMBEDDING.search(name)]):
            raise ModelError(f"{path}: it has no classifier head. No output of it holds scores for classes.")
        self._output = next((name for name in scores if "logit" in name.lower()), scores[0])

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        """A session can't be pickled, so the file is opened again."""
        return _Network, (self._path,)

    def __call__(self, images: Tensor) -> NDArray[Any]:
        inputs = (images.permute(0, 2, 3, 1) if self._channels_last else images).numpy()
        return np.stack(list(map(self._answer, inputs.astype(FLOATS[self._input.type]))))

    def _answer(self, image: NDArray[Any]) -> NDArray[Any]:
        """One image at a time, since many exports fix the batch's size."""
        (values,) = self._session.run([self._output], {self._input.name: np.stack([image] * self._batch)})
        answer: NDArray[Any] = values.reshape(self._batch, -1)[0] if values.ndim < 2 else values[0]
        return answer


def _session(path: Path) -> Any:
    if not path.is_file():
        raise ModelError(f"{path}: there is no such file.")
    with needs_extra("onnx"):
        import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # its errors are raised as well
    # Its idle threads would otherwise keep the cores from PyTorch, which makes the probes.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no base class
        raise ModelError(f"{path}: ONNX Runtime can't load it ({first_sentence(error)}).") from error
