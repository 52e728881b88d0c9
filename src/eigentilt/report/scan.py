"""A scan's page: the flagged images first, each with its reconstructions and the labels they get."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.report.images import image_uri
from eigentilt.report.page import render
from eigentilt.vision import Classifier, Detector, Verdict
from eigentilt.vision.detection.views import witness_logits
from eigentilt.vision.networks.wording import preprocessing_line

# The figures of one image take some 60 kB, so past these counts a verdict gets a line in a table.
MOST_FLAGGED, MOST_PASSED = 500, 24


@dataclass(frozen=True)
class Figure:
    title: str
    shown: str
    answers: dict[str, str]
    """The label that each network gives it."""


def scan_page(
    detector: Detector,
    verdicts: Sequence[tuple[str, Verdict]],
    errors: Sequence[str],
    image_named: Callable[[str], Tensor],
    *,
    false_alarm_rate: float,
    n_files: int,
) -> str:
    """The page of `scan --report`. `Detector.scan_files` writes it for files.

    Parameters
    ----------
    detector, false_alarm_rate
        Those of the scan.
    verdicts
        Pairs of a name and a `Verdict`.
    errors
        A sentence for each file that could not be read.
    image_named
        A function that gives a name's C × H × W image.
    n_files
        The number of files, which is more than the verdicts and the errors where a scan was interrupted.

    Returns
    -------
    str
        One self-contained HTML document.

    Examples
    --------
    >>> verdicts = [("upload", detector.scan(images)[0])]
    >>> page = scan_page(detector, verdicts, [], lambda name: images[0], false_alarm_rate=0.05, n_files=1)
    """

    def figures(name: str) -> list[Figure]:
        try:
            return _figures(detector, detector.checked(image_named(name)[None])[0])
        except InputError:  # the file has gone since it was screened
            return []

    ordered = sorted(verdicts, key=lambda pair: (pair[1].p_value, -pair[1].score))
    flagged, passed = ([pair for pair in ordered if pair[1].flagged == wanted] for wanted in (True, False))
    return render(
        "scan.html",
        detector=detector,
        preprocessing=detector.model.preprocessing and preprocessing_line(detector.model),
        rate=false_alarm_rate,
        groups=[("Flagged", flagged, MOST_FLAGGED), ("Passed", passed, MOST_PASSED)],
        n_flagged=len(flagged),
        n_screened=len(verdicts),
        n_unfinished=n_files - len(verdicts) - len(errors),
        errors=errors,
        figures=figures,
    )


def _figures(detector: Detector, image: Tensor) -> list[Figure]:
    model, figures = detector.model, []
    logits = model.logits(image[None])
    answers = {"Model": _answer(model, logits)}
    if detector.witness:
        answers["Witness"] = _answer(model, witness_logits(detector.witness, image[None], logits.shape[1]))
    figures.append(Figure("As screened", image_uri(image), answers))
    for title, shown in detector.calibration.scorer.reconstructions(image).items():
        answer = _answer(model, model.rough_logits(shown[None]))
        figures.append(Figure(title, image_uri(shown), {"Model": answer}))
    return figures


def _answer(model: Classifier, logits: Tensor) -> str:
    probability, label = logits[0].softmax(dim=0).max(dim=0)
    return f"{model.described(int(label))}, {float(probability):.0%}"
