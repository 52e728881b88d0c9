"""Screen images: tensors in, results out. Files are read and written by `eigentilt.io`."""

from eigentilt.errors import needs_extra

with needs_extra("vision"):
    from eigentilt.vision import attacks
    from eigentilt.vision.calibration import calibrate
    from eigentilt.vision.classifier import Classifier
    from eigentilt.vision.detector import Detector
    from eigentilt.vision.evaluation import STANDARD_SUITE, Attack, Evaluation, evaluate
    from eigentilt.vision.kp import KPPoint, kp_points
    from eigentilt.vision.kp_curve import KPCurve, kp_curves
    from eigentilt.vision.kp_training import train_kp_detector
    from eigentilt.vision.preprocessing import Preprocessing
    from eigentilt.vision.pretrained import load_classifier
    from eigentilt.vision.reconstruction import reconstruct_patches, reconstruct_rows
    from eigentilt.vision.verdict import Verdict

__all__ = [
    "STANDARD_SUITE",
    "Attack",
    "Classifier",
    "Detector",
    "Evaluation",
    "KPCurve",
    "KPPoint",
    "Preprocessing",
    "Verdict",
    "attacks",
    "calibrate",
    "evaluate",
    "kp_curves",
    "kp_points",
    "load_classifier",
    "reconstruct_patches",
    "reconstruct_rows",
    "train_kp_detector",
]
