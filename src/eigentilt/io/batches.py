"""The work on one batch of files, which is the same in this process and on a cluster's worker."""

import io
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import torch
from PIL import Image

from eigentilt.errors import InputError
from eigentilt.io.folders import ImageFile
from eigentilt.io.images import Prepare, decode_image, read_image
from eigentilt.vision import FileError, Preprocessing
from eigentilt.vision.preprocessing.readings import Readings

Value = TypeVar("Value")
MOST_READERS = 4  # each may hold a decoded image of hundreds of megabytes


@dataclass(frozen=True)
class Job(Generic[Value]):
    """How each file is read, and the work on a batch of what was read."""

    preprocessing: Preprocessing
    prepare: Prepare[Any]
    work: Callable[[list[Any]], Sequence[Value]]

    def __call__(self, files: Iterable[ImageFile]) -> list[tuple[ImageFile, Value | FileError]]:
        """Each file with its result, or with the reason that it can't be read."""
        with ThreadPoolExecutor(min(torch.get_num_threads(), MOST_READERS)) as readers:
            pending = []
            for file in files:
                pending.append((file, reading := readers.submit(self._read, file)))
                if not isinstance(file.source, Path | bytes):  # its owner may close it before giving the next
                    reading.result()
        images = [(file, reading.result()) for file, reading in pending]
        readable = [image for _, image in images if not isinstance(image, FileError)]
        results = iter(self.work(readable) if readable else ())
        return [(file, image if isinstance(image, FileError) else next(results)) for file, image in images]

    def _read(self, file: ImageFile) -> Any:
        try:
            return read_source(file, self.preprocessing, self.prepare)
        except InputError as error:
            return FileError(file.name, str(error))


def read_source(file: ImageFile, preprocessing: Preprocessing, prepare: Prepare[Any]) -> Any:
    if isinstance(source := file.source, Readings):
        return source
    if isinstance(source, Path):
        return read_image(source, preprocessing, prepare, name=file.name)
    if isinstance(source, bytes | bytearray | memoryview):
        source = io.BytesIO(source)
    elif not isinstance(source, Image.Image):
        source = io.BytesIO(_contents(source, file.name))
    return decode_image(source, preprocessing, prepare, name=file.name)


def _contents(stream: Any, name: str) -> bytes:
    """The whole file, which is left at the position where its owner had it."""
    position = None
    with suppress(AttributeError, OSError, ValueError):  # a pipe or a response is read from where it is
        position, _ = stream.tell(), stream.seek(0)
    try:
        contents = b"" + stream.read()
    except (AttributeError, OSError, TypeError, ValueError) as error:
        raise InputError(f"{name}: it is no path, bytes, PIL image or open binary file ({error}).") from error
    if position is not None:
        stream.seek(position)
    return bytes(contents)
