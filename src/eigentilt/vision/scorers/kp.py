"""The score of Jere et al.: AdaBoost over the (k, p) point, kept as plain numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.vision.detection.verdict import Scored
from eigentilt.vision.networks.classifier import Classifier
from eigentilt.vision.ranks.kp import KPPoint, kp_points
from eigentilt.vision.reconstruction import reconstruct_rows

TREES = 200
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
class KPScorer:
    kind: Literal["kp"]
    trees: tuple[Stump, ...]
    needs_witness: ClassVar = False

    @classmethod
    def fit(cls, clean: Sequence[Features], attacked: Sequence[Features]) -> "KPScorer":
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

    def read(self, model: Classifier, witness: Classifier | None, images: Tensor) -> list[Scored]:
        pairs = zip(kp_points(model, images), images, strict=True)
        return [Scored(at.label, self.score(features_of(at, image)), at.label_at_k) for at, image in pairs]

    def scores(self, model: Classifier, witness: Classifier | None, images: Tensor) -> Tensor:
        """k is a count, so these have no gradient."""
        return torch.tensor([each.score for each in self.read(model, witness, images)])

    def reconstructions(self, image: Tensor) -> dict[str, Tensor]:
        """The reconstructions that a report shows."""
        ranks = (max(round(share * image.shape[1]), 1) for share in (0.5, 0.1))
        return {f"{rank} row components": reconstruct_rows(image[None], rank)[0] for rank in ranks}
