from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace

import pytest

from eigentilt.cli import run

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the real tables and photographs in ../shared/data, which is not there")
    return SHARED_DATA


@pytest.fixture(scope="session")
def resnet50():
    from eigentilt import vision

    return vision.load_classifier("resnet50.tv_in1k")


@pytest.fixture(scope="session")
def photographs():
    """Real ones that scikit-image ships."""
    return [
        Path(files("skimage.data") / name) for name in ("chelsea.png", "coffee.png", "motorcycle_left.png")
    ]


@pytest.fixture
def eigentilt(capsys):
    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err, words=" ".join(out.split()))

    return call


@pytest.fixture
def clean(tmp_path):
    from toys import pictures

    from eigentilt.io.images import write_png

    for number, image in enumerate(pictures(30)):
        write_png(tmp_path / "clean" / f"{number}.png", image)
    return tmp_path / "clean"
