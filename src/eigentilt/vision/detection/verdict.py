"""What a detector says about an image."""

from dataclasses import dataclass
from typing import Any, Literal

from eigentilt.vision.results import ImageResult, described


@dataclass(frozen=True, repr=False)
class Verdict(ImageResult):
    """What a detector says about one image.

    Attributes
    ----------
    label, label_name
        The float32 model's class for the image as a viewer shows it, and that class's name if it has one.
    probability
        The model's probability for `label`. With acceleration it may come from reduced precision.
    score
        A higher score is more suspicious.
    p_value
        The share of clean images that score at least as high.
    flagged
        Whether `p_value` is at most the chosen false-alarm rate.
    suggested_label, suggested_label_name
        For a flagged image, the other class that the probes point to: the likely true one, if attacked.
    reading
        Where loaders disagree about a file, how it was read for `score`. None is the reading of `label`.

    Examples
    --------
    >>> (verdict,) = detector.scan(images[:1])
    >>> verdict.flagged == (verdict.p_value <= 0.05)
    True
    """

    label: int
    score: float
    p_value: float
    flagged: bool
    suggested_label: int | None
    reading: str | None
    label_name: str | None
    suggested_label_name: str | None
    probability: float

    @property
    def verdict(self) -> Literal["passed", "flagged"]:
        """`flagged` as a word."""
        return "flagged" if self.flagged else "passed"

    def _line(self, subject: str = "") -> str:
        line = f"{self.verdict:<8} p = {self.p_value:.3f}  {subject}{described(self.label, self.label_name)}"
        if self.flagged and self.reading:
            line += f"; flagged when read {self.reading}"
        if self.suggested_label is not None:
            line += f"; the probes point to {described(self.suggested_label, self.suggested_label_name)}"
        return line


@dataclass(frozen=True, repr=False)
class FileVerdict(Verdict):
    """The `Verdict` on a file that could be read.

    Attributes
    ----------
    file
        Its path, or for an item without one, its position such as `item 0`.
    verdict
        `"passed"` or `"flagged"`. A `FileError` has `"error"` here.
    calibration
        Where the detector came from.
    error
        Always None. A `FileError` has the cause here.

    Examples
    --------
    >>> next(detector.scan_files("uploads/0.png")).file
    'uploads/0.png'
    """

    file: str
    calibration: str
    error = None

    def to_dict(self) -> dict[str, Any]:
        """The object that `scan --json` prints for the file."""
        return {"file": self.file, "verdict": self.verdict} | super().to_dict()

    def _line(self, subject: str = "") -> str:
        return super()._line(f"{self.file}: ")
