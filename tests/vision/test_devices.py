"""What can be checked without a GPU."""

import pytest
import torch
from toys import linear_network, pictures

from eigentilt import vision
from eigentilt.io.models import ModelSpec
from eigentilt.vision.detection.views import shown_to
from eigentilt.vision.networks.devices import chosen_device


@pytest.mark.parametrize(
    ("gpus", "name", "expected"),
    [(0, None, "cpu"), (2, None, "cuda"), (2, "cpu", "cpu"), (2, "cuda:1", "cuda:1")],
)
def test_a_gpu_is_the_default(monkeypatch, gpus, name, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    assert str(chosen_device(name)) == expected


def test_tf32_is_off_while_a_model_runs_and_the_hosts_settings_come_back(request):
    request.addfinalizer(lambda: torch.set_float32_matmul_precision("highest"))
    torch.set_float32_matmul_precision("medium")
    seen, layers, backends = [], linear_network(), torch.backends

    def settings():
        switches = (backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn, backends.mkldnn.matmul)
        rounded = [switch.fp32_precision in ("tf32", "bf16") for switch in switches]
        return {*rounded, backends.cudnn.allow_tf32, backends.cuda.matmul.allow_tf32}

    def network(images):
        seen.extend(settings())
        return layers(images)

    vision.attacks.fgsm(vision.Classifier(network), pictures(1))
    assert (set(seen), settings()) == ({False}, {True})


def test_a_witness_goes_to_the_models_device_only_if_it_has_weights(monkeypatch):
    monkeypatch.setattr("eigentilt.io.models.chosen_device", torch.device)
    model = vision.Classifier(
        linear_network(), preprocessing=vision.Preprocessing((24, 24)), device=torch.device("meta")
    )
    function = ModelSpec("own_models:channel_means").beside(model)
    assert function.device is None

    class OnAGpu:
        def to(self, device):
            return pictures(1).to(device)

    assert shown_to(function, OnAGpu()).is_cpu
    assert shown_to(model, pictures(1)).is_meta


def test_images_are_sent_to_the_models_device():
    seen = set()

    def network(images):
        seen.add(images.device.type)
        return torch.tensor([[1.0, 2.0]] * len(images))

    vision.Classifier(network, device=torch.device("meta"))(pictures(1))
    assert seen == {"meta"}
