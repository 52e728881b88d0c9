import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import transforms

from eigentilt import InputError
from eigentilt.io.folders import find_images
from eigentilt.io.images import read_image, write_png
from eigentilt.vision import Preprocessing

PIXELS = np.random.default_rng(0).integers(0, 256, (16, 16, 3), dtype=np.uint8)
GREY = PIXELS[..., [0, 0, 0]]
UNCHANGED = Preprocessing((16, 16))


def levels(path, preprocessing=UNCHANGED):
    return (read_image(path, preprocessing) * 255).round().permute(1, 2, 0).numpy()


def turned_with_exif():
    exif = Image.Exif()
    exif[0x0112] = 6
    return Image.fromarray(np.rot90(PIXELS)), {"exif": exif}


@pytest.mark.parametrize(
    ("name", "picture", "options", "shown"),
    [
        ("plain.PNG", Image.fromarray(PIXELS), {}, PIXELS),
        ("grey.png", Image.fromarray(GREY[..., 0]), {}, GREY),
        ("deep.png", Image.fromarray(GREY[..., 0].astype(np.uint16) * 257), {}, GREY),
        ("float.tif", Image.fromarray(GREY[..., 0].astype(np.float32) / 255), {}, GREY),
        ("palette.gif", Image.fromarray(GREY).quantize(256), {}, GREY),
        ("cmyk.tif", Image.fromarray(PIXELS).convert("CMYK"), {}, PIXELS),
        ("opaque.png", Image.fromarray(PIXELS).convert("RGBA"), {}, PIXELS),
        ("clear.png", Image.fromarray(np.dstack([PIXELS, 0 * GREY[..., 0]])), {}, np.full((16, 16, 3), 255)),
        ("turned.png", *turned_with_exif(), PIXELS),
    ],
)
def test_files_are_read_as_a_viewer_shows_them(tmp_path, name, picture, options, shown):
    picture.save(tmp_path / name, **options)
    assert np.array_equal(levels(tmp_path / name), shown)


def test_exif_rotation_can_be_left_off(tmp_path):
    picture, options = turned_with_exif()
    picture.save(tmp_path / "turned.png", **options)
    assert np.array_equal(
        levels(tmp_path / "turned.png", Preprocessing((16, 16), exif_rotation=False)), picture
    )


def test_resizing_is_torchvisions(photographs):
    resize = transforms.Compose([transforms.Resize(224), transforms.CenterCrop(224), transforms.ToTensor()])
    for path in photographs:
        with Image.open(path) as picture:
            expected = resize(picture)
        assert (read_image(path, Preprocessing((224, 224))) - expected).abs().max() < 1.5 / 255


def test_a_written_image_reads_back_exactly(tmp_path):
    image = torch.tensor(PIXELS).permute(2, 0, 1) / 255
    write_png(tmp_path / "a.png", image)
    assert torch.equal(read_image(tmp_path / "a.png", UNCHANGED), image)


def test_files_that_cannot_be_screened_say_why(tmp_path, photographs):
    (tmp_path / "cut.png").write_bytes(photographs[0].read_bytes()[:5000])
    (tmp_path / "empty.jpg").touch()
    Image.fromarray(PIXELS).save(
        tmp_path / "moving.gif", save_all=True, append_images=[Image.fromarray(GREY)]
    )
    for name, message in {
        "cut.png": "[Tt]runcated",
        "empty.jpg": "not an image",
        "moving.gif": "frames",
    }.items():
        with pytest.raises(InputError, match=message):
            read_image(tmp_path / name, UNCHANGED)


def test_folders_are_searched_by_name_and_by_contents(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "loop").symlink_to(tmp_path)
    Image.fromarray(PIXELS).save(tmp_path / "inner" / "upload.txt", "PNG")
    for name in ("broken.JPG", "phone.heic", "notes.txt", "._resource.jpg"):
        (tmp_path / name).write_text("BMI,age")
    images, others = find_images([tmp_path, tmp_path / "broken.JPG"])
    assert [image.relative.as_posix() for image in images] == ["broken.JPG", "phone.heic", "inner/upload.txt"]
    assert [other.name for other in others] == ["._resource.jpg", "notes.txt"]
