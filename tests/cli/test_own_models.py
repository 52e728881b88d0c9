import json
import os
import shutil
import subprocess
import sys

import numpy as np
import own_models
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file, save_model
from torchvision import transforms
from toys import linear_network, pictures

from eigentilt import vision
from eigentilt.vision.networks import transformers_models

IN_ORDER_OF_NAME = pictures(30)[sorted(range(30), key=lambda number: f"{number}.png")]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])


@pytest.fixture
def command(eigentilt):
    return lambda line: eigentilt(*line.split())


def column(result, key):
    assert result.status == 0, result.err
    return [json.loads(line)[key] for line in result.out.splitlines()]


def trained(architecture, **shape):
    """Saved as mine.safetensors, with answers that depend on the picture."""
    torch.manual_seed(0)
    network = timm.create_model(architecture, num_classes=3, **shape).eval().requires_grad_(False)
    head = network.get_classifier()
    head.weight.normal_(0, 5)
    head.bias -= network(pictures(30, 32, channels=shape.get("in_chans", 3))).mean(dim=0)
    save_model(network, "mine.safetensors")
    return network


@pytest.mark.usefixtures("clean")
def test_own_weights_in_every_command_and_nothing_recorded_is_retyped(command, tmp_path):
    network = trained("test_resnet")
    (tmp_path / "names.txt").write_bytes("\ufeffcat\r\ndog\r\nsea lion\r\n\r\n".encode())
    own = "--model test_resnet --weights mine.safetensors --size 32 --mean 0 --std 1,1,1.5 --kernel nearest"
    own += " --resize 37"
    resize = transforms.Compose(
        [transforms.Resize(37, Image.Resampling.NEAREST), transforms.CenterCrop(32), transforms.ToTensor()]
    )
    images = torch.stack([resize(Image.open(path)) for path in sorted(tmp_path.glob("clean/*"))])
    labels = network(images / torch.tensor([1, 1, 1.5])[:, None, None]).argmax(dim=1).tolist()
    assert len(set(labels)) > 1

    made = command(f"calibrate clean --out d.json --class-names names.txt {own}")
    scanned = command("scan clean --detector d.json --json")
    line = (
        "Pre-processing: shorter side to 37 (pillow, nearest), then the central 32 × 32; mean 0, std 1,1,1.5;"
    )
    assert line in made.out
    assert line in scanned.err
    names = column(scanned, "label_name")
    assert names == [["cat", "dog", "sea lion"][label] for label in labels]
    assert column(command(f"kp clean/0.png {own} --json"), "label") == labels[:1]
    assert column(command(f"attack clean/0.png --out out {own} --json"), "original_label") == labels[:1]

    assert "pre-processing" in command("scan clean --detector d.json --crop none").err


@pytest.mark.usefixtures("clean")
def test_a_detector_finds_its_weights_when_either_moves(command, tmp_path, monkeypatch):
    trained("test_resnet")
    command("calibrate clean --out d.json --model test_resnet --weights mine.safetensors --size 32")
    labels = column(command("scan clean --detector d.json --json"), "label")
    for folder in ("alone", "together"):
        (tmp_path / folder).mkdir()
        shutil.copy("d.json", folder)
    monkeypatch.chdir("clean")
    assert column(command("scan . --detector ../alone/d.json --json"), "label") == labels
    shutil.move("../mine.safetensors", "../together")
    assert column(command("scan . --detector ../together/d.json --json"), "label") == labels
    assert "Say where it is, with --weights" in command("scan . --detector ../alone/d.json").err
    assert command("scan . --detector ../alone/d.json --weights ../together/mine.safetensors").status == 0


@pytest.mark.usefixtures("clean")
def test_a_layer_on_top_of_the_architecture_is_never_dropped(command):
    save_file(trained("test_resnet").state_dict() | {"top.weight": torch.ones(2, 3)}, "more.safetensors")
    assert (
        'no place for "top.weight"' in command("kp clean --model test_resnet --weights more.safetensors").err
    )


def test_channels_and_a_transformers_size_follow_the_weights(command):
    network = trained("test_vit", in_chans=1, img_size=32)
    image = pictures(1, 32, channels=1)
    transforms.ToPILImage()(image[0]).save("grey.png")
    own = "kp grey.png --model test_vit --weights mine.safetensors --json"
    assert column(command(f"{own} --size 32 --resize 32 --mean 0 --std 1"), "label") == [
        network(image).argmax()
    ]
    assert "not the weights of test_vit at 160 × 160" in command(own).err
    assert "one for each channel" in command(f"{own} --size 32").err


