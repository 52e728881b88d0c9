"""How many images get past a detector when the attacker knows it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from eigentilt.errors import InputError, ModelError
from eigentilt.vision.attacks import adaptive
from eigentilt.vision.copies import digest
from eigentilt.vision.detection.detector import Detector
from eigentilt.vision.detection.probe_score import ProbeScorer
from eigentilt.vision.detection.views import shape_for
from eigentilt.vision.evaluation.attempts import attempts_on, chunks
from eigentilt.vision.evaluation.photographs import Photograph
from eigentilt.vision.evaluation.results import Record
from eigentilt.vision.evaluation.scoring import Contender
from eigentilt.vision.evaluation.store import Store
from eigentilt.vision.evaluation.suite import Attack
from eigentilt.vision.networks.classifier import Classifier
from eigentilt.vision.networks.loading import stand_in_for

SAMPLE = 24
ATTACK = Attack("adaptive")


@dataclass(frozen=True)
class Siege:
    """The adaptive attack on one detector. With a stand-in, the attacker lacks the witness."""

    rival: Contender
    detector: Detector
    stand_in: Classifier | None

    @property
    def setting(self) -> str:
        return "known" if self.stand_in is None else "private"

    def rehearse(self, photograph: Photograph) -> None:
        """One step now, so that a network that can't be attacked does not stop the run at its very end."""
        try:
            adaptive(self.detector, photograph.image[None], steps=1, stand_in=self.stand_in)
        except ModelError as error:
            raise ModelError(f"{error} To leave the adaptive attack out, pass --adaptive 0.") from error

    def records(self, sample: list[Photograph], rate: float, store: Store) -> Iterator[Record]:
        name, calibration = self.rival.name, self.detector.calibration
        key = f"{ATTACK} {self.rival.key} {calibration.scores} {self._stand_in_facts()}"
        attack = partial(ATTACK, self.detector, stand_in=self.stand_in)
        for chunk in chunks(sample):
            for record, image in attempts_on(*chunk, f"adaptive-{self.setting}", attack, key, store):
                if image is not None:
                    (record.scores[name],) = self.rival.scores([image], store)
                    record.flagged[name] = calibration.p_value(record.scores[name]) <= rate
                yield record

    def _stand_in_facts(self) -> tuple[object, ...] | None:
        if self.stand_in is None:
            return None
        lent = self.stand_in.identity(shape_for(self.stand_in, self.detector.calibration.image_shape))
        facts = (lent.name, lent.weights_sha256, lent.mean, lent.std, lent.preprocessing, lent.outputs)
        # The response's last digits depend on the processor, but a function shows a change in no other way.
        return facts if lent.weights_sha256 else (*facts, lent.response)


def sieges(rivals: Sequence[Contender], stand_in: Classifier | None) -> Iterator[Siege]:
    if stand_in and not any(rival.detector and rival.detector.witness for rival in rivals):
        raise InputError("A stand-in takes the place of a witness, and no detector here has one.")
    for rival in rivals:
        if (detector := rival.detector) and isinstance(detector.calibration.scorer, ProbeScorer):
            if detector.witness:
                yield Siege(rival, detector, stand_in or stand_in_for(detector.witness, detector.model))
            yield Siege(rival, detector, None)


def sample_of(photographs: list[Photograph], count: int) -> list[Photograph]:
    """Ordering by hash is a shuffle that a resumed run repeats."""
    return sorted(photographs, key=lambda photograph: digest(photograph.image))[:count]
