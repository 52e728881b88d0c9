import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from pillow_heif import register_heif_opener

from eigentilt import InputError
from eigentilt.io.folders import find_images
from eigentilt.io.images import TooLargeError, decode_image, read_image, write_png
from eigentilt.vision import Preprocessing

PIXELS = np.random.default_rng(0).integers(0, 256, (16, 16, 3), dtype=np.uint8)
GREY = PIXELS[..., [0, 0, 0]]
KEY = GREY[0, 0, 0]
KEYED = np.where(GREY == KEY, 255, GREY)
register_heif_opener()  # to write them
LOSSLESS_HEIC = {"quality": -1, "chroma": 444, "matrix_coefficients": 0}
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
        ("palette.gif", Image.fromarray(GREY).quantize(256, Image.Quantize.MEDIANCUT), {}, GREY),
        ("cmyk.tif", Image.fromarray(PIXELS).convert("CMYK"), {}, PIXELS),
        ("opaque.png", Image.fromarray(PIXELS).convert("RGBA"), {}, PIXELS),
        ("clear.png", Image.fromarray(np.dstack([PIXELS, 0 * GREY[..., 0]])), {}, np.full((16, 16, 3), 255)),
        ("turned.png", *turned_with_exif(), PIXELS),
        ("turned.tif", *turned_with_exif(), PIXELS),
        ("turned.webp", turned_with_exif()[0], turned_with_exif()[1] | {"lossless": True}, PIXELS),
        (
            "turned.HEIC",
            turned_with_exif()[0],
            {"exif": turned_with_exif()[1]["exif"].tobytes()} | LOSSLESS_HEIC,
            PIXELS,
        ),
        ("plain.heic", Image.fromarray(PIXELS), LOSSLESS_HEIC, PIXELS),
        ("deep.tif", Image.fromarray((GREY[..., 0].astype(np.uint16) * 257).astype(">u2")), {}, GREY),
        ("deep.pgm", Image.fromarray(GREY[..., 0].astype(np.uint16) * 257), {}, GREY),
        ("bits.png", Image.fromarray(GREY[..., 0] > 127), {}, 255 * (GREY > 127)),
        ("keyed.png", Image.fromarray(GREY[..., 0]), {"transparency": int(KEY)}, KEYED),
        (
            "deep-keyed.png",
            Image.fromarray(GREY[..., 0].astype(np.uint16) * 257),
            {"transparency": 257 * int(KEY)},
            KEYED,
        ),
    ],
)
def test_files_are_read_as_a_viewer_shows_them(tmp_path, name, picture, options, shown):
    picture.save(tmp_path / name, **options)
    assert np.array_equal(levels(tmp_path / name), shown)
    upload = decode_image(io.BytesIO((tmp_path / name).read_bytes()), UNCHANGED, name="upload")
    assert np.array_equal((upload * 255).round().permute(1, 2, 0), shown)


@pytest.mark.parametrize("size", [(1, 1), (1, 5000), (5000, 3)])
@pytest.mark.parametrize("crop", ["center", "none"])
def test_any_shape_is_read(tmp_path, size, crop):
    Image.new("RGB", size, (10, 20, 30)).save(tmp_path / "a.png")
    assert (levels(tmp_path / "a.png", Preprocessing((16, 16), crop=crop)) == [10, 20, 30]).all()


def test_exif_rotation_can_be_left_off(tmp_path):
    picture, options = turned_with_exif()
    picture.save(tmp_path / "turned.png", **options)
    assert np.array_equal(
        levels(tmp_path / "turned.png", Preprocessing((16, 16), exif_rotation=False)), picture
    )


def grey_tiff(data, bits, white_is_zero):
    """16 × 16, by hand, since Pillow writes neither 12 bits nor deep WhiteIsZero."""
    tags = {256: 16, 257: 16, 258: bits, 259: 1, 262: int(not white_is_zero), 273: 8, 278: 16, 279: len(data)}
    tags[339] = 3 if bits == 32 else 1
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    return (
        b"II*\0" + struct.pack("<I", 8 + len(data)) + data + struct.pack("<H", len(tags)) + entries + bytes(4)
    )


@pytest.mark.parametrize(("bits", "white_is_zero"), [(12, False), (8, True), (16, True), (32, True)])
def test_tiff_files_say_how_deep_they_are_and_which_end_is_white(tmp_path, bits, white_is_zero):
    shares = (255 - GREY[..., 0] if white_is_zero else GREY[..., 0]).ravel() / 255
    if bits == 12:
        data = bytes.fromhex("".join(f"{round(share * 4095):03x}" for share in shares))
    else:
        data = (
            shares.astype("<f4") if bits == 32 else (shares * (2**bits - 1)).round().astype(f"<u{bits // 8}")
        ).tobytes()
    (tmp_path / "a.tif").write_bytes(grey_tiff(data, bits, white_is_zero))
    np.testing.assert_array_equal(levels(tmp_path / "a.tif"), GREY)


def test_a_phones_200_megapixels_are_read_and_pillows_limit_is_left_alone(tmp_path):
    Image.new("L", (16_320, 12_240), 90).save(tmp_path / "phone.jpg")
    assert (levels(tmp_path / "phone.jpg", Preprocessing((16, 16), channels=1)) == 90).all()
    with pytest.raises(Image.DecompressionBombError):
        Image.open(tmp_path / "phone.jpg")


