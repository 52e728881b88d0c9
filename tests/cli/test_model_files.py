"""Models as people have them, each against its own library."""

import argparse
import json
import os
import re
from pathlib import Path

import numpy as np
import onnx
import own_models
import pytest
import timm
import torch
import transformers
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from toys import linear_network, pictures

from eigentilt import InputError, vision
from eigentilt.io.detectors import load_detector
from eigentilt.io.images import load_images
from eigentilt.vision.networks import onnx_models

NAMES = ["ant", "bee", "cat", "dog", "emu"]
CROPPED = {"size": {"shortest_edge": 29}, "crop_size": {"height": 24, "width": 24}}


@pytest.fixture
def command(eigentilt, clean, monkeypatch):
    monkeypatch.chdir(clean.parent)
    Path("odd").mkdir()
    for number, size in enumerate([(61, 40), (33, 75), (24, 24), (19, 22)]):
        Image.open(clean / f"{number}.png").rotate(180).resize(size).save(f"odd/{number}.png")

    def run(line):
        result = eigentilt(*line.split())
        assert result.status == 0, result.err
        return [json.loads(each) for each in result.out.splitlines()] if "--json" in line else result

    return run


@pytest.mark.parametrize(
    ("processor", "settings"),
    [
        ("ViTImageProcessor", {"size": {"height": 24, "width": 24}}),
        ("ConvNextImageProcessor", {"size": {"shortest_edge": 24}}),
        ("BitImageProcessor", CROPPED),
        ("DeiTImageProcessor", CROPPED | {"size": {"height": 29, "width": 29}}),
        ("MobileViTImageProcessor", CROPPED),
        ("EfficientNetImageProcessor", {"size": {"height": 24, "width": 24}}),
    ],
)
def test_a_transformers_folder(command, processor, settings):
    network, processor = own_models.transformer().eval(), getattr(transformers, processor)(**settings)
    network.config.id2label = dict(enumerate(NAMES))
    network.save_pretrained("mine")
    processor.save_pretrained("mine")
    processor = transformers.AutoImageProcessor.from_pretrained("mine")

    def logits(file):
        return network(**processor(Image.open(file), return_tensors="pt")).logits.detach()

    model, files = vision.load_classifier("mine"), sorted(Path("odd").iterdir())
    expected = torch.cat(list(map(logits, files)))
    torch.testing.assert_close(model.logits(load_images(files, model)), expected, atol=1e-4, rtol=0)

    assert (
        f"{type(processor).__name__}, to 24 × 24, as the model publishes"
        in command("calibrate clean --model mine --out d.json").out
    )
    verdicts = command("scan odd --detector d.json --json")
    assert [each["label_name"] for each in verdicts] == [NAMES[label] for label in expected.argmax(dim=1)]
    entries = command("attack odd --model mine --method deepfool --out out --json")
    assert [logits(Path("out", each["file"])).argmax() for each in entries] == [
        each["label"] for each in entries
    ]


def test_a_transformers_model_on_the_hub(photographs):
    name = "microsoft/resnet-50"
    model = vision.load_classifier(name)
    theirs = transformers.pipeline("image-classification", name)(str(photographs[0]))[0]
    probability, label = model.logits(load_images(photographs[0], model))[0].softmax(dim=0).max(dim=0)
    assert (model.class_name(label), probability) == (
        theirs["label"],
        pytest.approx(theirs["score"], abs=1e-4),
    )


