"""Work on image files in batches, with progress: in this process, or on a cluster."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from eigentilt.errors import InputError, needs_extra
from eigentilt.formatting import counted, printable
from eigentilt.io.batches import Job, Value
from eigentilt.io.evaluations import WORK
from eigentilt.io.folders import ImageFile, image_files
from eigentilt.io.images import Pixels, Prepare
from eigentilt.io.manifests import holds_attacks
from eigentilt.vision import Classifier, FileError
from eigentilt.vision.networks.classifier import preprocessing_of
from eigentilt.vision.progress import Progress, no_progress

logger = logging.getLogger(__name__)
OnError = Callable[[FileError], None]
READ_AT_ONCE = 8  # enough for every reader's thread


def each_result(
    files: Iterable[ImageFile],
    job: Job[Value],
    batch_size: int,
    doing: str,
    progress: Progress,
    scheduler: str | None = None,
) -> Iterator[tuple[ImageFile, Value | FileError]]:
    """Each file with its result, in order. For an iterator, the total is the count so far."""
    total, remaining = len(files) if isinstance(files, Sized) else 0, iter(files)
    batches: Iterable[list[tuple[ImageFile, Value | FileError]]]
    if scheduler is None:
        batches = iter(lambda: job(islice(remaining, batch_size)), [])
    else:
        with needs_extra("cluster"):
            from eigentilt.cluster.images import spread
        batches = spread(scheduler, job, iter(lambda: list(islice(remaining, batch_size)), []))
    progress(doing, 0, total)
    for done, pair in enumerate(chain.from_iterable(batches), 1):
        yield pair
        progress(doing, done, max(total, done))


def readable(
    files: Iterable[ImageFile],
    model: Classifier,
    prepare: Prepare[Pixels],
    on_error: OnError,
    doing: str = "Reading",
    progress: Progress = no_progress,
) -> Iterator[tuple[str, Pixels]]:
    """The images with their names, in the processor's memory. The others go to `on_error`."""
    job: Job[Pixels] = Job(preprocessing_of(model), prepare, list)
    for file, image in each_result(files, job, READ_AT_ONCE, doing, progress):
        if isinstance(image, FileError):
            on_error(image)
        else:
            yield file.name, image


def warn_of(error: FileError) -> None:
    logger.warning("Left out %s", printable(error.error))


def clean_files(items: Any, attacked: Iterable[ImageFile]) -> Sequence[ImageFile]:
    """The images, less those known to be attacked: named as such, or below a folder that eigentilt wrote."""
    files = list(image_files(items))
    named = {file.source.resolve() for file in attacked if isinstance(file.source, Path)}
    is_ours = cache(lambda folder: (folder / WORK).is_file() or holds_attacks(folder))

    def is_clean(file: ImageFile) -> bool:
        if not isinstance(file.source, Path):
            return True
        place = file.source.resolve()
        return place not in named and not any(map(is_ours, place.parents[: len(file.relative.parts)]))

    if not (kept := list(filter(is_clean, files))) and files:
        raise InputError(f"{files[0].name}: these images are attacked ones, and clean ones are needed here.")
    if len(kept) < len(files):
        logger.warning(
            "Passed over %s among the clean ones.", counted(len(files) - len(kept), "attacked image")
        )
    return kept
