"""Train the detector of Jere et al., on clean and attacked images."""

from collections.abc import Iterator

from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.vision import attacks
from eigentilt.vision.copies import Sources, sketch
from eigentilt.vision.detection.clean_sample import CleanSample, Images, each_image, require_shape
from eigentilt.vision.detection.detector import Detector
from eigentilt.vision.networks.classifier import Classifier, ready
from eigentilt.vision.progress import Progress, no_progress
from eigentilt.vision.scorers.kp import Features, KPScorer, kp_features

PAPERS_ATTACKS = (attacks.deepfool, attacks.cw, attacks.jsma)
LEAST_ATTACKED = 2


def train_kp_detector(
    model: Classifier,
    clean_images: Images,
    attacked_images: Images | None = None,
    *,
    description: str = "the user's own images",
    progress: Progress = no_progress,
) -> Detector:
    """AdaBoost on (k ÷ height, p). A third of the clean images train it, and the others set its p-values.

    Without `attacked_images`, that third is attacked with DeepFool, Carlini–Wagner and JSMA. Attacked
    copies of the other clean images are not used, since the p-values need images that training never saw.
    """
    model = ready(model)

    def keep(images: Tensor) -> list[tuple[Tensor | None, Features]]:
        # Which third is to be attacked is known only once all have been seen.
        return [(image if attacked_images is None else None, kp_features(model, image)) for image in images]

    clean = CleanSample(model, clean_images, keep)
    sources, attacked, unknown = Sources(clean.sketches), [], []
    if attacked_images is None:
        attacked_images = _attacked(
            model, [image for image, _ in clean.training if image is not None], progress
        )
    for image, *_ in each_image(attacked_images, model):
        require_shape(image, clean.shape)
        source = sources.of(sketch(image))
        if source is None:
            unknown.append(sketch(image))
        if source is None or source < len(clean.training):
            attacked.append(kp_features(model, image.to(model.device)))
    if len(attacked) < LEAST_ATTACKED:
        raise InputError(
            f"Training needs at least {LEAST_ATTACKED} attacked images, and has {len(attacked)}. Those made "
            "from the two thirds of the clean images that set the p-values do not count."
        )
    scorer = KPScorer.fit([features for _, features in clean.training], attacked)
    return clean.detector(scorer, lambda kept: scorer.score(kept[1]), description, unknown)


def _attacked(model: Classifier, images: list[Tensor], progress: Progress) -> Iterator[Tensor]:
    for done, image in enumerate(images):
        progress("Attacking", done, len(images))
        outcomes = (attack(model, image[None])[0] for attack in PAPERS_ATTACKS)
        yield from (outcome.image[None] for outcome in outcomes if outcome.success)
    progress("Attacking", len(images), len(images))
