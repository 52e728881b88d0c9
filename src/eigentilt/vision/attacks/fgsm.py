"""The fast gradient sign method (Goodfellow, Shlens and Szegedy, 2015)."""

from torch import Tensor

from eigentilt.vision.attacks.common import Criterion, LinfBall, Outcome, Tangent, Target, in_batches
from eigentilt.vision.networks.classifier import Classifier


def fgsm(
    model: Classifier, images: Tensor, budget: float = LinfBall.DEFAULT_BUDGET, *, target: Target = None
) -> list[Outcome]:
    """Take one step of the fast gradient sign method.

    Parameters
    ----------
    model
        The classifier to fool.
    images
        N × C × H × W in [0, 1].
    budget
        The change in every value.
    target
        The class to reach, or one for each image. Without it, any class but the model's own answer will do.

    Returns
    -------
    list of Outcome
        One for each image.

    Examples
    --------
    >>> round(vision.attacks.fgsm(model, images, budget=8 / 255)[0].linf * 255)
    8
    """

    def search(model: Classifier, batch: Tensor, criterion: Criterion) -> Tensor:
        ball = LinfBall(batch, budget)
        return ball.project(batch + budget * ball.unit(Tangent(model, batch).gradient(criterion.log_odds)))

    return in_batches(search, model, images, target)
