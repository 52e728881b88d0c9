"""Detector files: versioned JSON that holds numbers and names, and never code."""

import json
import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any, ClassVar, Literal, cast

from pydantic import ConfigDict, TypeAdapter, ValidationError

from eigentilt.errors import InputError
from eigentilt.io.atomic import write_whole
from eigentilt.io.models import DEFAULT_MODEL, ModelSpec
from eigentilt.vision import Classifier, Detector
from eigentilt.vision.detection.detector import SHIPPED_SOURCE, Calibration
from eigentilt.vision.networks.classifier import ready
from eigentilt.vision.networks.identity import Identity, Origin
from eigentilt.vision.scorers import METHODS
from eigentilt.vision.scorers.custom import CustomScorer, ScoringFunction

SHIPPED = Path(__file__).parent / "calibrations"
VERSION: Literal[4] = 4
Network = Classifier | ModelSpec | str | Path | None
_AnyScorer: Any = reduce(or_, METHODS.values(), cast(Any, CustomScorer))


@dataclass(frozen=True)
class _StoredCalibration(Calibration):
    scorer: _AnyScorer = field(metadata={"discriminator": "kind"})


@dataclass(frozen=True)
class _DetectorFile:
    __pydantic_config__: ClassVar = ConfigDict(
        extra="forbid", allow_inf_nan=False, ser_json_bytes="base64", val_json_bytes="base64"
    )

    format: Literal["eigentilt-detector"]
    version: Literal[4]
    calibration: _StoredCalibration


_FILE = TypeAdapter(_DetectorFile)


def save_detector(detector: Detector, path: str | Path) -> None:
    """Write a detector file, which is JSON that holds numbers and names and never code.

    It records where the networks' weights are, so that they load again unaided.

    Parameters
    ----------
    detector
        From `calibrate` or `load_detector`.
    path
        The file to write.

    Examples
    --------
    >>> vision.save_detector(detector, "detector.json")
    """
    folder = Path(path).absolute().parent

    def with_relative_path(origin: Origin) -> Origin:
        with suppress(ValueError):  # on Windows, another drive
            return replace(
                origin, relative_path=origin.path and Path(os.path.relpath(origin.path, folder)).as_posix()
            )
        return origin

    stored = _StoredCalibration(**vars(_with_origins(detector.calibration, with_relative_path)))
    contents = _DetectorFile("eigentilt-detector", VERSION, stored)
    write_whole(Path(path), _FILE.dump_json(contents, indent=1) + b"\n")


def _with_origins(calibration: Calibration, change: Callable[[Origin], Origin]) -> Calibration:
    def changed(network: Identity) -> Identity:
        return replace(network, origin=network.origin and change(network.origin))

    witness = calibration.witness and changed(calibration.witness)
    return replace(Calibration(**vars(calibration)), model=changed(calibration.model), witness=witness)


def load_detector(
    path: str | Path | None = None,
    model: Network = None,
    witness: Network = None,
    *,
    score: ScoringFunction | None = None,
    accelerate: bool | None = None,
) -> Detector:
    """Load the detector that ships with eigentilt, or one from a file.

    Parameters
    ----------
    path
        A file from `save_detector`, `calibrate_files` or `eigentilt calibrate`. Without it, the detector is
        the one that ships for `model`, which is ResNet-50 by default.
    model, witness
        Each is a `Classifier`, or a name or a path that is loaded with the file's settings. By default it is
        loaded from where the file says. A network that is your own code must be passed.
    score
        The function that the detector was calibrated on, if it was one of your own.
    accelerate
        False runs the networks that are loaded here as they are, in float32.

    Returns
    -------
    Detector

    Examples
    --------
    >>> detector = vision.load_detector()  # doctest: +SKIP
    >>> vision.save_detector(detector, "mine.json")
    >>> vision.load_detector("mine.json", model).source
    'mine.json'
    """
    given, second = _as_spec(model, "--model"), _as_spec(witness, "--witness")
    calibration = read_calibration(_shipped(given.name or DEFAULT_MODEL) if path is None else Path(path))
    if not calibration.witness and second != ModelSpec(flag="--witness"):
        raise InputError("The detector was calibrated without a witness. Calibrate again to use one.")
    if isinstance(given, ModelSpec):
        given = given if accelerate is None else replace(given, accelerate=accelerate)
        given = given.completed(calibration.model).load()
    if isinstance(second, ModelSpec) and calibration.witness:
        second = second.completed(calibration.witness).beside(given)
    detector = Detector(
        given, calibration, second if isinstance(second, Classifier) else None, str(path or SHIPPED_SOURCE)
    )
    if isinstance(scorer := calibration.scorer, CustomScorer):
        scorer = scorer.with_function(score, detector.model, calibration.image_shape)
        detector = replace(detector, calibration=replace(calibration, scorer=scorer))
    elif score is not None:
        raise InputError(
            "The detector was not calibrated on a score of your own. Calibrate again to use one."
        )
    own = detector.model.preprocessing
    if detector.outdated or (own and not own.resizes_like(given.preprocessing)):
        advice = (
            detector.outdated or "This detector resizes in its own way, which differs by up to one level."
        )
        warnings.warn(f"{advice} Read its files with load_images(paths, detector.model).", stacklevel=2)
    return detector


def _as_spec(network: Network, flag: str) -> Classifier | ModelSpec:
    if network is None or isinstance(network, str | Path):
        return ModelSpec(str(network) if network else None, flag=flag)
    return network if isinstance(network, ModelSpec) else ready(network)


def shipped_detector(model: Classifier) -> Detector:
    """The detector that ships for a model, with its witness.

    Parameters
    ----------
    model
        A classifier for which a calibration ships.

    Returns
    -------
    Detector
        That of `load_detector(model=model)`.

    Examples
    --------
    >>> detector = shipped_detector(vision.load_classifier("resnet50.tv_in1k"))  # doctest: +SKIP
    """
    return load_detector(model=model)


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
