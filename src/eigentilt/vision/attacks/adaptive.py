"""An attack through the whole detector: fool the model, and look clean while doing so."""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from eigentilt.errors import InputError
from eigentilt.vision.attacks.common import Criterion, LinfBall, Outcome, Target, in_batches, require_steps
from eigentilt.vision.attacks.common.levels import per_image, to_levels
from eigentilt.vision.attacks.common.tangent import require_gradients
from eigentilt.vision.detection.detector import Detector
from eigentilt.vision.detection.views import Views, shown_to, witness_logits
from eigentilt.vision.networks.classifier import Classifier, ready
from eigentilt.vision.scorers.probes import ProbeScorer
from eigentilt.vision.tensors import margins, without_labels

STEPS = 30
MOMENTUM = 0.8  # averages the gradient over steps, and over the zooms that a stand-in is shown
SOFTNESS = 0.3  # the temperature of the soft maximum over the signals, so that each has a gradient
LEAD = 0.5  # in logits: more than the fast path's error, so that the float32 model is fooled too
TRANSFER = 0.4  # the share of the change in a stand-in's logits that a private witness is expected to follow
LEAST_JITTER, MOST_JITTER = 0.1, 0.3  # of the image's side
URGENCY = 30  # the weight on fooling the model, for an image that has not done so by half-time
FIRST_STEP = 0.5  # as a share of the budget; the steps shrink to 0 along a line


def adaptive(
    detector: Detector,
    images: Tensor,
    budget: float = LinfBall.DEFAULT_BUDGET,
    *,
    steps: int = STEPS,
    stand_in: Classifier | None = None,
    target: Target = None,
    seed: int = 0,
) -> list[Outcome]:
    """Fool the model while descending on the detector's own score.

    A success fools the model. Whether it also passes is for `detector.scan` to say.

    Parameters
    ----------
    detector
        A detector of the default method.
    images
        N × C × H × W in [0, 1].
    budget
        The largest change of any value.
    steps
        The largest number of gradient steps.
    stand_in
        The network that the attacker has in place of the witness, which is then never consulted.
    target
        The class to reach, or one for each image. By default it is the most plausible wrong one.
    seed
        For the zooms that the stand-in is shown.

    Returns
    -------
    list of Outcome
        One for each image.

    Examples
    --------
    >>> vision.attacks.adaptive(detector, images, budget=16 / 255)[0].success
    True
    """
    require_steps(steps)
    if not isinstance(detector, Detector) or not isinstance(detector.calibration.scorer, ProbeScorer):
        raise InputError('The adaptive attack needs a detector of the default method, "probes".')
    if stand_in is not None and detector.witness is None:
        raise InputError("A stand-in takes the place of a witness, and this detector has none.")
    scorer, witness = detector.calibration.scorer, detector.witness if stand_in is None else ready(stand_in)
    clean_scores = detector.calibration.scores
    # With the real score in hand, there is nothing to gain below that of a typical clean image.
    enough = clean_scores[len(clean_scores) // 2] if stand_in is None else -math.inf

    def search(model: Classifier, batch: Tensor, criterion: Criterion) -> Tensor:
        batch = detector.checked(batch)
        if witness:
            require_gradients(witness, shown_to(witness, batch[:1])[0])
        ball, random = LinfBall(batch, budget), torch.Generator().manual_seed(seed % 2**63)
        # A larger budget fits a stand-in's quirks more easily, so it is shown wider zooms.
        jitter = min(LEAST_JITTER * max(budget / LinfBall.DEFAULT_BUDGET, 1) ** 0.5, MOST_JITTER)
        start = Views.of(scorer.probe, model, witness, batch)
        labels = criterion.labels.to(batch.device)
        targets = _easiest(start, labels) if criterion.targets is None else criterion.targets.to(labels)

        def views(attempts: Tensor, rows: Tensor) -> Views:
            if stand_in is None or start.witness is None:
                return Views.of(scorer.probe, model, witness, attempts)
            # What fools a stand-in under any small zoom carries over best, and then only in part.
            seen = witness_logits(stand_in, _zoomed(attempts, jitter, random), start.image.shape[1])
            expected = start.witness[rows].lerp(seen, TRANSFER)
            return replace(Views.of(scorer.probe, model, None, attempts), witness=expected)

        attempts, best, velocity = ball.project(batch), ball.project(batch), torch.zeros_like(batch)
        lowest = start.image.new_full((len(batch),), math.inf)
        for step in range(steps):
            if not len(rows := (lowest > enough).nonzero()[:, 0]):
                break
            with torch.enable_grad():
                rounded = to_levels(attempts[rows]).requires_grad_()
                seen = views(rounded, rows)
                signals, lead = seen.signals(targets[rows]), margins(seen.image, targets[rows])
                urgency = torch.where(lowest[rows].isinf() & (2 * step >= steps), URGENCY, 1)
                loss = scorer.score(signals, SOFTNESS) + urgency * (2 * LEAD - lead).relu()
                gradient = torch.autograd.grad(loss.sum(), rounded)[0].nan_to_num(0, 0, 0)
            scores = scorer.score(signals).where(lead > LEAD, math.inf)
            better = (scores < lowest[rows]) | lowest[rows].isinf()
            lowest[rows[better]], best[rows[better]] = scores[better], rounded[better]
            sizes = per_image(gradient.abs().mean(dim=(1, 2, 3)).clamp(min=1e-30))
            velocity[rows] = MOMENTUM * velocity[rows] + gradient / sizes
            attempts = ball.project(attempts - FIRST_STEP * budget * (1 - step / steps) * velocity.sign())
        return best.to(criterion.labels.device)

    return in_batches(search, detector.model, images, target)


def _easiest(views: Views, labels: Tensor) -> Tensor:
    """The wrong class that the views together find the most plausible."""
    total = views.image + views.probe + (0 if views.witness is None else 2 * views.witness)
    return without_labels(total, labels).argmax(dim=1)


def _zoomed(images: Tensor, jitter: float, random: torch.Generator) -> Tensor:
    height, width = images.shape[2:]
    top, bottom, left, right = (torch.rand(4, generator=random) * jitter / 2).tolist()
    rows = slice(round(top * height), height - round(bottom * height))
    columns = slice(round(left * width), width - round(right * width))
    return functional.interpolate(images[:, :, rows, columns], (height, width), mode="bilinear")
