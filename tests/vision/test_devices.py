"""What can be checked without a GPU."""

import pytest
import torch
from toys import linear_network, pictures

from eigentilt import vision
from eigentilt.io.batches import results_of
from eigentilt.vision.networks.devices import chosen_device


@pytest.mark.parametrize(
    ("gpus", "name", "expected"),
    [(0, None, "cpu"), (2, None, "cuda"), (2, "cpu", "cpu"), (2, "cuda:1", "cuda:1")],
)
def test_a_gpu_is_the_default_and_computes_in_float32(monkeypatch, gpus, name, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    assert str(chosen_device(name)) == expected
    assert torch.backends.cudnn.allow_tf32 == (expected == "cpu")


def test_files_reach_the_work_on_the_models_device(clean):
    model = vision.Classifier(
        linear_network(), preprocessing=vision.Preprocessing((24, 24)), device=torch.device("meta")
    )
    assert results_of([clean / "0.png"], model, lambda _, images: [images.device.type]) == ["meta"]


def test_images_are_sent_to_the_models_device():
    seen = []

    def network(images):
        seen.append(images.device.type)
        return torch.tensor([[1.0, 2.0]])

    vision.Classifier(network, device=torch.device("meta"))(pictures(1))
    assert seen == ["meta"]
