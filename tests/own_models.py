"""What a user would name as package.module:function."""

import os
import signal
import sys
from pathlib import Path

import torch
from toys import linear_network, witness_network

from eigentilt import vision


def linear():
    sys.stdout.write("Loading, as chatty code does\n")
    return linear_network()


def witness():
    return witness_network()


def described():
    preprocessing = vision.Preprocessing((24, 24), "bicubic")
    return vision.Classifier(linear_network(), preprocessing=preprocessing, class_names=list("abcde"))


def transformer():
    from transformers import ViTConfig, ViTForImageClassification

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    return ViTForImageClassification(
        ViTConfig(image_size=24, patch_size=8, num_labels=5, initializer_range=0.3, **sizes)
    )


def onnx_session():
    import onnxruntime

    session = onnxruntime.InferenceSession("model.onnx")
    return lambda images: session.run(None, {"images": images.numpy()})[0]


def channel_means(images):
    return images.mean(dim=(2, 3))


def broken():
    raise KeyError("no checkpoint")


def different_everywhere():
    return linear_network(seed=os.getpid())


class Traced(torch.nn.Module):
    """Logs each loading. While armed, a black picture kills the process that sees it."""

    def __init__(self):
        super().__init__()
        self.network = linear_network()
        self.log = Path(os.environ["TRACE_FOLDER"])
        with (self.log / "loads").open("a") as loads:
            loads.write(f"{os.getpid()}\n")

    def forward(self, images):
        if (images.flatten(1).amax(dim=1) == 0).any() and (self.log / "armed").exists():
            (self.log / "armed").unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return self.network(images)


def interrupted():
    """Ctrl-C arrives while it looks at a black picture."""
    network = linear_network()

    def logits(images):
        if (images.flatten(1).amax(dim=1) == 0).any():
            signal.raise_signal(signal.SIGINT)
        return network(images)

    return logits


def slightly_different_everywhere():
    network = witness_network()
    network[1].bias.data += os.getpid() * 1e-6
    return network
