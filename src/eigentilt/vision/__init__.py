"""Screen images: tensors in, results out. Files are read and written by `eigentilt.io`."""

from eigentilt.errors import needs_extra

with needs_extra("vision"):
    from eigentilt.vision import attacks
    from eigentilt.vision.calibration import calibrate
    from eigentilt.vision.classifier import Classifier
    from eigentilt.vision.detector import Detector, Verdict
    from eigentilt.vision.kp import KPPoint, kp_points
    from eigentilt.vision.preprocessing import Preprocessing
    from eigentilt.vision.pretrained import load_classifier
    from eigentilt.vision.reconstruction import reconstruct_patches, reconstruct_rows

__all__ = [
    "Classifier",
    "Detector",
    "KPPoint",
    "Preprocessing",
    "Verdict",
    "attacks",
    "calibrate",
    "kp_points",
    "load_classifier",
    "reconstruct_patches",
    "reconstruct_rows",
]
