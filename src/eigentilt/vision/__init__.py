"""Screen images for adversarial tampering, attack a classifier, and measure detectors.

Images are N × C × H × W tensors in [0, 1], and a higher score is always more suspicious. The calls that end
in `_files` take paths, folders, bytes, file objects and PIL images, and do what the commands do.

The examples use a small `model` for 24 × 24 images, its `detector`, the tensors `clean_images` and
`images`, and the folders `clean` and `uploads` with the same images as files.

Examples
--------
>>> from eigentilt import vision
>>> for result in vision.load_detector().scan_files("uploads"):  # doctest: +SKIP
...     print(result.file, result.verdict)
"""

from importlib import import_module
from typing import TYPE_CHECKING

from eigentilt.errors import needs_extra

with needs_extra("vision"):
    import eigentilt.vision.attacks as attacks
    from eigentilt.vision.attacks.common.outcome import FileOutcome
    from eigentilt.vision.detection.calibration import calibrate, train_kp_detector
    from eigentilt.vision.detection.detector import Detector
    from eigentilt.vision.detection.verdict import FileVerdict, Verdict
    from eigentilt.vision.evaluation import STANDARD_SUITE, Attack, Evaluation, evaluate
    from eigentilt.vision.networks.classifier import Classifier
    from eigentilt.vision.networks.loading import load_classifier
    from eigentilt.vision.preprocessing import Preprocessing
    from eigentilt.vision.ranks.kp import KPPoint, kp_points
    from eigentilt.vision.ranks.kp_curve import KPCurve, kp_curves
    from eigentilt.vision.reconstruction import reconstruct_patches, reconstruct_rows
    from eigentilt.vision.results import FileError

if TYPE_CHECKING:
    from eigentilt.io.detectors import load_detector, save_detector
    from eigentilt.io.images import load_images
    from eigentilt.workflows.attack import attack_files
    from eigentilt.workflows.calibrate import calibrate_files
    from eigentilt.workflows.evaluate import evaluate_files
    from eigentilt.workflows.kp import FileKPPoint, kp_files
    from eigentilt.workflows.serve import serve

__all__ = [
    "STANDARD_SUITE",
    "Attack",
    "Classifier",
    "Detector",
    "Evaluation",
    "FileError",
    "FileKPPoint",
    "FileOutcome",
    "FileVerdict",
    "KPCurve",
    "KPPoint",
    "Preprocessing",
    "Verdict",
    "attack_files",
    "attacks",
    "calibrate",
    "calibrate_files",
    "evaluate",
    "evaluate_files",
    "kp_curves",
    "kp_files",
    "kp_points",
    "load_classifier",
    "load_detector",
    "load_images",
    "reconstruct_patches",
    "reconstruct_rows",
    "save_detector",
    "serve",
    "train_kp_detector",
]
_ABOVE = (
    "io.detectors",
    "io.images",
    *(f"workflows.{name}" for name in ("kp", "attack", "calibrate", "evaluate", "serve")),
)


def __getattr__(name: str) -> object:
    """The calls for files are built on this package, so they are imported on first use."""
    with needs_extra("vision"):
        for module in _ABOVE if name in __all__ else ():
            if found := getattr(import_module(f"eigentilt.{module}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
