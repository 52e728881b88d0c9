"""An attack's output folder: a PNG for each success, and a manifest of every attempt."""

import json
from dataclasses import asdict
from itertools import count
from pathlib import Path

from eigentilt.errors import InputError
from eigentilt.io.atomic import require_writable, write_whole
from eigentilt.io.folders import ImageFile
from eigentilt.vision import Classifier
from eigentilt.vision.attacks.common.outcome import Facts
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
        self.entries: list[dict[str, object]] = []
        transform = model.identity(preprocessing.shape).transform
        self._head = {
            "format": FORMAT,
            "version": 2,
            "model": model.name,
            "preprocessing": preprocessing.steps,
            "transform": transform and transform.name,
            "attack": attack,
        }

    def add(
        self, source: ImageFile, facts: Facts, png: bytes | None, p_value: float | None
    ) -> dict[str, object]:
        """`p_value` is the attacked detector's, where there is one."""
        name = self._free_name(source.relative) if png else None
        entry = asdict(facts) | ({} if p_value is None else {"p_value": p_value})
        # The entry comes first, so that an interruption never leaves a file that the manifest lacks.
        self.entries.append({"source": str(source.path), "file": name and name.as_posix(), **entry})
        if name and png:
            write_whole(self.folder / name, png)
        return self.entries[-1]

    def add_error(self, source: ImageFile, error: str) -> dict[str, object]:
        self.entries.append({"source": str(source.path), "file": None, "success": False, "error": error})
        return self.entries[-1]

    def write_manifest(self) -> None:
        finished = [
            each for each in self.entries if not each["file"] or (self.folder / str(each["file"])).is_file()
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
