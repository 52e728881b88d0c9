from importlib.resources import files
from pathlib import Path

import pytest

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
