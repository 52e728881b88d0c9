"""The score of Jere et al.: AdaBoost over the (k, p) point, kept as plain numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import torch
from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.vision.attacks.cw import cw
from eigentilt.vision.attacks.deepfool import deepfool
from eigentilt.vision.attacks.jsma import jsma
from eigentilt.vision.copies import Sources, sketch
from eigentilt.vision.detection.clean_sample import CleanSample, CleanScores, each_image, require_shape
from eigentilt.vision.detection.scorer import Assessment, CalibrationInputs, Scorer
from eigentilt.vision.networks.classifier import Classifier
from eigentilt.vision.progress import Progress
from eigentilt.vision.ranks.kp import KPPoint, kp_points
from eigentilt.vision.reconstruction import reconstruct_rows

TREES = 200  # as in the paper
LEAST_ATTACKED = 2  # fewer would leave nothing to generalise from
# Votes take few values, and no image is flagged in a tie with too many clean ones. The larger k breaks it.
TIE_BREAK = 1e-4

Features = tuple[float, float]


def features_of(point: KPPoint, image: Tensor) -> Features:
    """k ÷ height and p. The share carries over to models with other input sizes."""
    return point.k / image.shape[1], point.p


def kp_features(model: Classifier, image: Tensor) -> Features:
    return features_of(kp_points(model, image[None])[0], image)


@dataclass(frozen=True)
class Stump:
    """A tree with one split. Its votes are signed shares of all the trees' weight."""

    feature: Literal[0, 1]
    threshold: float
    below: float
    above: float


@dataclass(frozen=True)
class KPScorer(Scorer):
    kind: Literal["kp"]
    trees: tuple[Stump, ...]
    uses = ("attacked images",)

    @classmethod
    def calibrated(cls, inputs: CalibrationInputs) -> tuple[Self, CleanScores]:
        model, clean_images, _, given, progress = inputs

        def keep(images: Tensor) -> list[tuple[Tensor | None, Features]]:
            # Which third is to be attacked is known only once all have been seen.
            return [(image if given is None else None, kp_features(model, image)) for image in images]

        clean = CleanSample(model, clean_images, keep)
        sources, attacked, unknown = Sources(clean.sketches), [], []
        own = _attacked(model, [image for image, _ in clean.training if image is not None], progress)
        for image, *_ in each_image(own if given is None else given, model):
            require_shape(image, clean.shape)
            if (source := sources.of(sketch(image))) is None:
                unknown.append(sketch(image))
            if source is None or source < len(clean.training):
                attacked.append(kp_features(model, image.to(model.device)))
        if len(attacked) < LEAST_ATTACKED:
            raise InputError(
                f"Training needs at least {LEAST_ATTACKED} attacked images, and has {len(attacked)}. Those "
                "made from the two thirds of the clean images that set the p-values do not count."
            )
        scorer = cls.fit([features for _, features in clean.training], attacked)
        return scorer, clean.scores(lambda kept: scorer.score(kept[1]), unknown)

    @classmethod
    def fit(cls, clean: Sequence[Features], attacked: Sequence[Features]) -> Self:
        from sklearn.ensemble import AdaBoostClassifier  # slow to import, and scanning does not need it

        try:
            forest = AdaBoostClassifier(n_estimators=TREES, random_state=0).fit(
                [*clean, *attacked], [-1] * len(clean) + [1] * len(attacked)
            )
        except ValueError as error:
            raise InputError("(k, p) does not tell these attacked images from the clean ones.") from error
        trees = []
        shares = forest.estimator_weights_ / forest.estimator_weights_.sum()
        for estimator, share in zip(forest.estimators_, shares, strict=False):  # it may stop early
            tree = estimator.tree_
            votes = share * forest.classes_[tree.value[-2:, 0].argmax(axis=1)]  # a root alone is its own leaf
            feature: Literal[0, 1] = 1 if tree.feature[0] == 1 else 0
            trees.append(Stump(feature, float(tree.threshold[0]), float(votes[0]), float(votes[-1])))
        return cls("kp", tuple(trees))

    def vote(self, features: Features) -> float:
        """From −1 to 1. AdaBoost calls an image attacked above 0."""
        values = np.asarray(features, np.float32).tolist()  # as scikit-learn's trees see them
        return sum(
            tree.below if values[tree.feature] <= tree.threshold else tree.above for tree in self.trees
        )

    def score(self, features: Features) -> float:
        return self.vote(features) + TIE_BREAK * features[0]

    def assess(self, model: Classifier, witness: Classifier | None, images: Tensor) -> list[Assessment]:
        return [
            Assessment(model.logits(image[None])[0], self.score(features_of(point, image)), point.label_at_k)
            for point, image in zip(kp_points(model, images), images, strict=True)
        ]

    def scores(self, model: Classifier, witness: Classifier | None, images: Tensor) -> Tensor:
        """k is a count, so these have no gradient."""
        return torch.tensor([each.score for each in self.assess(model, witness, images)])

    def reconstructions(self, image: Tensor) -> dict[str, Tensor]:
        ranks = (max(round(share * image.shape[1]), 1) for share in (0.5, 0.1))
        return {f"{rank} row components": reconstruct_rows(image[None], rank)[0] for rank in ranks}


def _attacked(model: Classifier, images: list[Tensor], progress: Progress) -> Iterator[Tensor]:
    """The images under the paper's three attacks."""
    for done, image in enumerate(images):
        progress("Attacking", done, len(images))
        outcomes = (attack(model, image[None])[0] for attack in (deepfool, cw, jsma))
        yield from (outcome.image[None] for outcome in outcomes if outcome.success)
    progress("Attacking", len(images), len(images))
