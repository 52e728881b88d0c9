import pytest
from toys import linear_network

from eigentilt import vision


@pytest.fixture
def toy_model(monkeypatch):
    """Stands in for every timm model, where a test is about files and not about networks."""
    model = vision.Classifier(
        linear_network(), preprocessing=vision.Preprocessing((24, 24)), name="test_resnet"
    )
    monkeypatch.setattr("eigentilt.io.models.ModelSpec.load", lambda _: model)
    return model
