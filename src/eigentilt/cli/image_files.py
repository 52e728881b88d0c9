"""The first steps of every image command: set the process up, and find the files."""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from eigentilt.cli.imports import importing
from eigentilt.cli.terminal import note, quieten_libraries
from eigentilt.errors import listed, needs_extra
from eigentilt.formatting import counted

if TYPE_CHECKING:  # PyTorch takes seconds to import, so help and mistyped paths do without it
    from eigentilt.io.folders import ImageFile
    from eigentilt.vision import FileError


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


_NOTES = _Notes(logging.WARNING)


def tune_process() -> None:
    """A command owns its process, which the library does not. It also imports the extra."""
    quieten_libraries()
    with needs_extra("vision"), importing():
        import eigentilt.io.detectors  # noqa: F401  (it needs every package of the extra)
        from eigentilt.vision.host import tune_own_process

    tune_own_process()
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)  # a user's model may import more of its own files as it runs
    logging.getLogger("eigentilt.workflows").addHandler(_NOTES)


def image_files(paths: Sequence[Path]) -> list["ImageFile"]:
    quieten_libraries()
    with needs_extra("vision"), importing():
        from eigentilt.io.folders import find_images

    files, others = find_images(paths)
    tune_process()
    if others:
        names = listed(list(map(str, others)), form="{}")
        note(f"Passed over {counted(len(others), 'non-image file')}: {names}.")
    return files


def leave_out(errors: list["FileError"], error: "FileError") -> None:
    errors.append(error)
    note(f"Left out {error.error}")
