"""Output files appear whole or not at all."""

import uuid
from pathlib import Path

from eigentilt.errors import InputError


def write_whole(path: Path, contents: bytes) -> None:
    draft = path.parent / f".{uuid.uuid4().hex}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(contents)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: can't be written ({error.strerror}).") from error