def test_a_written_image_reads_back_exactly(tmp_path):
    image = torch.tensor(PIXELS).permute(2, 0, 1) / 255
    write_png(tmp_path / "a.png", image)
    assert torch.equal(read_image(tmp_path / "a.png", UNCHANGED), image)


def test_files_that_cannot_be_screened_say_why(tmp_path, photographs):
    (tmp_path / "cut.png").write_bytes(photographs[0].read_bytes()[:5000])
    (tmp_path / "empty.jpg").touch()
    several = ["moving.gif", "moving.png", "moving.webp", "pages.tif", "burst.heic"]
    for name in several:
        Image.fromarray(PIXELS).save(tmp_path / name, save_all=True, append_images=[Image.fromarray(GREY)])
    Image.fromarray(PIXELS).save(tmp_path / "raw.dng", "TIFF", tiffinfo={254: 1})
    for name in ("cut.jpg", "cut.heic"):
        Image.fromarray(np.tile(PIXELS, (8, 8, 1))).save(tmp_path / name)
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-500])
    for name, message in {
        "cut.png": "[Tt]runcated",
        "empty.jpg": "not an image",
        "cut.jpg": "[Tt]runcated",
        "cut.heic": "can't be used",
        "raw.dng": "only its preview",
        **dict.fromkeys(several, "frames"),
    }.items():
        with pytest.raises(InputError, match=message):
            read_image(tmp_path / name, UNCHANGED)


def test_an_upload_may_have_a_lower_limit():
    Image.fromarray(PIXELS).save(upload := io.BytesIO(), "PNG")
    assert decode_image(upload, UNCHANGED, name="upload", max_pixels=256).shape == (3, 16, 16)
    with pytest.raises(TooLargeError, match="upload: it has more than 255 pixels"):
        decode_image(upload, UNCHANGED, name="upload", max_pixels=255)


def black_png(width, height):
    """A whole file of one bit for each pixel, which Pillow would hold in a byte and convert to four."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    rows = zlib.compress(bytes(height * (1 + (width + 7) // 8)), 1)
    parts = (b"IHDR" + struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0), b"IDAT" + rows, b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, parts))


CAPPED = """
import resource, sys
from pathlib import Path
import psutil
from eigentilt.io.images import read_image
from eigentilt.vision import Preprocessing

cap = psutil.Process().memory_info().vms + 150 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for name in sys.argv[1:]:
    try:
        print(tuple(read_image(Path(name), Preprocessing((16, 16))).shape))
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_pictures_past_the_limit_are_refused_before_memory_is_taken(tmp_path):
    sizes = [(15_900, 15_900), (20_000, 20_000), (1, 20_000_000), (16_320, 12_240), (4000, 3000)]
    paths = [tmp_path / f"{width}x{height}.png" for width, height in sizes]
    for path, size in zip(paths, sizes, strict=True):
        path.write_bytes(black_png(*size))
    result = subprocess.run(
        [sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True, check=True
    )
    *past, within, usual = result.stdout.splitlines()
    assert ["more than 250,000,000 pixels" in line for line in past] == [True] * 3
    assert "not enough memory" in within  # so the cap does bite
    assert usual == "(3, 16, 16)"


def test_folders_are_searched_by_name_and_by_contents(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "loop").symlink_to(tmp_path)
    Image.fromarray(PIXELS).save(tmp_path / "inner" / "upload.txt", "PNG")
    for name in ("broken.JPG", "phone.heic", "notes.txt", "._resource.jpg"):
        (tmp_path / name).write_text("BMI,age")
    images, others = find_images([tmp_path, tmp_path / "broken.JPG"])
    assert [image.relative.as_posix() for image in images] == ["broken.JPG", "phone.heic", "inner/upload.txt"]
    assert [other.name for other in others] == ["._resource.jpg", "notes.txt"]


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_shown_as_pillow_shows_it(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(PIXELS).save(path := tmp_path / f"turned.{suffix}", exif=exif)
    with Image.open(path) as picture:
        np.testing.assert_array_equal(levels(path), ImageOps.exif_transpose(picture))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_malformed_exif_is_passed_over_as_by_a_viewer(tmp_path, suffix):
    def shown(exif):
        Image.fromarray(PIXELS).save(path := tmp_path / f"photo.{suffix}", exif=exif)
        return levels(path)

    turned, resolution_as_text = struct.pack("<HHII", 274, 3, 1, 6), struct.pack("<HHI4s", 282, 2, 3, b"72")
    tags = b"II*\0" + struct.pack("<IH", 8, 2) + turned + resolution_as_text + bytes(4)
    np.testing.assert_array_equal(shown(b"Exif\0\0" + tags), np.rot90(shown(b""), -1))
    for unreadable in (b"junk" * 3, b"II*\0"):
        np.testing.assert_array_equal(shown(b"Exif\0\0" + unreadable), shown(b""))


def test_a_lab_file_reaches_a_grey_model(tmp_path):
    Image.new("RGB", (16, 16), (90, 90, 90)).convert("LAB").save(tmp_path / "lab.tif")
    assert levels(tmp_path / "lab.tif", Preprocessing((16, 16), channels=1)) == pytest.approx(90, abs=1)
