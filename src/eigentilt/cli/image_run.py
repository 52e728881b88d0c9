"""Work on image files in batches, with progress: in this process, or on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from eigentilt.cli.imports import importing
from eigentilt.cli.progress import progress_bars
from eigentilt.cli.terminal import note
from eigentilt.errors import InputError, needs_extra

if TYPE_CHECKING:  # PyTorch takes seconds to import, so help and mistyped paths do without it
    from eigentilt.io.batches import Spec
    from eigentilt.io.folders import ImageFile
    from eigentilt.io.images import Prepare
    from eigentilt.vision import Classifier, Detector

Loaded = TypeVar("Loaded", bound="Classifier | Detector")
Pixels = TypeVar("Pixels")
Result = TypeVar("Result")


class Runner(Generic[Loaded]):
    """A model or a detector at work on files: in this process, or on the cluster at `scheduler`."""

    def __init__(self, spec: "Spec[Loaded]", scheduler: str | None) -> None:
        self._spec, self._scheduler = spec, scheduler
        # With a cluster, the device is the workers'. This copy is for names, and to check theirs.
        self.loaded = (spec if scheduler is None else spec.on("cpu")).load()

    def each_image(
        self,
        files: Sequence["ImageFile"],
        prepare: "Prepare[Pixels]",
        work: Callable[[Loaded, list[Pixels]], Sequence[Result]],
        *,
        doing: str,
        batch_size: int,
    ) -> Iterator[tuple["ImageFile", Result | InputError]]:
        """`work` and its results are sent between processes, so it holds no model and they no GPU tensor."""
        from eigentilt.io.batches import results_of

        batches = _batches(files, batch_size)
        if self._scheduler is None:
            yield from _with_files(
                files, (results_of(batch, self.loaded, prepare, work) for batch in batches), doing
            )
            return
        with needs_extra("cluster"), importing():
            from eigentilt.cluster.connection import connected
            from eigentilt.cluster.images import spread
        with connected(self._scheduler) as client:
            yield from _with_files(
                files, spread(client, batches, self._spec, self.loaded, prepare, work), doing
            )


def _batches(files: Sequence["ImageFile"], size: int) -> Iterator[list[Path]]:
    return ([file.path for file in files[start : start + size]] for start in range(0, len(files), size))


def _with_files(
    files: Sequence["ImageFile"], results: Iterable[Sequence[Result]], doing: str | None
) -> Iterator[tuple["ImageFile", Result]]:
    with progress_bars() as progress:
        if doing:
            progress(doing, 0, len(files))
        for done, pair in enumerate(zip(files, chain.from_iterable(results), strict=True), 1):
            yield pair
            if doing:
                progress(doing, done, len(files))


class Reader:
    """For commands that take all their images at once. A file that can't be read is named and left out.

    The images are in the processor's memory, since an evaluation keeps them all and mixes in saved ones.
    """

    def __init__(self, model: "Classifier") -> None:
        self._model = model
        self.unreadable: list[tuple[str, str]] = []

    def named(
        self, files: Sequence["ImageFile"], prepare: "Prepare[Pixels]", doing: str | None = None
    ) -> Iterator[tuple[str, Pixels]]:
        from eigentilt.io.batches import results_of

        images = (
            results_of(batch, self._model, prepare, lambda _, read: read) for batch in _batches(files, 8)
        )
        for file, image in _with_files(files, images, doing):
            if isinstance(image, InputError):
                self.unreadable.append(
                    (str(file.path), str(image).removeprefix(f"{file.path}: ").rstrip("."))
                )
                note(f"Left out {image}")
            else:
                yield str(file.path), image
