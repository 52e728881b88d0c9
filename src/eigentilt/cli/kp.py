"""eigentilt kp"""

from contextlib import closing
from pathlib import Path

from eigentilt.cli.image_files import image_files
from eigentilt.cli.model_options import USUAL_MODEL, ModelOptions
from eigentilt.cli.progress import progress_bars
from eigentilt.cli.terminal import UNUSABLE_INPUT, print_result


def kp(
    *images: Path,
    model: ModelOptions = USUAL_MODEL,
    report: Path | None = None,
    scheduler: str | None = None,
    json: bool = False,
) -> int:
    """The (k, p) point of Jere et al. for each image.

    k is the largest number of row components at which the prediction differs from the full image's, and p is
    the probability of the class that wins there.

    Parameters
    ----------
    images
        Files or folders.
    report
        An HTML file to write, with each image's reconstructions and its class probabilities by rank.
    scheduler
        The address of a Dask scheduler, whose workers then do the work.
    json
        Write one JSON object for each file.
    """
    files, status = image_files(images), 0
    from eigentilt.workflows.kp import kp_files

    classifier = model.spec(scheduler).load()
    with (
        progress_bars() as progress,
        closing(
            kp_files(classifier, files, report=report, scheduler=scheduler, progress=progress)
        ) as results,
    ):
        for result in results:
            print_result(result.to_dict() if json else str(result))
            status = UNUSABLE_INPUT if result.error else status
    return status
