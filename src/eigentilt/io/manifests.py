"""An attack's output folder: a PNG for each success, and a manifest of every attempt."""

import json
from dataclasses import replace
from itertools import count
from pathlib import Path

from eigentilt.errors import InputError
from eigentilt.io.atomic import require_writable, write_whole
from eigentilt.io.folders import ImageFile
from eigentilt.vision import Classifier
from eigentilt.vision.attacks.common.outcome import FileOutcome
from eigentilt.vision.networks.classifier import preprocessing_of
from eigentilt.vision.preprocessing.uncropping import require_saveable

MANIFEST = "manifest.json"
FORMAT = "eigentilt-attacks"


def holds_attacks(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and FORMAT.encode() in (folder / MANIFEST).read_bytes()


class AttackFolder:
    def __init__(self, folder: Path, model: Classifier, attack: dict[str, object]) -> None:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(
                f"{folder}: it already holds something, and nothing is overwritten. Name a new folder."
            )
        require_writable(folder / MANIFEST)
        require_saveable(preprocessing := preprocessing_of(model))
        self.folder = folder
        self.outcomes: list[FileOutcome] = []
        transform = model.identity(preprocessing.shape).transform
        self._head = {
            "format": FORMAT,
            "version": 2,
            "model": model.name,
            "preprocessing": preprocessing.steps,
            "transform": transform and transform.name,
            "attack": attack,
        }

    def add(self, source: ImageFile, outcome: FileOutcome, png: bytes | None) -> FileOutcome:
        """The outcome, with the names of its source and its file."""
        name = self._free_name(source.relative).as_posix() if png else None
        # The entry comes first, so that an interruption never leaves a file that the manifest lacks.
        self.outcomes.append(replace(outcome, source=source.name, file=name))
        if name and png:
            write_whole(self.folder / name, png)
        return self.outcomes[-1]

    def write_manifest(self) -> None:
        finished = [
            each.to_dict() for each in self.outcomes if not each.file or (self.folder / each.file).is_file()
        ]
        if finished:
            write_whole(
                self.folder / MANIFEST, json.dumps(self._head | {"images": finished}, indent=1).encode()
            )

    def _free_name(self, relative: Path) -> Path:
        """cat.jpg and cat.png, or cat.jpg from two folders, must not share an output."""
        if any((self.folder / parent).is_file() for parent in relative.parents):
            relative = Path(relative.name)
        names = (relative.with_name(f"{relative.stem}{f'-{n}' if n > 1 else ''}.png") for n in count(1))
        return next(name for name in names if not (self.folder / name).exists())
