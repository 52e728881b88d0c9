"""Batches of image files on a cluster's workers, each of which loads the networks once."""

import io
import pickle
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import replace
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any

import cloudpickle
import torch
from distributed import KilledWorker, get_worker

from eigentilt.cluster.connection import ClusterError, connected
from eigentilt.errors import EigentiltError, InputError, ModelError
from eigentilt.io.batches import Job, Value
from eigentilt.io.folders import ImageFile
from eigentilt.vision import Classifier, FileError
from eigentilt.vision.host import tune_own_process
from eigentilt.vision.networks.classifier import preprocessing_of
from eigentilt.vision.networks.identity import Identity

BATCHES_AHEAD = 4  # for each worker: enough to hide a slow batch, and it bounds the results in memory
MOST_BYTES_IN_A_TASK = 2**20  # a job with a network's weights in it is sent to each worker once instead
MOST_JOBS = 2  # two runs can share a cluster without reloading, and older networks are let go
# A classifier's fast paths keep state, so a process takes one batch at a time and PyTorch gets its threads.
_TURN = Lock()
_JOBS: dict[str, Job[Any]] = {}


def spread(
    scheduler: str, job: Job[Value], batches: Iterable[list[ImageFile]]
) -> Iterator[list[tuple[ImageFile, Value | FileError]]]:
    """Each batch's results, once and in order. A task only reads, so Dask may run it again elsewhere."""
    _JobPickler(file := io.BytesIO()).dump(job)
    key, waiting = uuid.uuid4().hex, deque[Any]()  # a new key, since the files behind a name may have changed
    with connected(scheduler) as client:
        cluster: Any = client
        packed = file.getvalue()
        packed = (
            cluster.scatter(packed, broadcast=True, hash=False)
            if file.tell() > MOST_BYTES_IN_A_TASK
            else packed
        )
        tasks = (cluster.submit(_on_worker, key, packed, *_located(batch), pure=False) for batch in batches)
        while True:
            room = BATCHES_AHEAD * max(len(cluster.nthreads()), 1) - len(waiting)
            waiting.extend(islice(tasks, max(room, 0)))
            if not waiting:
                return
            try:
                results = waiting.popleft().result()
            except (EigentiltError, CancelledError, KilledWorker):
                raise
            except Exception as error:  # whatever went wrong in another process
                raise ClusterError(
                    f"The cluster could not do the work ({type(error).__name__}: {error}). "
                    "The scheduler and the workers need the same eigentilt, with its vision extra."
                ) from error
            yield results


class _JobPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """A network that was loaded by name travels as that name. Any other travels whole."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Classifier) and value.loader:
            return _loaded, (value.loader, value.identity(preprocessing_of(value).shape))
        return super().reducer_override(value)


def _loaded(loader: Callable[[], Classifier], expected: Identity) -> Classifier:
    model = loader()
    if difference := expected.difference(model.identity(preprocessing_of(model).shape)):
        raise ModelError(f'The worker\'s "{expected.name}" has {difference}.')
    return model


def _located(files: list[ImageFile]) -> tuple[list[ImageFile], list[int | None]]:
    """The files with paths that hold in any working folder, and their sizes."""
    if others := [file.name for file in files if not isinstance(file.source, Path)]:
        raise InputError(f"{others[0]}: a cluster's workers read the files themselves, so pass paths.")
    return [replace(file, source=file.source.absolute()) for file in files], [
        _size(file.source) for file in files
    ]


def _on_worker(key: str, packed: bytes, files: list[ImageFile], sizes: list[int | None]) -> Any:
    worker = get_worker()
    for file, size in zip(files, sizes, strict=True):
        if _size(file.source) != size:
            raise ClusterError(
                f"{file.source}: the worker at {worker.address} does not see this file as the command does. "
                "Workers need the images at the same paths, as on a shared file system."
            )
    with _TURN:
        tune_own_process()
        torch.set_num_threads(worker.state.nthreads)
        if key not in _JOBS:
            if len(_JOBS) == MOST_JOBS:
                del _JOBS[next(iter(_JOBS))]
            try:
                _JOBS[key] = pickle.loads(packed)  # it is part of a Dask task, which is a pickle anyway
            except InputError as error:
                raise ClusterError(f"The worker at {worker.address} can't use the model. {error}") from error
        return _JOBS[key](files)


def _size(path: Path) -> int | None:
    try:
        return path.stat().st_size if path.is_file() else None
    except OSError:  # reading it will say what is wrong
        return None
