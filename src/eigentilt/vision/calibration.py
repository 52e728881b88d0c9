"""Make a detector from clean images alone."""

import torch

from eigentilt.vision.classifier import Classifier, ready
from eigentilt.vision.clean_sample import CleanSample, Images
from eigentilt.vision.detector import Detector
from eigentilt.vision.probes import Probes, ProbeScorer
from eigentilt.vision.tails import Tail, combined_score


def calibrate(
    model: Classifier, clean_images: Images, *, description: str = "the user's own images"
) -> Detector:
    """Calibrate on one tensor of clean images, or on batches of them. Duplicates are dropped.

    They must be like the images to be screened, and not the model's training images: it is surer of
    those, so new clean images would raise more alarms than the chosen rate.
    """
    model = ready(model)
    clean = CleanSample(
        clean_images, lambda image: Probes.for_height(image.shape[1]).measure(model, image)[1]
    )
    fitted = torch.stack(clean.fitted)
    scorer = ProbeScorer(
        "probes", Probes.for_height(clean.shape[1]), (Tail.fit(fitted[:, 0]), Tail.fit(fitted[:, 1]))
    )
    scores = combined_score(scorer.tails, torch.stack(clean.ranked)).tolist()
    return clean.detector(model, scorer, scores, description)
