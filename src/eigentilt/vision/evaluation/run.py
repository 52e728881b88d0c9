"""The evaluation itself: attack, score, and summarise."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial

from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.vision.attacks.common.criterion import Criterion
from eigentilt.vision.attacks.common.outcome import judge
from eigentilt.vision.detection.conformal import check_rate, require_share
from eigentilt.vision.detection.detector import Detector
from eigentilt.vision.evaluation.adaptive import SAMPLE, adaptive_attacks, sample_of
from eigentilt.vision.evaluation.attempts import CHUNK, Unscored, attempts_on, chunks
from eigentilt.vision.evaluation.examples import (
    Admission,
    Example,
    Labels,
    NamedImages,
    examples_in,
    labelled,
)
from eigentilt.vision.evaluation.results import Evaluation, Record
from eigentilt.vision.evaluation.scoring import NamedDetector, named_detectors
from eigentilt.vision.evaluation.store import EvaluationStore
from eigentilt.vision.evaluation.suite import HARMLESS, STANDARD_SUITE, Attack
from eigentilt.vision.networks.classifier import Classifier, ready
from eigentilt.vision.progress import Progress, no_progress
from eigentilt.vision.scorers.custom import ScoringFunction


def evaluate(
    model: Classifier,
    images: NamedImages,
    detectors: Mapping[str, Detector | ScoringFunction] | None = None,
    *,
    labels: Labels | None = None,
    attacks: Mapping[str, Attack] = STANDARD_SUITE,
    attacked: Mapping[str, NamedImages] | None = None,
    adaptive: int | None = None,
    stand_in: Classifier | None = None,
    baselines: bool = True,
    false_alarm_rate: float = 0.05,
    store: EvaluationStore | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """Attack a model on clean images, and measure detectors beside two baselines.

    Parameters
    ----------
    model
        The classifier to attack.
    images
        One tensor, N × C × H × W in [0, 1], or a mapping from names to tensors or PIL images.
    detectors
        Detectors, or functions from a batch of images to scores, by name. A higher score is more suspicious.
    labels
        Class indices or names, in order or by name. With them, only correctly classified images are attacked.
    attacks
        An `Attack` for each name.
    attacked
        Sets of images that were attacked elsewhere, by name.
    adaptive
        How many images to attack through each default detector: by default 24, unless `attacks` is empty.
    stand_in
        The network that the adaptive attacker has in place of a private witness.
    baselines
        Whether to measure the model's own margin and Feature Squeezing too.
    false_alarm_rate
        The share of clean images that may be flagged.
    store
        An `EvaluationFolder`, so that the run resumes. Without it, nothing is kept.
    progress
        Called with what is being done, the count finished and the total.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> evaluation = vision.evaluate(model, images, {"ours": detector}, adaptive=0)
    >>> list(evaluation.detectors)
    ['ours', 'margin', 'feature squeezing']
    """
    model, store, attacked = ready(model), store or EvaluationStore(), {} if attacked is None else attacked
    competing = named_detectors(model, {} if detectors is None else detectors, baselines)
    _check_kinds(attacks, attacked, store)
    _check_detectors(model, competing, false_alarm_rate)
    if (adaptive := (SAMPLE if attacks else 0) if adaptive is None else adaptive) < 0:
        raise InputError(f"The adaptive attack takes a count of images, 0 or more, not {adaptive}.")
    planned = list(adaptive_attacks(competing, stand_in)) if adaptive else []
    admission = Admission(competing)
    given = labelled(examples_in(images, model), labels, model)
    if not (examples := admission.clean(given)):
        reason = f" All {len(given):,} are left out: {admission.left_out[0][1]}." if given else ""
        raise InputError(f"There are no images to evaluate on.{reason}")
    correct = _correctly_classified(model, examples)
    foreign = {name: admission.attacked(examples_in(each, model), correct) for name, each in attacked.items()}
    for attack in planned:
        attack.dry_run(correct[0])
    store.open(model, tuple(examples[0].levels.shape))

    by_kind: dict[str, list[Record]] = {kind: [] for kind in (*HARMLESS, *attacks, *attacked)}
    total = len(HARMLESS) * len(examples) + len(attacks) * len(correct) + sum(map(len, foreign.values()))
    progress("Evaluating", 0, total)
    for batch in _unscored(model, examples, correct, attacks, foreign, store):
        scorable = [(record, image) for record, image in batch if image is not None]
        for named in competing:
            scores = named.scores([image for _, image in scorable], store)
            for (record, _), score in zip(scorable, scores, strict=True):
                record.scores[named.name] = score
        by_kind[batch[0][0].kind] += [record for record, _ in batch]
        progress("Evaluating", sum(map(len, by_kind.values())), total)

    sample, adaptive_records = sample_of(correct, adaptive), [list[Record]() for _ in planned]
    for attack, records in zip(planned, adaptive_records, strict=True):
        for record in attack.records(sample, false_alarm_rate, store):
            records.append(record)
            progress("Attacking the detector", sum(map(len, adaptive_records)), len(planned) * len(sample))

    from eigentilt.vision.evaluation.summary import adaptive_result, attack_result, detector_result

    return Evaluation(
        model=model.name,
        false_alarm_rate=false_alarm_rate,
        n_photographs=len(examples),
        n_misclassified=None if labels is None else len(examples) - len(correct),
        left_out=admission.left_out,
        attacks={name: attack_result(attacks.get(name), by_kind[name]) for name in (*attacks, *attacked)},
        detectors={named.name: detector_result(named, by_kind, false_alarm_rate) for named in competing},
        adaptive=list(map(adaptive_result, planned, adaptive_records)),
        records=[record for records in (*by_kind.values(), *adaptive_records) for record in records],
    )


def _check_kinds(attacks: object, attacked: object, store: object) -> None:
    if not isinstance(attacks, Mapping) or not all(isinstance(each, Attack) for each in attacks.values()):
        raise InputError('Name each attack, as in attacks={"weak": vision.Attack("pgd", budget=1 / 255)}.')
    if any(each.needs_detector for each in attacks.values()):
        raise InputError(
            "The adaptive attack is made for each detector. Ask for it with --adaptive, or adaptive=count."
        )
    if not isinstance(attacked, Mapping):
        raise InputError('Name each set of attacked images, as in attacked={"mine": images}.')
    if not isinstance(store, EvaluationStore):
        raise InputError(
            "To keep the work, pass store=EvaluationFolder(path), from eigentilt.io.evaluations."
        )
    kinds = [*HARMLESS, "adaptive-private", "adaptive-known", *attacks, *attacked]
    if repeated := [kind for kind in kinds if kinds.count(kind) > 1]:
        raise InputError(f'"{repeated[0]}" names two sets of images. Give the attacked ones another name.')


def _check_detectors(model: Classifier, competing: Sequence[NamedDetector], rate: float) -> None:
    require_share(rate)
    for detector in (named.detector for named in competing if named.detector):
        check_rate(rate, detector.calibration.n_images)
        replace(detector, model=model)  # refuses another model's


def _correctly_classified(model: Classifier, examples: list[Example]) -> list[Example]:
    if examples[0].label is None:
        return examples
    correct = []
    for chunk, images in chunks(examples):
        labels = model.logits(images).argmax(dim=1).tolist()
        correct += [each for each, label in zip(chunk, labels, strict=True) if each.label == label]
    if not correct:
        raise InputError("The model gets no label right. Labels must be its class names, or indices from 0.")
    return correct


def _unscored(
    model: Classifier,
    examples: list[Example],
    correct: list[Example],
    attacks: Mapping[str, Attack],
    foreign: dict[str, list[tuple[Example, Example | None]]],
    store: EvaluationStore,
) -> Iterator[Unscored]:
    """Batches of one kind each. All kinds come early, so that a faulty setting shows at once."""
    clean_chunks, correct_chunks = chunks(examples), chunks(correct)
    for chunk, _ in clean_chunks:
        for kind, change in HARMLESS.items():
            yield [(Record(kind, each.name), change(each.image)) for each in chunk]
        if to_attack := next(correct_chunks, None):
            for name, attack in attacks.items():
                settings = json.dumps(asdict(attack), sort_keys=True)
                yield attempts_on(*to_attack, name, partial(attack, model), settings, store)
    for name, pairs in foreign.items():
        for start in range(0, len(pairs), CHUNK):
            yield [_judged(model, name, *pair) for pair in pairs[start : start + CHUNK]]


def _judged(
    model: Classifier, name: str, attacked: Example, source: Example | None
) -> tuple[Record, Tensor | None]:
    """An image from elsewhere counts if it changes its source's label, or on trust if that is not here."""
    if source is None:
        return Record(name, None, attacked.name), attacked.image
    criterion = Criterion(model.logits(source.image[None]).argmax(dim=1))
    (outcome,) = judge(model, source.image[None], attacked.image[None], criterion, rounded=True)
    return Record(
        name, source.name, attacked.name, outcome.facts()
    ), outcome.image if outcome.success else None
