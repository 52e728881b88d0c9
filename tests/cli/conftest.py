from types import SimpleNamespace

import pytest
from toys import linear_network, pictures

from eigentilt import vision
from eigentilt.cli import run
from eigentilt.io.images import write_png


@pytest.fixture
def eigentilt(capsys):
    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err, words=" ".join(out.split()))

    return call


@pytest.fixture
def toy_model(monkeypatch):
    """Stands in for every timm model, where a test is about files and not about networks."""
    model = vision.Classifier(
        linear_network(), preprocessing=vision.Preprocessing((24, 24)), name="test_resnet"
    )
    monkeypatch.setattr("eigentilt.io.models.ModelSpec.load", lambda _: model)
    return model


@pytest.fixture
def clean(tmp_path):
    for number, image in enumerate(pictures(30)):
        write_png(tmp_path / "clean" / f"{number}.png", image)
    return tmp_path / "clean"
