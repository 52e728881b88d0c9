"""Batches of image files on a cluster's workers, each of which loads the model once."""

import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import torch
from distributed import Client, Future, KilledWorker, get_worker

from eigentilt.cluster.connection import ClusterError
from eigentilt.errors import EigentiltError, InputError
from eigentilt.io.batches import Loaded, Spec, classifier_of, identity_of, require_identity, results_of
from eigentilt.io.images import Pixels, Prepare
from eigentilt.vision.networks.identity import Identity

Result = TypeVar("Result")
BATCHES_AHEAD = 4  # for each worker: enough to hide a slow batch, and it bounds the results in memory
# A classifier's fast paths keep state, so a process takes one batch at a time and PyTorch gets its threads.
_TURN = Lock()


@dataclass(frozen=True)
class _Run:
    spec: Spec[Any] = field(compare=False)
    identity: Identity = field(compare=False)
    key: str
    """New for each run, since the files behind a spec may have changed."""


def spread(
    client: Client,
    batches: Iterable[Sequence[Path]],
    spec: Spec[Loaded],
    loaded: Loaded,
    prepare: Prepare[Pixels],
    work: Callable[[Loaded, list[Pixels]], Sequence[Result]],
) -> Iterator[list[Result | InputError]]:
    """Each batch's results, once and in order. `loaded` is this process's copy, which workers must match.

    A task only reads, so Dask can run it again elsewhere when its worker dies.
    """
    run = _Run(spec, identity_of(classifier_of(loaded)), uuid.uuid4().hex)
    tasks = (
        client.submit(_on_worker, run, prepare, work, Path.cwd(), batch, _sizes(Path(), batch), pure=False)
        for batch in batches
    )
    waiting: deque[Future[Any]] = deque()
    while True:
        workers = len(client.nthreads())  # type: ignore[no-untyped-call]
        room = BATCHES_AHEAD * max(workers, 1) - len(waiting)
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


def _on_worker(
    run: _Run,
    prepare: Prepare[Pixels],
    work: Callable[[Any, list[Pixels]], Sequence[Result]],
    base: Path,
    paths: Sequence[Path],
    sizes: Sequence[int | None],
) -> list[Result | InputError]:
    for path, here, there in zip(paths, _sizes(base, paths), sizes, strict=True):
        if here != there:
            raise ClusterError(
                f"{base / path}: the worker at {get_worker().address} does not see this file as the command "
                "does. Workers need the images at the same paths, as on a shared file system."
            )
    with _TURN:
        torch.set_num_threads(get_worker().state.nthreads)
        return results_of(paths, _loaded(run), prepare, work, base)


@lru_cache(maxsize=2)  # two runs can share a cluster without reloading, and older models are let go
def _loaded(run: _Run) -> Any:
    try:
        loaded = run.spec.load()
        require_identity(classifier_of(loaded), run.identity)
    except InputError as error:
        raise ClusterError(f"The worker at {get_worker().address} can't use the model. {error}") from error
    return loaded


def _sizes(base: Path, paths: Sequence[Path]) -> list[int | None]:
    return [_size(base / path) for path in paths]


def _size(path: Path) -> int | None:
    try:
        return path.stat().st_size if path.is_file() else None
    except OSError:  # reading it will say what is wrong
        return None
