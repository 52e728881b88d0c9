"""Our pixels against the libraries' own transforms."""

import cv2
import numpy as np
import pytest
import timm
import torch
from PIL import Image
from torchvision import transforms
from torchvision.transforms import v2
from toys import linear_network, pictures

from eigentilt import InputError, vision
from eigentilt.io.detectors import load_detector, save_detector
from eigentilt.io.images import write_png
from eigentilt.vision import Preprocessing
from eigentilt.vision.networks.timm_models import timm_preprocessing
from eigentilt.vision.preprocessing.uncropping import Cropped, uncropped

RANDOM = np.random.default_rng(0)
SHAPES = [(299, 299), (333, 500), (641, 427), (257, 256), (31, 97), (701, 90)]
PICTURES = [Image.fromarray(RANDOM.integers(0, 256, (*shape, 3), dtype=np.uint8)) for shape in SHAPES]
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
CROPPED = [transforms.Resize(29), transforms.CenterCrop(24), transforms.ToTensor()]


def published():
    """One name for each different transform that timm publishes."""
    names = {}
    for name in timm.list_pretrained():
        config = timm.get_pretrained_cfg(name)
        fill = config.mean if config.crop_mode == "border" else None
        names.setdefault(
            (config.input_size, config.crop_pct, config.crop_mode, config.interpolation, fill), name
        )
    return list(names.values())


def timms(config, **stated):
    return timm.data.create_transform(**timm.data.resolve_data_config(stated, config), normalize=False)


def test_every_transform_that_timm_publishes_gives_the_same_pixels():
    names = published()
    assert len(names) > 50
    for place, name in enumerate(names):
        config = timm.get_pretrained_cfg(name).to_dict()
        ours, theirs = timm_preprocessing(config), timms(config)
        for picture in PICTURES[place % 2 :: 2]:
            assert ours(picture).equal(theirs(picture) / 255), (name, picture.size)


@pytest.mark.parametrize("crop_mode", ["center", "squash", "border"])
@pytest.mark.parametrize("crop_pct", [0.875, 1.0, 1.15])
@pytest.mark.parametrize("size", [(33, 33), (48, 31)])
def test_timms_transform_at_other_sizes_and_a_saved_image_comes_back(crop_mode, crop_pct, size):
    config = {"input_size": (3, 224, 224), "crop_pct": crop_pct, "crop_mode": crop_mode, "mean": MEAN}
    config["interpolation"] = "bilinear"  # early timm takes no other for a central crop that is not square
    ours, theirs = timm_preprocessing(config, size), timms(config, input_size=(3, *size))
    attacked = torch.tensor(RANDOM.integers(0, 256, (3, *size))) / 255
    for picture in PICTURES:
        assert ours(picture).equal(theirs(picture) / 255)
        same = (theirs(uncropped(attacked, ours, Cropped.of(picture, ours).surroundings)) / 255) == attacked
        assert same.all() if crop_pct <= 1 else same[:, 4:-4, 4:-4].all()


