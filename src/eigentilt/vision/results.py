"""What the results for single images share."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Literal

from eigentilt.formatting import Section, printable
from eigentilt.results import Result


class ImageResult(Result):
    """A result that prints as one line, which is never wrapped."""

    @abstractmethod
    def _line(self) -> str: ...

    def _summary(self) -> list[Section]:
        return [[self._line()]]

    def __str__(self) -> str:
        return printable(self._line())


@dataclass(frozen=True, repr=False)
class FileError(ImageResult):
    """The result for a file that can't be read.

    It has no `flagged`, so that code which tests only that field fails loudly and lets no such file pass.

    Attributes
    ----------
    file
        The file's name.
    verdict
        Always `"error"`.
    error
        The cause, as a sentence that starts with the file's name.

    Examples
    --------
    >>> next(detector.scan_files(b"no image")).error
    'item 0: it is not an image in a format that Pillow reads.'
    """

    file: str
    verdict: Literal["error"] = field(default="error", init=False)
    error: str

    def _line(self) -> str:
        return f"error    {self.error}"


def described(label: int, name: str | None) -> str:
    return f"{name} ({label})" if name else f"class {label}"
