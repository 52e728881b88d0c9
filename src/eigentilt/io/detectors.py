"""Detector files: versioned JSON that holds numbers and names, and never code."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import ConfigDict, TypeAdapter, ValidationError

from eigentilt.errors import InputError
from eigentilt.io.atomic import write_whole
from eigentilt.io.models import DEFAULT_MODEL, ModelSpec
from eigentilt.vision import Classifier, Detector
from eigentilt.vision.detection.detector import Calibration
from eigentilt.vision.networks.classifier import ready

SHIPPED = Path(__file__).parent / "calibrations"
OPEN_WITNESS = ModelSpec(flag="--witness")


@dataclass(frozen=True)
class _DetectorFile:
    __pydantic_config__: ClassVar = ConfigDict(
        extra="forbid", allow_inf_nan=False, ser_json_bytes="base64", val_json_bytes="base64"
    )

    format: Literal["eigentilt-detector"]
    version: Literal[3]
    calibration: Calibration


_FILE = TypeAdapter(_DetectorFile)


def save_detector(detector: Detector, path: str | Path) -> None:
    contents = _DetectorFile("eigentilt-detector", 3, detector.calibration)
    write_whole(Path(path), _FILE.dump_json(contents, indent=1) + b"\n")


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
    """Each network may be a name, by default the file's. That is loaded with the file's pre-processing."""
    calibration = read_calibration(Path(path))
    if model is None or isinstance(model, str):
        model = ModelSpec(model).completed(calibration.model).load()
    if witness is None or isinstance(witness, str):
        spec = _completed(replace(OPEN_WITNESS, name=witness), calibration)
        witness = spec.beside(ready(model)) if spec else None
    return Detector(model, calibration, witness)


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
    try:
        return _FILE.validate_json(path.read_text("utf-8-sig", errors="replace")).calibration
    except OSError as error:
        raise InputError(f"{path}: can't be read ({error.strerror}).") from error
    except ValidationError as error:
        problems = {".".join(map(str, problem["loc"])): problem for problem in error.errors()}
        if "" in problems or "format" in problems:
            cause = "it is not a detector file, or it is cut short. eigentilt calibrate makes one"
        elif "version" in problems:
            cause = "this eigentilt reads format version 3 only. Upgrade it, or calibrate again"
        else:
            place, problem = next(iter(problems.items()))
            cause = f"it is damaged at {place} ({problem['msg'].rstrip('.')})"
        raise InputError(f"{path}: {cause}.") from error
