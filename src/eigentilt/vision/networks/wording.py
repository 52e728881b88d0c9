"""Which pixels a model is shown, in one line for a person to check against their deployment."""

from eigentilt.vision import Classifier
from eigentilt.vision.networks.classifier import preprocessing_of

ROTATIONS = {None: None, True: "EXIF rotation applied", False: "EXIF rotation ignored"}
TRANSPARENCIES = {
    None: None,
    "white": "transparency over white",
    "black": "transparency over black",
    "drop": "transparency dropped",
}


def preprocessing_line(model: Classifier) -> str:
    own = preprocessing_of(model)
    is_published = own.resizes_like(model.published)
    deep = own.deep_pixels and f"16 bits {'scaled' if own.deep_pixels == 'scale' else 'clipped'}"
    reading = [ROTATIONS[own.exif_rotation], TRANSPARENCIES[own.transparency], deep]
    if None in reading:
        reading.append(f"{'otherwise ' if any(reading) else ''}every usual reading of a file must pass")
    is_checkpoint = model.origin is not None and model.origin.name and model.origin.path
    source = ", timm's default for the architecture" if is_checkpoint else ", as the model publishes"
    parts = [f"{own}{source if is_published else ''}", model.normalisation, *reading]
    return f"Pre-processing: {'; '.join(filter(None, parts))}."
