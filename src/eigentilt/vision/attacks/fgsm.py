"""The fast gradient sign method (Goodfellow, Shlens and Szegedy, 2015)."""

from torch import Tensor

from eigentilt.vision.attacks.common.balls import LinfBall
from eigentilt.vision.attacks.common.batches import Target, in_batches
from eigentilt.vision.attacks.common.criterion import Criterion
from eigentilt.vision.attacks.common.outcome import Outcome
from eigentilt.vision.attacks.common.tangent import Tangent
from eigentilt.vision.networks.classifier import Classifier


def fgsm(
    model: Classifier, images: Tensor, budget: float = LinfBall.DEFAULT_BUDGET, *, target: Target = None
) -> list[Outcome]:
    """One step of `budget` in every value, away from each image's class or toward `target`."""

    def search(model: Classifier, batch: Tensor, criterion: Criterion) -> Tensor:
        ball = LinfBall(batch, budget)
        return ball.project(batch + budget * ball.unit(Tangent(model, batch).gradient(criterion.log_odds)))

    return in_batches(search, model, images, target)
