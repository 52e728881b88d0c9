"""From a command's arguments to the image files that it works on."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from eigentilt.cli.imports import importing
from eigentilt.cli.terminal import note, quieten_libraries
from eigentilt.errors import InputError, listed, needs_extra
from eigentilt.formatting import counted

if TYPE_CHECKING:  # PyTorch takes seconds to import, so help and mistyped paths do without it
    from eigentilt.io.folders import ImageFile


def image_files(paths: Sequence[Path]) -> list["ImageFile"]:
    """The first step of every image command."""
    quieten_libraries()
    with needs_extra("vision"), importing():
        from eigentilt.io.folders import find_images

        files, others = find_images(paths)
        import eigentilt.io.detectors  # noqa: F401  (it needs every package of the extra)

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
