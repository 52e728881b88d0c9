"""Make a detector from clean images."""

from dataclasses import replace

from eigentilt.errors import InputError
from eigentilt.vision.detection.clean_sample import Images
from eigentilt.vision.detection.detector import Calibration, Detector
from eigentilt.vision.detection.scorer import CalibrationInputs
from eigentilt.vision.detection.views import shape_for
from eigentilt.vision.networks.classifier import Classifier, ready
from eigentilt.vision.progress import Progress, no_progress
from eigentilt.vision.scorers import METHODS
from eigentilt.vision.scorers.custom import CustomScorer, ScoringFunction


def calibrate(
    model: Classifier,
    clean_images: Images,
    *,
    witness: Classifier | None = None,
    score: ScoringFunction | None = None,
    method: str = "probes",
    attacked: Images | None = None,
    description: str = "the user's own images",
    progress: Progress = no_progress,
) -> Detector:
    """Make a detector from clean images.

    Parameters
    ----------
    model
        The classifier to protect.
    clean_images
        One tensor, N × C × H × W in [0, 1], or an iterable of such batches or of PIL images. They must be
        like the images to be screened, and must not be training images of the model, the witness or the
        score: new images would then raise more alarms than the chosen rate. Duplicates are dropped. A rate
        of 5% needs 28 images, and 1% needs 148.
    witness
        A second classifier with the same classes. With one, more attacks are caught.
    score
        Your own score, in place of `method`: any callable from a batch of images to one number for each,
        higher when more suspicious.
    method
        `"probes"`, or `"kp"` for the detector of Jere et al.
    attacked
        Attacked images to train on, for a method that learns from them, as `"kp"` does.
    description
        What the images are. Scans and reports show it.
    progress
        Called with what is being done, the count finished and the total.

    Returns
    -------
    Detector
        It serves any false-alarm rate that the number of images allows.

    Examples
    --------
    >>> vision.calibrate(model, clean_images).calibration.n_images
    30
    >>> def roughness(images):
    ...     return images.diff(dim=3).abs().mean(dim=(1, 2, 3))
    >>> vision.calibrate(model, clean_images, score=roughness).scan(torch.rand(1, 3, 24, 24))[0].flagged
    True
    """
    if method not in METHODS:
        raise InputError(f'There is no method "{method}". Choose from {", ".join(METHODS)}.')
    if score is not None and (not callable(score) or method != "probes"):
        raise InputError("score must be a function from images to numbers, and takes the place of method.")
    for name, given in {"witness": witness, "attacked images": attacked}.items():
        if given is not None and (score is not None or name not in METHODS[method].uses):
            raise InputError(
                f"{f'The method {method}' if score is None else 'A score of your own'} uses no {name}."
            )
    model, witness = ready(model), None if witness is None else ready(witness)
    inputs = CalibrationInputs(model, clean_images, witness, attacked, progress)
    if score is None:
        scorer, clean = METHODS[method].calibrated(inputs)
    else:
        clean = (custom := CustomScorer(function=score)).clean_scores(inputs)
        scorer = custom.fingerprinted(model, clean.image_shape)
    shape = clean.image_shape
    second = replace(witness.identity(shape_for(witness, shape)), class_names=None) if witness else None
    calibration = Calibration(
        description, model=model.identity(shape), witness=second, scorer=scorer, **clean._asdict()
    )
    return Detector(model, calibration, witness)


def train_kp_detector(
    model: Classifier,
    clean_images: Images,
    attacked_images: Images | None = None,
    *,
    description: str = "the user's own images",
    progress: Progress = no_progress,
) -> Detector:
    """Train the detector of Jere et al., which is AdaBoost on (k ÷ height, p).

    Parameters
    ----------
    model, clean_images, description, progress
        As for `calibrate`. A third of the clean images train the detector, and the others set its p-values.
    attacked_images
        By default that third is attacked with DeepFool, Carlini–Wagner and JSMA. Attacked copies of the
        other clean images are not used, since the p-values need images that training never saw.

    Returns
    -------
    Detector
        It is much slower than the default one, and misses confident attacks.

    Examples
    --------
    >>> vision.train_kp_detector(model, clean_images).calibration.scorer.kind
    'kp'
    """
    return calibrate(
        model, clean_images, method="kp", attacked=attacked_images, description=description, progress=progress
    )
