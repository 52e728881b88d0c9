"""What a detection method provides. The methods are in `vision/scorers/`."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple, Self

from torch import Tensor

from eigentilt.vision.detection.clean_sample import CleanSample, CleanScores, Images
from eigentilt.vision.networks.classifier import Classifier
from eigentilt.vision.progress import Progress


class Assessment(NamedTuple):
    """What a scorer finds in one image, before any false-alarm rate is applied."""

    logits: Tensor
    """The model's own, with the float32 model's class on top."""
    score: float
    suggested_label: int | None = None


class CalibrationInputs(NamedTuple):
    model: Classifier
    clean_images: Images
    witness: Classifier | None
    attacked: Images | None
    progress: Progress


class Scorer(ABC):
    """A method is a frozen dataclass of plain numbers with a `kind` of its own, which detector files hold.

    Only `scores` must be written. A method that learns from images also overrides `calibrated`.
    """

    uses: ClassVar[tuple[str, ...]] = ()
    """Which of "witness" and "attacked images" it can be calibrated with."""

    @property
    def needs_witness(self) -> bool:
        return "witness" in self.uses

    @abstractmethod
    def scores(self, model: Classifier, witness: Classifier | None, images: Tensor) -> Tensor:
        """One score for each image, higher when more suspicious, with gradients if there can be any."""

    def assess(self, model: Classifier, witness: Classifier | None, images: Tensor) -> list[Assessment]:
        """What verdicts rest on. Images go one at a time, so that no verdict depends on its neighbours."""
        return [
            Assessment(model.logits(image[None])[0], self.scores(model, witness, image[None]).item())
            for image in images
        ]

    @classmethod
    def calibrated(cls, inputs: CalibrationInputs) -> tuple[Self, CleanScores]:
        """The false-alarm guarantee holds only if nothing but `CleanSample.training` is learnt from."""
        return (scorer := cls()), scorer.clean_scores(inputs)

    def clean_scores(self, inputs: CalibrationInputs) -> CleanScores:
        model, clean_images, witness, *_ = inputs
        clean = CleanSample(model, clean_images, lambda images: self.assess(model, witness, images))
        return clean.scores(lambda each: each.score)

    def reconstructions(self, image: Tensor) -> dict[str, Tensor]:
        """What a report shows beside the image, by title."""
        return {}
