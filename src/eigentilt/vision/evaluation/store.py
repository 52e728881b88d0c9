"""Where finished work is kept. This one keeps nothing; `eigentilt.io.evaluations` has one that does."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from torch import Tensor

from eigentilt.vision.attacks.common.outcome import Facts, Outcome
from eigentilt.vision.networks.classifier import Classifier

if TYPE_CHECKING:
    from eigentilt.vision.evaluation.examples import Example


@dataclass(frozen=True, eq=False)
class Attempt:
    facts: Facts
    image: Tensor | None
    """None for a failure."""
    file: str | None = None


class EvaluationStore:
    def open(self, model: Classifier, image_shape: tuple[int, ...]) -> None:
        """Called first. Raises if the work in the store is another model's."""

    def attempts(self, keys: Iterable[str]) -> dict[str, Attempt]:
        """The finished attempts among these keys."""
        return {}

    def keep_attempt(self, key: str, attack: str, source: "Example", outcome: Outcome) -> Attempt:
        return Attempt(outcome.facts(), outcome.image if outcome.success else None)

    def scores(self, keys: Iterable[str]) -> dict[str, float]:
        return {}

    def keep_scores(self, scores: dict[str, float]) -> None:
        pass
