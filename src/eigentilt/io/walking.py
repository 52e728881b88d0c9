"""Every file below a folder. `Path.rglob` would pass over linked and unreadable folders in silence."""

import os
from collections.abc import Iterator
from pathlib import Path

from eigentilt.errors import InputError


def files_below(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: can't be read ({error.strerror}).") from error

    seen = set()
    for root, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(root).resolve()) in seen:  # a link back to a folder already walked
            folders.clear()
            continue
        seen.add(real)
        folders.sort()
        yield from (Path(root, name) for name in sorted(files))