@pytest.mark.usefixtures("clean")
def test_a_transformers_model_in_every_command(command, tmp_path):
    labels = own_models.transformer().eval()((IN_ORDER_OF_NAME - 0.5) / 0.25).logits.argmax(dim=1).tolist()
    assert len(set(labels)) > 1
    named = "--model own_models:transformer"
    own = f"{named} --size 24 --mean 0.5 --std 0.25"

    assert command(f"calibrate clean --out d.json {own}").status == 0
    assert "own_models" not in (tmp_path / "d.json").read_text()
    assert column(command(f"scan clean --detector d.json {named} --json"), "label") == labels
    assert column(command(f"kp clean/0.png {own} --json"), "label") == labels[:1]
    attack = command(f"attack clean/0.png --out out --budget 32/255 {own} --json")
    assert (column(attack, "original_label"), column(attack, "success")) == (labels[:1], [True])
    (tmp_path / "new").mkdir()
    for number, image in enumerate(pictures(3, seed=1)):
        transforms.ToPILImage()(image).save(f"new/{number}.png")
    evaluation = command(f"evaluate new --detector d.json {named} --suite fgsm-4 --out e --json")
    assert column(evaluation, "n_photographs") == [3]


@pytest.mark.usefixtures("clean")
def test_an_onnx_model_is_scanned_without_telemetry(command, monkeypatch):
    from onnx import TensorProto, helper, numpy_helper, save

    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    weight, bias = (values.detach().numpy() for values in linear_network().parameters())
    graph = helper.make_graph(
        [
            helper.make_node("Flatten", ["images"], ["flat"]),
            helper.make_node("Gemm", ["flat", "weight", "bias"], ["logits"], transB=1),
        ],
        "linear",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, ["n", 3, 24, 24])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["n", 5])],
        [numpy_helper.from_array(weight, "weight"), numpy_helper.from_array(bias, "bias")],
    )
    save(helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 17)]), "model.onnx")

    named = "--model own_models:onnx_session"
    assert command(f"calibrate clean --out d.json {named} --size 24").status == 0
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    labels = np.argmax(IN_ORDER_OF_NAME.flatten(1).numpy() @ weight.T + bias, axis=1).tolist()
    assert column(command(f"scan clean --detector d.json {named} --json"), "label") == labels
    assert "No gradient flows" in command(f"attack clean --out out {named} --size 24").err
    assert "gave no logits" in command(f"kp clean {named} --size 32").err


@pytest.mark.usefixtures("clean")
def test_a_function_may_give_logits_itself_or_a_described_classifier(command):
    brightest = IN_ORDER_OF_NAME.mean(dim=(2, 3)).argmax(dim=1).tolist()
    assert column(command("kp clean --model own_models:channel_means --size 24 --json"), "label") == brightest
    name = "abcde"[linear_network()(IN_ORDER_OF_NAME[:1]).argmax()]
    assert column(command("kp clean/0.png --model own_models:described --json"), "label_name") == [name]


@pytest.mark.usefixtures("clean")
def test_only_the_command_line_names_code(command, tmp_path):
    (tmp_path / "planted.py").write_text("open('imported', 'w').close()\nfrom own_models import linear")
    command("calibrate clean --out d.json --model own_models:linear --size 24")
    (tmp_path / "d.json").write_text((tmp_path / "d.json").read_text().replace("linear()", "planted:linear"))
    for options in ("", "--weights d.json"):
        assert "--model" in command(f"scan clean --detector d.json {options}").err
    assert not (tmp_path / "imported").exists()
    assert command("scan clean --detector d.json --model planted:linear").status == 0
    assert (tmp_path / "imported").exists()


@pytest.mark.usefixtures("clean")
@pytest.mark.parametrize(
    "origin",
    [
        {"name": "planted:linear", "path": None},
        {"name": "planted:linear", "path": "d.json"},
        {"name": None, "path": "planted:linear"},
        {"name": None, "path": "planted.py"},
        {"name": "someone/model", "path": None},
        {"name": "hf-hub:someone/model", "path": None},
    ],
)
def test_a_detectors_origin_starts_no_import_and_no_download(command, tmp_path, monkeypatch, origin):
    for name in ("planted.py", "planted:linear"):
        (tmp_path / name).write_text("open('imported', 'w').close()\nfrom own_models import linear")
    monkeypatch.delitem(sys.modules, "planted", raising=False)
    command("calibrate clean --out d.json --model own_models:linear --size 24")
    contents = json.loads((tmp_path / "d.json").read_text())
    contents["calibration"]["model"]["origin"] = origin
    (tmp_path / "d.json").write_text(json.dumps(contents))
    asked = []
    monkeypatch.setattr(timm, "create_model", lambda *names, **_: asked.append(names))
    monkeypatch.setattr(transformers_models, "snapshot_download", timm.create_model)
    assert command("scan clean --detector d.json").status == 2
    assert (asked, (tmp_path / "imported").exists()) == ([], False)


