"""How many images get past a detector when the attacker knows it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from eigentilt.errors import InputError, ModelError
from eigentilt.vision.attacks import adaptive
from eigentilt.vision.copies import digest
from eigentilt.vision.detection.detector import Detector
from eigentilt.vision.detection.views import shape_for
from eigentilt.vision.evaluation.attempts import attempts_on, chunks
from eigentilt.vision.evaluation.examples import Example
from eigentilt.vision.evaluation.results import Record
from eigentilt.vision.evaluation.scoring import NamedDetector
from eigentilt.vision.evaluation.store import EvaluationStore
from eigentilt.vision.evaluation.suite import Attack
from eigentilt.vision.networks.classifier import Classifier
from eigentilt.vision.networks.loading import stand_in_for
from eigentilt.vision.scorers.probes import ProbeScorer

SAMPLE = 24  # images by default, since each takes many times as long as under a standard attack
ATTACK = Attack("adaptive")


@dataclass(frozen=True)
class AdaptiveAttack:
    """The adaptive attack on one detector. With a stand-in, the attacker lacks the witness."""

    named: NamedDetector
    detector: Detector
    stand_in: Classifier | None

    @property
    def setting(self) -> str:
        return "known" if self.stand_in is None else "private"

    def dry_run(self, example: Example) -> None:
        """One step now, so that a network that can't be attacked does not stop the run at its very end."""
        try:
            adaptive(self.detector, example.image[None], steps=1, stand_in=self.stand_in)
        except ModelError as error:
            raise ModelError(f"{error} To leave the adaptive attack out, pass --adaptive 0.") from error

    def records(self, sample: list[Example], rate: float, store: EvaluationStore) -> Iterator[Record]:
        name, calibration = self.named.name, self.detector.calibration
        key = f"{ATTACK} {self.named.key} {calibration.scores} {self._stand_in_facts()}"
        attack = partial(ATTACK, self.detector, stand_in=self.stand_in)
        for chunk in chunks(sample):
            for record, image in attempts_on(*chunk, f"adaptive-{self.setting}", attack, key, store):
                if image is not None:
                    (record.scores[name],) = self.named.scores([image], store)
                    record.flagged[name] = calibration.p_value(record.scores[name]) <= rate
                yield record

    def _stand_in_facts(self) -> tuple[object, ...] | None:
        if self.stand_in is None:
            return None
        lent = self.stand_in.identity(shape_for(self.stand_in, self.detector.calibration.image_shape))
        facts = (lent.name, lent.weights_sha256, lent.mean, lent.std, lent.preprocessing, lent.outputs)
        # The response's last digits depend on the processor, but a function shows a change in no other way.
        return facts if lent.weights_sha256 else (*facts, lent.response)


def adaptive_attacks(
    competing: Sequence[NamedDetector], stand_in: Classifier | None
) -> Iterator[AdaptiveAttack]:
    if stand_in and not any(named.detector and named.detector.witness for named in competing):
        raise InputError("A stand-in takes the place of a witness, and no detector here has one.")
    for named in competing:
        if (detector := named.detector) and isinstance(detector.calibration.scorer, ProbeScorer):
            if detector.witness:
                yield AdaptiveAttack(
                    named, detector, stand_in or stand_in_for(detector.witness, detector.model)
                )
            yield AdaptiveAttack(named, detector, None)


def sample_of(examples: list[Example], count: int) -> list[Example]:
    """Ordering by hash is a shuffle that a resumed run repeats."""
    return sorted(examples, key=lambda example: digest(example.image))[:count]