def test_a_transformers_folder_without_a_head_or_with_code(tmp_path):
    own_models.transformer().vit.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="no classifier head"):
        vision.load_classifier(tmp_path)
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'imported')!r}, 'w').close()")
    code = {"AutoConfig": "planted.Config", "AutoModelForImageClassification": "planted.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "planted", "auto_map": code}))
    with pytest.raises(InputError, match="custom code"):
        vision.load_classifier(tmp_path)
    assert not (tmp_path / "imported").exists()


def save_onnx(shape, last="Identity", classes=5, output="scores"):
    weight, bias = (values.detach().numpy()[:classes] for values in linear_network().parameters())
    order = [0, 3, 1, 2] if shape[-1] == 3 else [0, 1, 2, 3]
    nodes = [
        helper.make_node("Transpose", ["input"], ["images"], perm=order),
        helper.make_node("Flatten", ["images"], ["flat"]),
        helper.make_node("Gemm", ["flat", "weight", "bias"], ["raw"], transB=1),
        helper.make_node(last, ["raw"], [output]),
    ]
    ends = (
        [helper.make_tensor_value_info(*each)]
        for each in (("input", TensorProto.FLOAT, shape), (output, TensorProto.FLOAT, [shape[0], classes]))
    )
    weights = [numpy_helper.from_array(weight, "weight"), numpy_helper.from_array(bias, "bias")]
    graph = helper.make_graph(nodes, "linear", *ends, weights)
    onnx.save(helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 17)]), "m.onnx")


@pytest.mark.parametrize(
    ("shape", "last", "classes", "options"),
    [
        (["n", 3, 24, 24], "Identity", 5, ""),
        ([1, 3, 24, 24], "Softmax", 5, ""),
        ([4, 24, 24, 3], "Sigmoid", 5, "--outputs sigmoid"),
        (["n", 3, "h", "w"], "Identity", 1, "--size 24"),
        ([1, 3, 24, 24], "Sigmoid", 1, "--outputs sigmoid"),
    ],
)
def test_an_onnx_file(command, eigentilt, monkeypatch, shape, last, classes, options):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    save_onnx(shape, last, classes)
    assert "State --mean and --std" in eigentilt("kp", "clean", "--model", "m.onnx").err
    if options:
        assert options.split()[0] in eigentilt("kp", "clean", "--model", "m.onnx", "--mean", 0).err
    command(f"calibrate clean --model m.onnx --out d.json --mean 0 --std 1 {options}")
    logits = linear_network()(pictures(30))
    labels = (logits.argmax(dim=1) if classes > 1 else (logits[:, 0] > 0).long()).tolist()
    verdicts = command("scan clean --detector d.json --json")
    assert [each["label"] for each in verdicts] == [labels[int(Path(each["file"]).stem)] for each in verdicts]
    assert load_detector("d.json").scan(pictures(30))[7].label == labels[7]
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


@pytest.mark.parametrize("hosts", [None, "0"])
def test_the_library_starts_onnx_without_telemetry_and_restores_the_variable(tmp_path, monkeypatch, hosts):
    name, seen = "ORT_DISABLE_TELEMETRY", []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(name, hosts) if hosts else monkeypatch.delenv(name, raising=False)
    session = onnx_models._session
    monkeypatch.setattr(onnx_models, "_session", lambda path: seen.append(os.getenv(name)) or session(path))
    save_onnx([1, 3, 24, 24])
    vision.load_classifier("m.onnx", mean=0, std=1).logits(pictures(1))
    assert (seen, os.getenv(name)) == (["1"], hosts)


def test_an_onnx_export_has_its_processor_and_names_beside_it(command, eigentilt):
    save_onnx([1, 3, 24, 24])
    Path("export/onnx").mkdir(parents=True)
    Path("m.onnx").rename("export/onnx/model.onnx")
    transformers.BitImageProcessor(**CROPPED).save_pretrained("export")
    Path("export/config.json").write_text(json.dumps({"id2label": dict(enumerate(NAMES))}))
    processor = transformers.AutoImageProcessor.from_pretrained("export")
    pixels = processor(list(map(Image.open, sorted(Path("odd").iterdir()))), return_tensors="pt").pixel_values
    points = command("kp odd --model export/onnx/model.onnx --kernel bicubic --channels 3 --json")
    assert [each["label_name"] for each in points] == [
        NAMES[label] for label in linear_network()(pixels).argmax(1)
    ]
    assert (
        "can't be changed alone"
        in eigentilt("kp", "odd", "--model", "export/onnx/model.onnx", "--resize", 40).err
    )
    command("kp odd --model export/onnx/model.onnx --resize 40 --library opencv")