@pytest.mark.usefixtures("clean")
@pytest.mark.parametrize("name", ["local-dir:saved", "saved"])
def test_a_timm_folder_is_found_again(command, name):
    timm.models._hub.save_for_hf(trained("test_resnet"), "saved", safe_serialization=True)
    assert command(f"calibrate clean --out d.json --model {name} --size 24").status == 0
    assert command("scan clean/0.png --detector d.json").status == 0


@pytest.mark.usefixtures("clean")
def test_timm_never_falls_back_to_a_pickle(command, tmp_path, monkeypatch):
    def from_the_hub(repo_id, filename, **_):
        if not (tmp_path / filename).exists():
            raise timm.models._hub.EntryNotFoundError(filename)
        return tmp_path / filename

    timm.models._hub.save_for_hf(trained("test_resnet"), tmp_path, safe_serialization=False)
    monkeypatch.setattr(timm.models._hub, "hf_hub_download", from_the_hub)
    for name in ("local-dir:.", "hf-hub:someone/model", "test_resnet"):
        assert "model.safetensors" in command(f"kp clean/0.png --model {name}").err


@pytest.mark.usefixtures("clean")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model own_models:described --class-names names.txt", "5 classes, but 2 class names"),
        ("--model own_models:described --class-names clean/0.png", "must be UTF-8"),
        ("--model own_models:described --size big", "such as 224"),
        ("--model own_models:described --mean nan", "is not a number"),
        ("--model own_models:described --mean 124 --std 58", "Divide both by 255"),
        ("--model own_models:described --resize 30 --crop none", "With no crop"),
        ("--model own_models:described --library opencv --kernel hamming", "kernel must be one of"),
        ("--model names.txt", "no ONNX file and no PyTorch checkpoint"),
        ("--model clean", "needs a readable config.json"),
        ("--model absent.onnx", "no such file"),
        ("--model vit_base_patch32_clip_224.openai", "no classifier head"),
        ("--model own_models:described --std 0", "must be positive"),
        ("--model own_models:described --kernel cubic", "bicubic"),
        ("--model own_models:described --device tpu", "cpu, cuda"),
        ("--model own_models:described --device cuda:63", "There is no device cuda:63"),
        ("--model own_models:described --weights mine.pth", "loads its own"),
        ("--model own_models:channel_means", "--size 224"),
        ("--model own_models:broken", "KeyError: 'no checkpoint'"),
        ("--model own_models:absent", "has no attribute 'absent'"),
        ("--model absent:model", "No module named 'absent'"),
        ("--model test_resnet --weights mine.pth", "not the weights of test_resnet"),
        ("--model test_resnet --weights absent", "no such file"),
        ("--model test_resnet --weights mine.safetensors", "not the weights of test_resnet"),
        ("--model mine.pth", "with the file as --weights,"),
        ("--model resnet51x --weights mine.safetensors", "no architecture"),
        ("--model resnet50.absent --weights mine.safetensors", "no architecture"),
    ],
)
def test_a_model_that_cannot_be_used_gets_one_line(command, tmp_path, options, message):
    (tmp_path / "names.txt").write_text("cat\ndog\n")
    torch.save(linear_network().state_dict(), "mine.pth")
    save_model(linear_network(), "mine.safetensors")
    result = command(f"kp clean {options}")
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err


def test_help_needs_no_pytorch():
    code = (
        "import sys; from eigentilt.cli import run; run(['scan', '--help']); sys.exit('torch' in sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (result.returncode, "--weights" in result.stdout) == (0, True)


def test_weights_in_the_cache_are_loaded_without_asking_the_hub(monkeypatch):
    expected = timm.create_model("resnet18.a1_in1k", pretrained=True).fc.weight
    monkeypatch.setattr(timm.models._hub, "hf_hub_download", None)
    assert vision.load_classifier("resnet18.a1_in1k").module.fc.weight.equal(expected)
