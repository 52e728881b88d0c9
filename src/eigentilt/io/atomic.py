"""Output files appear whole or not at all."""

import os
import uuid
from pathlib import Path

from eigentilt.errors import InputError


def require_writable(path: Path) -> None:
    """To be called before long work, so that none of it is lost."""
    if path.is_dir():
        raise InputError(f"{path}: can't be written, since it is a folder.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path}: can't be written, since {folder} is not a writable folder.")


def require_new(path: Path) -> None:
    if path.exists() or path.is_symlink():
        raise InputError(f"{path}: it exists, and nothing is overwritten. Name a new file.")
    require_writable(path)


def require_report(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):  # so that a slip can't overwrite an input
        raise InputError(f"{path}: the report's name must end in .html.")
    require_writable(path)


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
