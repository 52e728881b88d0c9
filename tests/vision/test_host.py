"""The library leaves its host's process as it found it."""

import os
import subprocess
import sys
from pathlib import Path

from PIL import Image
from pillow_heif import from_pillow

HOST = """
import ctypes, logging, os, signal, sys, warnings

# What these do when they are imported is their own affair.
import fastapi, huggingface_hub, matplotlib.figure, scipy.stats, skimage.restoration, sklearn.metrics
import timm, torch, uvicorn
from PIL import Image, ImageFile
from toys import pictures, residual_network

def settings():
    loggers = {name: logging.getLogger(name) for name in ("", "uvicorn.access", "uvicorn.error")}
    return {
        "environment": dict(os.environ),
        "path": list(sys.path),
        "warnings": list(warnings.filters),
        "logging": [(each.level, each.propagate, list(each.handlers)) for each in loggers.values()],
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "pillow": (list(Image.OPEN), Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES),
        "torch": (torch.get_num_threads(), torch.get_float32_matmul_precision(), torch.is_grad_enabled()),
        "hub": huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY,
    }

def watched(library, name, look_up=ctypes.CDLL.__getitem__):
    assert name != "mallopt"
    return look_up(library, name)

network = residual_network(5)
Image.init()
ImageFile.LOAD_TRUNCATED_IMAGES = True
torch.set_float32_matmul_precision("medium")
torch.set_num_threads(2)
ctypes.CDLL.__getitem__, before = watched, settings()

from eigentilt import vision

steps = vision.Preprocessing((24, 24), exif_rotation=False)
vision.calibrate_files(vision.Classifier(network, preprocessing=steps), "clean").scan(pictures(2))
import own_models
vision.calibrate_files(own_models.described(), "clean", "d.json")
detector = vision.load_detector("d.json", "own_models:described")
(result,) = detector.scan_files("phone.heic", report="scan.html")
assert result.error is None, result
list(vision.kp_files(detector.model, "clean/0.png"))
vision.attack_files(detector.model, "clean/0.png", "attacked")
vision.evaluate_files(detector.model, "clean/0.png", "results", attacks={"fgsm": vision.Attack("fgsm")})
vision.serve(detector, port=0, on_ready=lambda service: service.stop())
print([(name, value, now) for name, value in before.items() if (now := settings()[name]) != value])
"""


def test_no_setting_of_the_process_is_left_changed(clean):
    from_pillow(Image.open(clean / "0.png")).save(clean.parent / "phone.heic")
    paths = [Path(__file__).parents[1], Path(__file__).parents[2] / "src"]
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    environment["PYTHONPATH"] = os.pathsep.join(map(str, paths))
    result = subprocess.run(
        [sys.executable, "-c", HOST],
        cwd=clean.parent,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, result.stdout) == (0, "[]\n"), result.stderr
