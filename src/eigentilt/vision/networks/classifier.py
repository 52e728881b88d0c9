"""A user's network, behind one interface: images in [0, 1] to logits."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, TypeVar, get_args

import torch
from PIL import Image
from torch import Tensor, nn

from eigentilt.errors import ModelError
from eigentilt.vision.acceleration.fast_paths import ONE_AT_A_TIME, FastPaths, Forward, fastest_dtype
from eigentilt.vision.acceleration.quantised import with_ranges_of
from eigentilt.vision.acceleration.tolerances import near_ties
from eigentilt.vision.networks import checks
from eigentilt.vision.networks.identity import (
    Identity,
    Origin,
    fixed_pattern,
    sha256_of,
    state_of,
    weights_of,
)
from eigentilt.vision.networks.normalisation import normalisation_of
from eigentilt.vision.networks.outputs import Network, Outputs, RawOutput, raw_output_of
from eigentilt.vision.preprocessing import Preprocessing
from eigentilt.vision.preprocessing.transform import Transform
from eigentilt.vision.results import described

ImageTransform = Callable[[Image.Image], Any]
Derived = TypeVar("Derived")
RESPONSE_LENGTH = 16  # logits that a detector file keeps: enough to tell two networks apart


class Classifier:
    """Any network as a function from images in [0, 1] to logits.

    A module is never changed: the fast paths run on copies. Its first use checks it for the usual mistakes.

    Parameters
    ----------
    module
        Any callable from normalised N × C × H × W images to a value for each class, to one value for two
        classes, or to an object with `.logits`.
    mean, std
        The normalisation of pixels in [0, 1]. A `preprocessing` that normalises supplies them itself.
    preprocessing
        A `Preprocessing`, or any callable from a PIL image to a tensor. Only reading files needs it.
    class_names
        In the order of the outputs.
    name
        For messages and reports.
    device
        Where images are sent, by default to the module's weights. Logits come back to where they were.
    outputs
        Whether the module gives `logits`, `softmax` probabilities or independent `sigmoid` ones. It is
        needed only where the module does not show which.
    accelerate
        Whether to run faster copies of a large module, some in reduced precision. False runs the module
        alone, in float32. The logger `eigentilt.vision.acceleration` says when a copy can't be used.

    Attributes
    ----------
    module, mean, std, preprocessing, class_names, name, outputs, accelerate
        As given or found. A new value of `accelerate` holds from the next scan or attack on.

    Examples
    --------
    >>> module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 32 * 32, 10)).eval()
    >>> Classifier(module, mean=0.5, std=0.25).logits(torch.rand(4, 3, 32, 32)).shape
    torch.Size([4, 10])
    """

    def __init__(
        self,
        module: Callable[[Tensor], Any],
        *,
        mean: float | Sequence[float] = 0.0,
        std: float | Sequence[float] = 1.0,
        preprocessing: ImageTransform | None = None,
        class_names: Sequence[str] | None = None,
        name: str | None = None,
        device: torch.device | None = None,
        outputs: Outputs | None = None,
        accelerate: bool = True,
    ) -> None:
        if not callable(module):
            raise ModelError(f"A classifier needs a module or a function, not a {type(module).__name__}.")
        if outputs not in (None, *get_args(Outputs)):
            raise ModelError(f"outputs must be one of {get_args(Outputs)}, not {outputs!r}.")
        if preprocessing is not None and not isinstance(preprocessing, Preprocessing):
            preprocessing = Preprocessing.of(preprocessing)
        self.module = module
        self.preprocessing: Preprocessing | None = preprocessing
        self.mean, self.std = normalisation_of(mean, std, preprocessing)
        self.class_names = class_names
        self.name = name or getattr(module, "__name__", type(module).__name__)
        self.outputs = outputs
        self.accelerate = accelerate
        self.loader: Callable[[], Classifier] | None = None  # for a cluster's workers to load their own
        self.origin: Origin | None = None
        self.published: Preprocessing | None = None
        self._device = device
        self._state: list[object] | None = None
        self._kinds: dict[tuple[int, ...], Outputs]
        self._derived: dict[Hashable, Any]
        self._paths: FastPaths
        self.refresh()

    def __repr__(self) -> str:
        return f"<Classifier {self.name!r}: {self.settings}>"

    def __getstate__(self) -> dict[str, Any]:
        """The faster copies suit one processor only, and are made again."""
        return vars(self) | {"_state": None, "_paths": None, "_derived": {}, "loader": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.refresh()

    def as_published(self) -> "Classifier":
        """Itself, having noted that its pre-processing is the one that its makers give."""
        self.published = self.preprocessing
        return self

    def restated(self, **settings: Any) -> "Classifier":
        """The same module, with these of the constructor's settings in place of its own. None keeps one."""
        own = {name: getattr(self, name) for name in ("preprocessing", "class_names", "name", "outputs")}
        own |= {"device": self._device, "accelerate": self.accelerate}
        if not (isinstance(new := settings.get("preprocessing"), Transform) and new.normalises):
            own |= {"mean": self.mean, "std": self.std}
        stated = {name: value for name, value in settings.items() if value is not None}
        model = Classifier(self.module, **own | stated)
        model.origin, model.published = self.origin, self.published
        model.loader = self.loader and partial(self.restated, **settings)
        return model

    @property
    def device(self) -> torch.device | None:
        """None for a function, which takes its images wherever they are."""
        weights = self.module.parameters() if isinstance(self.module, nn.Module) else ()
        return self._device or next((weight.device for weight in weights), None)

    @property
    def settings(self) -> str:
        """The input size, mean and std in words, for a person to check against the network's training."""
        size = "{} × {} pixels, ".format(*self.preprocessing.size) if self.preprocessing else ""
        return size + self.normalisation

    @property
    def normalisation(self) -> str:
        mean, std = (",".join(f"{value:g}" for value in values) for values in (self.mean, self.std))
        return f"mean {mean}, std {std}"

    def __call__(self, images: Tensor) -> Tensor:
        """The module's own logits. Gradients flow through them."""
        return _finite(self._plain(self._normalised(images)))

    @torch.no_grad()
    def logits(self, images: Tensor) -> Tensor:
        """The float32 logits, without gradients. Call the classifier itself for gradients.

        Parameters
        ----------
        images
            N × C × H × W in [0, 1].

        Returns
        -------
        Tensor
            N × classes. The top class is the one that the module gives each image alone.
        """
        inputs = self._normalised(images)
        logits = _finite(self._paths.floating(torch.float32, inputs)(inputs)).clone()
        for index in near_ties(logits):
            logits[index] = self._plain(inputs[index : index + 1])[0]
        return logits

    def rough_logits(self, images: Tensor) -> Tensor:
        """Logits in the processor's fastest precision, with gradients if the images ask for them."""
        inputs = self._normalised(images)
        with torch.set_grad_enabled(inputs.requires_grad):
            return _finite(self._paths.floating(fastest_dtype(), inputs)(inputs))

    @torch.no_grad()
    def checked_logits(self, images: Tensor, rough: Tensor) -> Tensor:
        """`rough_logits`, with float32's in each row whose top class they can't vouch for."""
        logits, shape = rough.clone(), images.shape[1:]
        tolerance = self.remembered(("tolerance", shape), lambda: self._paths.tolerance(self._example(shape)))
        for index in near_ties(rough, *tolerance):
            logits[index] = self.logits(images[index : index + 1])[0]
        return logits

    @torch.no_grad()
    def suits_threads(self, image_shape: tuple[int, ...]) -> bool:
        """Whether several threads can usefully call `logits`, `rough_logits` and `checked_logits` at once."""
        return self._paths.is_pure(self._example(image_shape))

    def rough_paths(self, image: Tensor) -> list[Callable[[], Forward]]:
        """For near-copies of `image`, how to set up each faster way to logits, the cheapest first."""
        example = self._normalised(image[None])
        if (quantised := self._paths.quantised(example)) is None:
            return [lambda: self.rough_logits]

        def eight_bits() -> Forward:
            forward = with_ranges_of(example, quantised)
            return lambda images: forward(self._normalised(images))

        return [eight_bits, lambda: self.rough_logits]

    def class_name(self, label: int) -> str | None:
        """The name of the class with this index, or None if the classes have no names."""
        return None if self.class_names is None else str(self.class_names[label])

    def described(self, label: int) -> str:
        """The class in words, such as "espresso (967)"."""
        return described(label, self.class_name(label))

    def refresh(self) -> None:
        """Drop what was derived from a module that has changed since. Each public entry calls this."""
        if isinstance(self.module, nn.Module):
            checks.require_inference_ready(self.module)
        state = state_of(self.module)
        state += [self.accelerate] if state else []
        if state != self._state:  # a function's changes can't be seen, and it is checked only once
            self._kinds = {}
        if not state or state != self._state:
            network = self.module if self.accelerate else None
            self._paths = FastPaths(network, self.name, self._plain, self._logits_of)
            self._state, self._derived = state, {}

    def remembered(self, key: Hashable, derive: Callable[[], Derived]) -> Derived:
        """What `derive` gives, worked out once until the module changes."""
        if key not in (known := self._derived):
            known[key] = derive()
        found: Derived = known[key]
        return found

    def response(self, image_shape: tuple[int, ...]) -> Tensor:
        """The module's own logits for a fixed pattern."""
        return _finite(self._paths.reference(self._example(image_shape)))[0]

    def identity(self, image_shape: tuple[int, ...]) -> Identity:
        def derive() -> tuple[str | None, tuple[float, ...]]:
            return sha256_of(weights_of(self.module)), tuple(
                self.response(image_shape)[:RESPONSE_LENGTH].tolist()
            )

        own = self.preprocessing
        weights, response = self.remembered(("identity", image_shape, self.mean, self.std, own), derive)
        names = self.class_names
        return Identity(
            self.name,
            weights,
            self.mean,
            self.std,
            own and Preprocessing(**own.steps),
            response,
            self._kinds[tuple(image_shape)],
            own.fingerprint if isinstance(own, Transform) else None,
            self.origin,
            None if names is None else tuple(str(names[label]) for label in range(len(names))),
        )

    def _example(self, image_shape: tuple[int, ...]) -> Tensor:
        return self._normalised(fixed_pattern(image_shape).to(self.device))

    def _normalised(self, images: Tensor) -> Tensor:
        """Every way to logits starts here, so this is where a new shape has the module checked."""
        if {len(self.mean), len(self.std)} - {1, images.shape[1]}:
            raise ModelError(
                f'The images have {images.shape[1]} channel(s), but "{self.name}" has the mean {self.mean} '
                f"and the std {self.std}. State one number for each, or one for each channel."
            )
        mean, std = (images.new_tensor(values)[:, None, None] for values in (self.mean, self.std))
        is_bgr = self.preprocessing is not None and self.preprocessing.bgr

        def normalised(pixels: Tensor) -> Tensor:
            return ((pixels.flip(1) if is_bgr else pixels) - mean) / std

        if (shape := tuple(images.shape[1:])) not in self._kinds:
            pattern = fixed_pattern(shape).to(images.device)
            self._check(normalised(torch.cat([pattern, 1 - pattern.flip(2) ** 2])))
        return normalised(images)

    @torch.no_grad()
    def _check(self, pair: Tensor) -> None:
        shape, states = tuple(pair.shape[1:]), checks.generator_states()
        output = checks.output_for_pair(self._raw_output, pair)
        drew = states != checks.generator_states()
        kind = checks.kind_of_outputs(self._raw_output, pair, output, self.outputs, self.name)
        logits = _finite(output.logits(kind))
        if self.outputs is None and self.class_names is None and kind == "logits":
            checks.require_head(self.module, output, self.name)
        if self.class_names is not None and len(self.class_names) != logits.shape[1]:
            raise ModelError(
                f'"{self.name}" has {logits.shape[1]:,} classes, but {len(self.class_names):,} class names '
                "were given."
            )
        self._kinds[shape] = kind
        try:
            alone, again = (partial(run, pair[:1]) for run in (self._paths.reference, self._plain))
            checks.require_steady(alone, again, logits[0], drew, self.name)
        except ModelError:
            del self._kinds[shape]
            raise

    def _raw_output(self, inputs: Tensor, outputs: Outputs | None = None) -> RawOutput:
        try:
            # A copy, since a module may edit its input in place.
            copy = inputs.to(device=self.device, memory_format=torch.contiguous_format, copy=True)
            with ONE_AT_A_TIME:
                return raw_output_of(self.module, copy, outputs)
        except Exception as error:  # a user's code, or its runtime, has errors of its own
            cause = " ".join(str(error).split()).rstrip(".")
            raise ModelError(
                f'"{self.name}" gave no logits for images of shape {tuple(inputs.shape)}: {cause}.'
            ) from error

    def _plain(self, inputs: Tensor) -> Tensor:
        kind = self._kinds[tuple(inputs.shape[1:])]
        return self._raw_output(inputs, kind).logits(kind).to(inputs.device)

    def _logits_of(self, copy: Network, inputs: Tensor) -> Tensor:
        kind = self._kinds[tuple(inputs.shape[1:])]
        return raw_output_of(copy, inputs, kind).logits(kind)


def ready(model: object) -> Classifier:
    """Check that a public call got a `Classifier`, and bring it up to date with its module."""
    if not isinstance(model, Classifier):
        raise ModelError(f"Wrap the {type(model).__name__} first: vision.Classifier(module, mean=…, std=…).")
    model.refresh()
    return model


def preprocessing_of(model: Classifier) -> Preprocessing:
    if model.preprocessing is None:
        raise ModelError("To read files, give the Classifier preprocessing=Preprocessing((height, width)).")
    return model.preprocessing


def _finite(logits: Tensor) -> Tensor:
    if not logits.isfinite().all():
        raise ModelError("The classifier gave logits that are not finite.")
    return logits
