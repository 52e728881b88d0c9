"""Screen images: tensors in, results out. Files are read and written by `eigentilt.io`."""

from eigentilt.errors import needs_extra

with needs_extra("vision"):
    from eigentilt.vision import attacks
    from eigentilt.vision.detection.calibration import calibrate
    from eigentilt.vision.detection.detector import Detector
    from eigentilt.vision.detection.kp_training import train_kp_detector
    from eigentilt.vision.detection.verdict import Verdict
    from eigentilt.vision.evaluation import STANDARD_SUITE, Attack, Evaluation, evaluate
    from eigentilt.vision.networks.classifier import Classifier
    from eigentilt.vision.networks.loading import load_classifier
    from eigentilt.vision.preprocessing import Preprocessing
    from eigentilt.vision.ranks.kp import KPPoint, kp_points
    from eigentilt.vision.ranks.kp_curve import KPCurve, kp_curves
    from eigentilt.vision.reconstruction import reconstruct_patches, reconstruct_rows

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
