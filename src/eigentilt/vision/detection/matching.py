"""A network against its calibration's record: what it leaves open is filled in, and the rest must agree."""

from contextlib import suppress
from dataclasses import replace

from eigentilt.errors import ModelError
from eigentilt.vision.networks.classifier import Classifier, ready
from eigentilt.vision.networks.identity import Identity
from eigentilt.vision.preprocessing import Preprocessing


def with_steps_of(model: Classifier, recorded: Preprocessing | None) -> Classifier:
    if (own := model.preprocessing) is None or recorded is None:
        return model
    steps = own.with_reading_of(recorded)
    if recorded.library == "pillow-box" and type(own) is Preprocessing and own.library == "pillow":
        # Format version 3 knew one way to resize, and took only the size and the kernel from timm.
        steps = replace(steps, resize=None, crop="center", fill=(0,)) if own == model.published else steps
        steps = steps if steps.resize or steps.crop == "border" else replace(steps, library="pillow-box")
    return model if steps == own else model.restated(preprocessing=steps)


def with_outputs_of(network: Classifier, recorded: Identity, shape: tuple[int, ...]) -> Classifier:
    with suppress(ModelError):  # it may not show its kind. Any other fault comes up again.
        if network.outputs or ready(network).identity(shape).outputs == recorded.outputs:
            return network
    return network.restated(outputs=recorded.outputs)


def require_same(role: str, recorded: Identity, network: Classifier, shape: tuple[int, ...]) -> None:
    given = ready(network).identity(shape)
    if difference := recorded.difference(given):
        raise ModelError(
            f'The detector was calibrated with "{recorded.name}", but this {role} ("{given.name}") '
            f"has {difference}. Use the same one, or calibrate again."
        )
