"""What the image commands share: finding files, reading them in batches, and choosing the detector."""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from eigentilt.cli.model_options import ModelOptions
from eigentilt.cli.progress import progress_bars
from eigentilt.cli.terminal import note
from eigentilt.errors import InputError, listed, needs_extra
from eigentilt.report.numbers import counted

if TYPE_CHECKING:  # PyTorch takes seconds to import, so help and mistyped paths do without it
    from torch import Tensor

    from eigentilt.io.folders import ImageFile
    from eigentilt.vision import Classifier, Detector

Result = TypeVar("Result")


def image_files(paths: Sequence[Path]) -> list["ImageFile"]:
    """The first step of every image command."""
    warnings.filterwarnings("ignore", module="PIL")  # about files that it goes on to read
    with needs_extra("vision"):
        from eigentilt.io.folders import find_images

        files, others = find_images(paths)
        import eigentilt.io.detectors  # noqa: F401  (it needs every package of the extra)

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # a failed download gets our one sentence
    if others:
        names = listed(list(map(str, others)), form="{}")
        note(f"Passed over {counted(len(others), 'non-image file')}: {names}.")
    return files


def clean_files(paths: Sequence[Path], attacked: Sequence[Path] | None) -> list["ImageFile"]:
    """The images, less those known to be attacked: named as such, or below a folder that eigentilt wrote."""
    files, named = image_files(paths), [path.resolve() for path in attacked or ()]
    from eigentilt.io.evaluations import WORK
    from eigentilt.io.manifests import holds_attacks

    @cache
    def is_attacked(place: Path) -> bool:
        return place in named or (place / WORK).is_file() or holds_attacks(place)

    def is_clean(file: "ImageFile") -> bool:
        place = file.path.resolve()
        return not any(map(is_attacked, (place, *place.parents[: len(file.relative.parts)])))

    if not (kept := list(filter(is_clean, files))):
        raise InputError(f"{paths[0]}: these images are attacked ones, and clean ones are needed here.")
    if len(kept) < len(files):
        note(f"Passed over {counted(len(files) - len(kept), 'attacked image')} among the clean ones.")
    return kept


def for_each_image(
    files: Sequence["ImageFile"],
    model: "Classifier",
    work: Callable[["Tensor"], Sequence[Result]],
    *,
    doing: str | None,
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
        progress_bars() as progress,
        ThreadPoolExecutor(min(torch.get_num_threads(), 4)) as readers,
    ):
        for start in range(0, len(files), batch_size):
            if doing:
                progress(doing, start, len(files))
            batch = files[start : start + batch_size]
            images = list(readers.map(read, batch))
            readable = [image for image in images if not isinstance(image, InputError)]
            results = iter(work(torch.stack(readable).to(model.device)) if readable else ())
            for file, image in zip(batch, images, strict=True):
                yield file, image if isinstance(image, InputError) else next(results)
        if doing:
            progress(doing, len(files), len(files))


class Reader:
    """For commands that take all their images at once. A file that can't be read is named and left out."""

    def __init__(self, model: "Classifier") -> None:
        self._model = model
        self.unreadable: list[tuple[str, str]] = []

    def named(self, files: Sequence["ImageFile"], doing: str | None = None) -> Iterator[tuple[str, "Tensor"]]:
        for file, image in for_each_image(files, self._model, list, doing=doing, batch_size=8):
            if isinstance(image, InputError):
                self.unreadable.append(
                    (str(file.path), str(image).removeprefix(f"{file.path}: ").rstrip("."))
                )
                note(f"Left out {image}")
            else:
                yield str(file.path), image


def detector_for(path: Path | None, options: ModelOptions) -> "Detector":
    from eigentilt.io.detectors import DetectorSpec

    return DetectorSpec.read(path, options.spec()).load()
