"""What the image commands share: finding files, reading them in batches, and showing progress."""

import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from eigentilt.cli.terminal import counted, note
from eigentilt.errors import InputError, needs_extra

if TYPE_CHECKING:  # PyTorch takes seconds to import, so help and mistyped paths do without it
    from torch import Tensor

    from eigentilt.io.folders import ImageFile
    from eigentilt.vision import Classifier

DEFAULT_MODEL = "resnet50.tv_in1k"
Result = TypeVar("Result")


def image_files(paths: Sequence[Path]) -> list["ImageFile"]:
    """The first step of every image command."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    warnings.filterwarnings("ignore", module="PIL")  # about files that it goes on to read
    with needs_extra("vision"):
        from eigentilt.io.folders import find_images

        files, others = find_images(paths)
        import eigentilt.io.detectors  # noqa: F401  (it needs every package of the extra)

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # a failed download gets our one sentence
    if others:
        more = f" and {len(others) - 5:,} more" if len(others) > 5 else ""
        note(
            f"Passed over {counted(len(others), 'non-image file')}: {', '.join(map(str, others[:5]))}{more}."
        )
    return files


def for_each_image(
    files: Sequence["ImageFile"],
    model: "Classifier",
    work: Callable[["Tensor"], Sequence[Result]],
    *,
    doing: str,
    batch_size: int,
) -> Iterator[tuple["ImageFile", Result | InputError]]:
    """Each file with its result, or with the reason that it can't be read. Memory holds one batch."""
    import torch

    from eigentilt.io.images import preprocessing_of, read_image

    preprocessing = preprocessing_of(model)

    def read(file: "ImageFile") -> "Tensor | InputError":
        try:
            return read_image(file.path, preprocessing)
        except InputError as error:
            return error

    with (
        _progress(doing, len(files)) as advance,
        ThreadPoolExecutor(min(torch.get_num_threads(), 4)) as readers,
    ):
        for start in range(0, len(files), batch_size):
            batch = files[start : start + batch_size]
            images = list(readers.map(read, batch))
            readable = [image for image in images if not isinstance(image, InputError)]
            results = iter(work(torch.stack(readable)) if readable else ())
            for file, image in zip(batch, images, strict=True):
                yield file, image if isinstance(image, InputError) else next(results)
            advance(len(batch))


def described(model: "Classifier", label: int) -> str:
    name = model.class_name(label)
    return f"{name} ({label})" if name else f"class {label}"


@contextmanager
def _progress(doing: str, total: int) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    progress = Progress(
        doing,
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True, soft_wrap=True),
        redirect_stdout=sys.stdout.isatty(),  # results that are piped must stay on standard output
        refresh_per_second=2,
    )
    task = progress.add_task(doing, total=total)
    progress.start()
    try:
        yield lambda count: progress.advance(task, count)
    finally:
        progress.live.transient = not progress.finished  # an error's message then stands alone
        progress.live.stop()
        if progress.finished and not progress.console.is_interactive:
            progress.console.line()
