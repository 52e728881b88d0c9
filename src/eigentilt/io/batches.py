"""The work on one batch of files, which is the same in this process and on a cluster's worker."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Protocol, Self, TypeVar

import torch

from eigentilt.errors import InputError, ModelError
from eigentilt.io.images import Pixels, Prepare, read_image
from eigentilt.vision import Classifier, Detector
from eigentilt.vision.networks.classifier import preprocessing_of
from eigentilt.vision.networks.identity import Identity

Loaded = TypeVar("Loaded", bound=Classifier | Detector)
Loaded_co = TypeVar("Loaded_co", covariant=True)
Result = TypeVar("Result")


class Spec(Protocol[Loaded_co]):
    """A `ModelSpec` or a `DetectorSpec`."""

    def load(self) -> Loaded_co: ...

    def on(self, device: str) -> Self: ...


def classifier_of(loaded: Classifier | Detector) -> Classifier:
    return loaded.model if isinstance(loaded, Detector) else loaded


def identity_of(model: Classifier) -> Identity:
    return model.identity(preprocessing_of(model).shape)


def require_identity(model: Classifier, expected: Identity) -> None:
    """For a worker's copy of one of the command's networks."""
    if difference := expected.difference(identity_of(model)):
        raise ModelError(f'The worker\'s "{expected.name}" has {difference}.')


def results_of(
    paths: Sequence[Path],
    loaded: Loaded,
    prepare: Prepare[Pixels],
    work: Callable[[Loaded, list[Pixels]], Sequence[Result]],
    base: Path = Path(),
) -> list[Result | InputError]:
    """For each file its result, or the reason that it can't be read. Relative paths start at `base`."""
    preprocessing = preprocessing_of(classifier_of(loaded))

    def read(path: Path) -> Pixels | InputError:
        try:
            return read_image(base / path, preprocessing, prepare, name=str(path))
        except InputError as error:
            return InputError(str(error))  # without its traceback, which holds the decoded image

    with ThreadPoolExecutor(min(torch.get_num_threads(), 4)) as readers:
        images = list(readers.map(read, paths))
    readable = [image for image in images if not isinstance(image, InputError)]
    results = iter(work(loaded, readable) if readable else ())
    return [image if isinstance(image, InputError) else next(results) for image in images]