def with_opencv(interpolation):
    def transform(picture):
        height, width = picture.height, picture.width
        size = (29 * width // height, 29) if width > height else (29, 29 * height // width)
        small = cv2.resize(np.asarray(picture), size, interpolation=interpolation)
        top, left = (size[1] - 24) // 2, (size[0] - 24) // 2
        return torch.tensor(small[top : top + 24, left : left + 24]).permute(2, 0, 1) / 255

    return transform


@pytest.mark.parametrize(
    ("steps", "theirs"),
    [
        ({}, [transforms.Resize(24), *CROPPED[1:]]),
        ({"crop": "none"}, [transforms.Resize((24, 24)), transforms.ToTensor()]),
        ({"crop": "squash", "resize": (31, 27)}, [transforms.Resize((31, 27)), *CROPPED[1:]]),
        ({"resize": 29, "library": "torchvision"}, [transforms.ToTensor(), *CROPPED[:2]]),
        (
            {"resize": 29, "library": "torchvision", "antialias": False},
            [transforms.ToTensor(), transforms.Resize(29, antialias=False), CROPPED[1]],
        ),
        (
            {"resize": 29, "library": "torchvision-uint8", "kernel": "bicubic"},
            [v2.ToImage(), v2.Resize(29, v2.InterpolationMode.BICUBIC), v2.CenterCrop(24), lambda x: x / 255],
        ),
        ({"resize": 29, "library": "opencv"}, [with_opencv(cv2.INTER_LINEAR)]),
        ({"resize": 29, "library": "opencv", "kernel": "box"}, [with_opencv(cv2.INTER_AREA)]),
    ],
)
def test_stated_steps_and_the_same_as_a_callable(steps, theirs):
    theirs, attacked = transforms.Compose(theirs), pictures(1)[0]
    for ours in (Preprocessing((24, 24), **steps), Preprocessing.of(theirs)):
        for picture in PICTURES:
            torch.testing.assert_close(ours(picture), theirs(picture), atol=1e-6, rtol=0)
            saved = uncropped(attacked, ours, Cropped.of(picture, ours).surroundings)
            torch.testing.assert_close(theirs(saved), attacked, atol=1e-6, rtol=0)


def test_a_saved_attack_is_the_resized_picture_with_only_its_middle_changed():
    ours = Preprocessing((24, 24), resize=29)
    source = Cropped.of(PICTURES[1], ours)
    saved = np.asarray(uncropped(1 - source.image, ours, source.surroundings))
    changed = (saved != np.asarray(transforms.Resize(29)(PICTURES[1]))).any(axis=2)
    assert (saved.shape, changed.sum()) == ((29, 43, 3), 24 * 24)


def test_a_strip_too_long_to_resize_whole():
    strip = Image.new("RGB", (1, 5000), (10, 20, 30))
    assert (Preprocessing((224, 224), resize=256)(strip)[1] == 20 / 255).all()
    with pytest.raises(InputError, match="long and thin"):
        Preprocessing((224, 224), library="opencv")(strip)


@pytest.mark.parametrize(
    "last",
    [
        [],
        [transforms.Normalize(MEAN, STD)],
        [lambda image: 255 * image.flip(0) - torch.tensor([104.0, 117, 124])[:, None, None]],
        [lambda image: image.numpy()[None]],
        [lambda image: (image * 255).round().byte()],
    ],
)
def test_the_module_gets_what_the_callable_makes(last):
    transform, network = transforms.Compose([*CROPPED, *last]), linear_network()
    model = vision.Classifier(network, preprocessing=transform)
    expected = network(torch.as_tensor(transform(PICTURES[1])).float().view(1, 3, 24, 24))
    pixels = model.preprocessing(PICTURES[1])
    assert pixels.equal(transforms.Compose(CROPPED)(PICTURES[1]))
    torch.testing.assert_close(
        model.logits(pixels[None]), expected, atol=1e-4 * expected.abs().max().item(), rtol=0
    )


def test_timms_own_transform_is_not_normalised_twice(resnet50):
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(resnet50.module))
    model = vision.Classifier(resnet50.module, mean=MEAN, std=STD, preprocessing=transform)
    assert (model.mean, model.std) == (MEAN, STD)
    with pytest.raises(InputError, match="already normalises"):
        vision.Classifier(resnet50.module, mean=0.5, std=0.5, preprocessing=transform)


@pytest.mark.parametrize(
    "other",
    [
        [transforms.Resize(30), *CROPPED[1:]],
        [transforms.Resize(29, Image.Resampling.BICUBIC), *CROPPED[1:]],
        [transforms.ToTensor(), *CROPPED[:2]],
    ],
)
def test_a_detector_file_knows_its_callable_again_and_refuses_another(other, tmp_path):
    def model(steps):
        return vision.Classifier(linear_network(), preprocessing=transforms.Compose(steps))

    save_detector(detector := vision.calibrate(model(CROPPED), pictures(30)), tmp_path / "d.json")
    assert load_detector(tmp_path / "d.json", model(CROPPED)).scan(PICTURES) == detector.scan(PICTURES)
    with pytest.raises(InputError, match="other pixels"):
        load_detector(tmp_path / "d.json", model(other))


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([*CROPPED, transforms.RandomHorizontalFlip()], "random"),
        ([transforms.ToTensor()], "one shape"),
        (CROPPED[:2], "then ToTensor"),
        ([*CROPPED, lambda image: (image - image.mean()) / (image.std() + 1e-6)], "into the model"),
        ([*CROPPED, lambda image: image - pictures(1)[0]], "mean image"),
        ([transforms.Normalize(MEAN, STD)], "gave no tensor"),
    ],
)
def test_a_callable_that_cannot_be_deployed(steps, message):
    torch.manual_seed(0)
    with pytest.raises(InputError, match=message):
        vision.Classifier(linear_network(), preprocessing=transforms.Compose(steps))


@pytest.mark.parametrize(("resize", "size"), [(256, 224), (235, 224), (341, 299), (600, 512), (200, 224)])
def test_a_callables_resize_is_found(resize, size):
    steps = transforms.Compose([transforms.Resize(resize), transforms.CenterCrop(size), CROPPED[2]])
    assert Preprocessing.of(steps).nearest_steps.target == (resize, resize)


def test_no_attack_is_saved_that_the_pipeline_would_undo(tmp_path):
    zoomed = transforms.Compose([transforms.CenterCrop(20), transforms.Resize(24), transforms.ToTensor()])
    with pytest.raises(InputError, match="changes every image"):
        write_png(
            tmp_path / "a.png", pictures(1)[0], vision.Classifier(linear_network(), preprocessing=zoomed)
        )


@pytest.mark.parametrize(
    "steps",
    [
        {"resize": (29, 29)},
        {"resize": 10**6},
        {"library": "skimage"},
        {"antialias": False},
        {"fill": (1, 2)},
        {"library": "torchvision", "kernel": "lanczos", "antialias": False},
    ],
)
def test_steps_that_say_nothing_definite_are_refused(steps):
    with pytest.raises(InputError):
        Preprocessing((24, 24), **steps)
