"""DeepFool (Moosavi-Dezfooli, Fawzi and Frossard, 2016)."""

from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.vision.attacks.common import Criterion, Outcome, in_batches, require_steps
from eigentilt.vision.attacks.common.boundary import Walk
from eigentilt.vision.networks.classifier import Classifier

OVERSHOOT = 0.02  # as in the paper


def deepfool(
    model: Classifier, images: Tensor, *, steps: int = 50, candidates: int = 9, rounded: bool = True
) -> list[Outcome]:
    """Move each image just past the nearest decision boundary in L2.

    Parameters
    ----------
    model
        The classifier to fool.
    images
        N × C × H × W in [0, 1].
    steps
        The largest number of gradient steps.
    candidates
        How many of the likeliest other classes are compared.
    rounded
        False leaves the 8-bit grid, as papers and other libraries do. Saving undoes such an attack.

    Returns
    -------
    list of Outcome
        One for each image.

    Examples
    --------
    >>> vision.attacks.deepfool(model, images)[0].success
    True
    """
    require_steps(steps)
    if candidates < 1:
        raise InputError(f"DeepFool needs at least one candidate class, not {candidates}.")

    def search(model: Classifier, batch: Tensor, criterion: Criterion) -> Tensor:
        return Walk(model, batch, criterion, candidates, rounded).cross(steps, OVERSHOOT)

    return in_batches(search, model, images, rounded=rounded)
