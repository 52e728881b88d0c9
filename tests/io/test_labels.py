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
    assert list(read_labels(tmp_path / "l.csv", IMAGES, None, 3).values()) == [1, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("é.png,1", "names the columns"),
        ("file,label\na/é.png,1", "no row is for set/b"),
        ("file,label\né.png,1", "share a row"),
        ("file,label\na/é.png,1\na/é.png,2\nb/é.png,1", "two labels"),
        ("file,label\né.png,cat\nb/é.png,1", "no class names"),
        ("file,label\né.png,3\nb/é.png,1", "from 0 to 2"),
    ],
)
def test_unusable_labels(text, message, tmp_path):
    (tmp_path / "l.csv").write_bytes(text.encode())
    with pytest.raises(InputError, match=message):
        read_labels(tmp_path / "l.csv", IMAGES, None, 3)


@pytest.mark.parametrize(
    ("folders", "class_names", "classes", "expected"),
    [
        (["dog", "Cat"], ["bee", "dog", "cat"], 3, [1, 2]),
        (["dog", "cat"], None, 2, [1, 0]),
        (["2", "10"], None, 11, [2, 10]),
        (["2", "10"], ["1", "10", "2"], 3, [2, 1]),
        (["n02123045", "tabby_cat", "Cardigan Welsh corgi"], None, 1000, [281, 281, 264]),
        (["tabby", "tiger"], ["tabby, tabby cat", "tiger cat, tiger", "tiger"], 3, [0, 2]),
    ],
)
def test_a_folder_for_each_class(folders, class_names, classes, expected, tmp_path):
    images = [tmp_path / folder / "deeper" / "a.png" for folder in folders]
    assert list(read_labels(tmp_path, images, class_names, classes).values()) == expected


@pytest.mark.parametrize(
    ("image", "class_names", "message"),
    [
        ("a.png", ["cat", "dog"], "not in a class's folder"),
        ("dogs/a.png", ["cat", "dog"], 'such as "dog"'),
        ("dog/a.png", None, "--class-names"),
        ("crane/a.png", ["crane", "crane"], r"classes \[0, 1\]"),
    ],
)
def test_folders_that_name_no_one_class(image, class_names, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_labels(tmp_path, [tmp_path / image], class_names, 2)


def test_numbered_folders_that_could_be_in_either_order(tmp_path):
    with pytest.raises(InputError, match="10 before 2"):
        read_labels(tmp_path, [tmp_path / str(number) / "a.png" for number in range(12)], None, 12)
