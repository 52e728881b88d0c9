"""Detector files: versioned JSON that holds numbers and names, and never code."""

import json
import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import ConfigDict, TypeAdapter, ValidationError

from eigentilt.errors import InputError
from eigentilt.io.atomic import write_whole
from eigentilt.io.models import DEFAULT_MODEL, ModelSpec
from eigentilt.vision import Classifier, Detector
from eigentilt.vision.detection.detector import Calibration
from eigentilt.vision.networks.classifier import ready
from eigentilt.vision.networks.identity import Identity, Origin

SHIPPED = Path(__file__).parent / "calibrations"
VERSION: Literal[4] = 4
OPEN_WITNESS = ModelSpec(flag="--witness")


@dataclass(frozen=True)
class _DetectorFile:
    __pydantic_config__: ClassVar = ConfigDict(
        extra="forbid", allow_inf_nan=False, ser_json_bytes="base64", val_json_bytes="base64"
    )

    format: Literal["eigentilt-detector"]
    version: Literal[4]
    calibration: Calibration


_FILE = TypeAdapter(_DetectorFile)


def save_detector(detector: Detector, path: str | Path) -> None:
    """Write a detector file. It records where the networks' weights are, so that they load again unaided."""
    folder = Path(path).absolute().parent

    def with_relative_path(origin: Origin) -> Origin:
        with suppress(ValueError):  # on Windows, another drive
            return replace(
                origin, relative_path=origin.path and Path(os.path.relpath(origin.path, folder)).as_posix()
            )
        return origin

    contents = _DetectorFile(
        "eigentilt-detector", VERSION, _with_origins(detector.calibration, with_relative_path)
    )
    write_whole(Path(path), _FILE.dump_json(contents, indent=1) + b"\n")


def _with_origins(calibration: Calibration, change: Callable[[Origin], Origin]) -> Calibration:
    def changed(network: Identity) -> Identity:
        return replace(network, origin=network.origin and change(network.origin))

    witness = calibration.witness and changed(calibration.witness)
    return replace(calibration, model=changed(calibration.model), witness=witness)


@dataclass(frozen=True)
class DetectorSpec:
    """All that another process needs to load the same detector."""

    calibration: Calibration
    model: ModelSpec
    witness: ModelSpec | None

    @classmethod
    def read(cls, path: Path | None, model: ModelSpec, witness: ModelSpec = OPEN_WITNESS) -> "DetectorSpec":
        """The file, or else the one that ships for the model. It supplies what the specs leave open."""
        calibration = read_calibration(path or _shipped(model.name or DEFAULT_MODEL))
        return cls(calibration, model.completed(calibration.model), _completed(witness, calibration))

    def on(self, device: str) -> "DetectorSpec":
        return replace(self, model=self.model.on(device))

    def load(self) -> Detector:
        return self.around(self.model.load())

    def around(self, model: Classifier) -> Detector:
        """With a model that is loaded already."""
        return Detector(model, self.calibration, self.witness.beside(model) if self.witness else None)


def _completed(witness: ModelSpec, calibration: Calibration) -> ModelSpec | None:
    if calibration.witness:
        return witness.completed(calibration.witness)
    if witness != OPEN_WITNESS:
        raise InputError("The detector was calibrated without a witness. Calibrate again to use one.")
    return None


def load_detector(
    path: str | Path, model: Classifier | str | None = None, witness: Classifier | str | None = None
) -> Detector:
    """A detector from its file.

    Parameters
    ----------
    path
        A file from `save_detector` or `eigentilt calibrate`.
    model, witness
        Each a `Classifier`, or a name or a path that is loaded with the file's settings. By default it is
        loaded from where the file says.

    Examples
    --------
    >>> load_detector("mine.json").scan([Image.open("upload.jpg")])  # doctest: +SKIP
    """
    calibration = read_calibration(Path(path))
    if model is None or isinstance(model, str):
        model = ModelSpec(model).completed(calibration.model).load()
    if witness is None or isinstance(witness, str):
        spec = _completed(replace(OPEN_WITNESS, name=witness), calibration)
        witness = spec.beside(ready(model)) if spec else None
    detector = Detector(model, calibration, witness)
    own, given = detector.model.preprocessing, model.preprocessing
    if detector.outdated or (own and not own.resizes_like(given)):
        advice = (
            detector.outdated or "This detector resizes in its own way, which differs by up to one level."
        )
        warnings.warn(f"{advice} Read its files with load_images(paths, detector.model).", stacklevel=2)
    return detector


def shipped_detector(model: Classifier) -> Detector:
    """The detector that comes with the package, where there is one for `model`. It loads its witness."""
    return load_detector(_shipped(model.name), model)


def _shipped(name: str) -> Path:
    shipped = {path.stem: path for path in SHIPPED.glob("*.json")}
    if name not in shipped:
        raise InputError(
            f'No calibration ships for "{name}", only for {", ".join(shipped)}. '
            "Make one with eigentilt calibrate, and pass it as --detector."
        )
    return shipped[name]


def read_calibration(path: Path) -> Calibration:
    def found(origin: Origin) -> Origin:
        beside = origin.relative_path and os.path.normpath(path.absolute().parent / origin.relative_path)
        return Origin(origin.name, beside if beside and os.path.exists(beside) else origin.path)  # noqa: PTH110 (it never raises)

    try:
        text = path.read_text("utf-8-sig", errors="replace")
        return _with_origins(_FILE.validate_json(_migrated(text)).calibration, found)
    except OSError as error:
        raise InputError(f"{path}: can't be read ({error.strerror}).") from error
    except ValidationError as error:
        problems = {".".join(map(str, problem["loc"])): problem for problem in error.errors()}
        if "" in problems or "format" in problems:
            cause = "it is not a detector file, or it is cut short. eigentilt calibrate makes one"
        elif "version" in problems:
            cause = "this eigentilt reads format versions 3 and 4 only. Upgrade it, or calibrate again"
        else:
            place, problem = next(iter(problems.items()))
            cause = f"it is damaged at {place} ({problem['msg'].rstrip('.')})"
        raise InputError(f"{path}: {cause}.") from error


def _migrated(text: str) -> str:
    """Version 3 had one way to resize and one reading of a file, which version 4 has to state."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):  # validation says what is wrong
        if (contents := json.loads(text))["version"] == 3:
            steps: dict[str, Any] = contents["calibration"]["model"]["preprocessing"] or {}
            steps |= {"library": "pillow-box", "transparency": "white", "deep_pixels": "scale"}
            return json.dumps(contents | {"version": VERSION})
    return text
