"""Attack a model and measure detectors on the result."""

from eigentilt.vision.evaluation.results import Estimate, Evaluation
from eigentilt.vision.evaluation.run import evaluate
from eigentilt.vision.evaluation.suite import STANDARD_SUITE, Attack

__all__ = ["STANDARD_SUITE", "Attack", "Estimate", "Evaluation", "evaluate"]