def test_an_onnx_file_that_cannot_be_used(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_onnx([1, 3, 24, 24], output="pooler_output")
    with pytest.raises(InputError, match="no classifier head"):
        vision.load_classifier("m.onnx")
    Path("m.onnx").write_bytes(Path("m.onnx").read_bytes()[:999])
    with pytest.raises(InputError, match="can't load it"):
        vision.load_classifier("m.onnx")


def prefixed(prefix, weights):
    return {prefix + name: weight for name, weight in weights.items()}


def same_logits(model, network, size=32):
    images = pictures(2, size)
    torch.testing.assert_close(model.logits(images), network.eval()(images).detach(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("file", "saved"),
    [
        ("a.pt", lambda weights: weights),
        (
            "a.pth",
            lambda weights: {"model_ema": prefixed("module.", weights) | {"n_averaged": torch.tensor(9)}},
        ),
        ("a.pth", lambda weights: {"model": weights, "folder": Path("runs"), "losses": np.ones(3)}),
        (
            "a.pth",
            lambda weights: {"model_state_dict": prefixed("module.", weights), "best": np.float64(0.9)},
        ),
        (
            "a.pth.tar",
            lambda weights: {"state_dict": {}, "state_dict_ema": weights, "args": argparse.Namespace()},
        ),
        (
            "a.ckpt",
            lambda weights: {
                "state_dict": prefixed("net._orig_mod.", weights) | {"loss_fn.weight": torch.ones(3)}
            },
        ),
    ],
)
def test_a_checkpoint_as_training_scripts_save_it(tmp_path, file, saved):
    network = timm.create_model("test_resnet", num_classes=3)
    torch.save(saved(network.state_dict()), tmp_path / file)
    same_logits(vision.load_classifier("test_resnet", weights=tmp_path / file, mean=0, std=1), network)


def test_a_checkpoint_that_names_its_architecture(tmp_path):
    network = timm.create_model("test_resnet", num_classes=3)
    torch.save({"arch": "test_resnet", "state_dict": network.state_dict()}, tmp_path / "best.pth")
    same_logits(vision.load_classifier(tmp_path / "best.pth", mean=0, std=1), network)


def as_its_authors_name_it(name):
    """From timm's names for ConvNeXt's weights."""
    for ours, theirs in [
        (r"^stem", "downsample_layers.0"),
        (r"^stages\.(\d)\.downsample", r"downsample_layers.\1"),
        (r"\.blocks|\.mlp|(?<=head)\.fc|^head\.(?=norm)", ""),
        ("conv_dw", "dwconv"),
        (r"fc(\d)", r"pwconv\1"),
    ]:
        name = re.sub(ours, theirs, name)
    return name


def test_a_checkpoint_whose_keys_timm_converts(tmp_path):
    network = timm.create_model("convnext_atto", num_classes=3, ls_init_value=0.5)
    weights = {as_its_authors_name_it(name): weight for name, weight in network.state_dict().items()}
    assert {"head.weight", "stages.1.0.pwconv1.weight"} < weights.keys()
    torch.save({"model": weights}, tmp_path / "a.pth")
    same_logits(vision.load_classifier("convnext_atto", weights=tmp_path / "a.pth", mean=0, std=1), network)
    del weights["stages.1.0.pwconv1.weight"]
    torch.save(weights, tmp_path / "a.pth")
    with pytest.raises(InputError, match="not the weights of"):
        vision.load_classifier("convnext_atto", weights=tmp_path / "a.pth")


class Planted:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_checkpoints_that_are_not_opened(tmp_path):
    path, network = tmp_path / "a.pt", timm.create_model("test_resnet", num_classes=0)
    for saved, message in [
        ({"state_dict": network.state_dict(), "extra": Planted(tmp_path / "ran")}, "would run code"),
        (network, "would run code"),
        (network.state_dict(), "no classifier head"),
        ([1, 2], "holds no weights"),
    ]:
        torch.save(saved, path)
        with pytest.raises(InputError, match=message):
            vision.load_classifier("test_resnet", weights=path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="cut short"):
        vision.load_classifier("test_resnet", weights=path)
    assert not (tmp_path / "ran").exists()
