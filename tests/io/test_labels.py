from pathlib import Path

import pytest

from eigentilt import InputError
from eigentilt.io.labels import read_labels

IMAGES = [Path("set/a/é.png"), Path("set/b/é.png")]


@pytest.mark.parametrize(
    "text",
    [
        "file,label\né.png,1\nb/é.png,2\n",
        "\ufeff\r\nnote; Label ;File\r\nx;1.0e+00;a\\é.png\r\n\r\ny;2;set\\b\\é.png",
        'file\tlabel\n"./set/a/e\u0301.png"\t1\n../set/b/é.png\t2\nother.png\tnone\n',
    ],
)
def test_labels_as_people_save_them(text, tmp_path):
    (tmp_path / "l.csv").write_bytes(text.encode())
    assert list(read_labels(tmp_path / "l.csv", IMAGES).values()) == [1, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("é.png,1", "names the columns"),
        ("file,label\na/é.png,1", "no row is for set/b"),
        ("file,label\né.png,1", "share a row"),
        ("file,label\na/é.png,1\na/é.png,2\nb/é.png,1", "two labels"),
        ("file,label\né.png,cat\nb/é.png,1", "class index"),
    ],
)
def test_unusable_labels(text, message, tmp_path):
    (tmp_path / "l.csv").write_bytes(text.encode())
    with pytest.raises(InputError, match=message):
        read_labels(tmp_path / "l.csv", IMAGES)
