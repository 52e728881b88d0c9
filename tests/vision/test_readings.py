"""Files that loaders disagree about."""

import io

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms.functional import to_pil_image, to_tensor
from toys import linear_network, pictures

from eigentilt import InputError, vision


def model_with(**reading):
    return vision.Classifier(linear_network(), preprocessing=vision.Preprocessing((24, 24), **reading))


def opened(picture, orientation=1):
    exif = Image.Exif()
    exif[0x0112] = orientation
    picture.save(file := io.BytesIO(), "PNG", exif=exif)
    return Image.open(file)


def hidden(image):
    (picture := to_pil_image(image)).putalpha(0)
    return opened(picture)


def deep(image):
    """Black to a viewer, and the picture to a loader that clips."""
    return opened(Image.fromarray(np.asarray(to_pil_image(image).convert("L")).astype(np.uint16)))


@pytest.fixture(scope="module")
def detector():
    return vision.calibrate(model_with(), pictures(90))


@pytest.fixture(scope="module")
def attacked(detector):
    return [each.image for each in vision.attacks.pgd(detector.model, pictures(8, seed=1), 32 / 255)]


@pytest.mark.parametrize(
    ("saved", "reading"),
    [
        (lambda image: opened(to_pil_image(image), 6), "without its EXIF rotation"),
        (hidden, "without its transparency"),
        (deep, "with its deep pixels clipped"),
    ],
)
def test_what_timms_loader_sees_is_scored(detector, attacked, saved, reading):
    files = list(map(saved, attacked))
    deployed = detector.scan(torch.stack([to_tensor(file.convert("RGB")) for file in files]))
    verdicts = detector.scan(files)
    assert all(ours.score >= theirs.score for ours, theirs in zip(verdicts, deployed, strict=True))
    decided = [
        (ours, theirs) for ours, theirs in zip(verdicts, deployed, strict=True) if ours.reading == reading
    ]
    assert decided
    assert all(ours.score == theirs.score for ours, theirs in decided)


def test_the_label_is_the_upright_pictures(detector):
    images = pictures(12, seed=2)
    files = [opened(to_pil_image(image).rotate(90), 6) for image in images]
    assert [each.label for each in detector.scan(files)] == linear_network()(images).argmax(dim=1).tolist()


def test_a_stated_reading_is_the_only_one_and_needs_no_new_calibration(detector, attacked):
    stated = vision.Detector(model_with(exif_rotation=False, transparency="drop"), detector.calibration)
    for saved in (hidden, lambda image: opened(to_pil_image(image), 6)):
        assert stated.scan(map(saved, attacked)) == detector.scan(torch.stack(attacked))
    over_black = vision.Detector(model_with(transparency="black"), detector.calibration)
    assert over_black.scan([hidden(attacked[0])]) == detector.scan(torch.zeros(1, 3, 24, 24))


def test_a_calibrations_own_reading_is_kept():
    calibration = vision.calibrate(model_with(exif_rotation=False), pictures(30)).calibration
    assert vision.Detector(model_with(), calibration).model.preprocessing.exif_rotation is False
    with pytest.raises(InputError, match="exif_rotation=False"):
        vision.Detector(model_with(exif_rotation=True), calibration)


def test_an_opaque_alpha_channel_and_honest_16_bits_change_nothing(detector):
    picture = to_pil_image(pictures(1, seed=3)[0]).convert("L")
    sixteen = Image.fromarray(np.asarray(picture).astype(np.uint16) * 257)
    plain, *others = detector.scan(map(opened, (picture, picture.convert("RGBA"), sixteen)))
    assert others == [plain, plain]


def test_one_transparent_pixel_does_not_get_an_attack_past_a_small_calibration(attacked):
    small = vision.calibrate(model_with(), pictures(28))
    flagged = [image for image in attacked if small.scan(image[None])[0].flagged]
    files = [to_pil_image(image).convert("RGBA") for image in flagged]
    for file in files:
        file.putpixel((5, 5), (*file.getpixel((5, 5))[:3], 0))
    assert [verdict.flagged for verdict in small.scan(files)] == [True] * len(flagged) != []


def test_the_false_alarm_rate_holds_for_turned_and_transparent_files():
    """The pictures are striped, so that one on its side is quite unlike them."""
    model, shares = model_with(), []
    for seed in range(60):
        images = pictures(28 + 10, seed=seed).mean(dim=3, keepdim=True).repeat(1, 1, 1, 24)
        new = list(map(to_pil_image, images[28:]))
        turned = [opened(picture.rotate(90), 6) for picture in new]
        for picture in new:
            picture.putalpha(250)
        detector = vision.calibrate(model, images[:28])
        shares.append(
            [np.mean([each.flagged for each in detector.scan(files, 0.2)]) for files in (turned, new)]
        )
    turned_share, transparent_share = np.mean(shares, axis=0)
    assert turned_share == pytest.approx(0.2, abs=0.06)
    assert transparent_share < 0.2
