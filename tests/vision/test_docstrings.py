"""Everything public has an example, and the examples run."""

import doctest
import inspect

import pytest
import torch
from toys import linear_network, pictures

from eigentilt import vision
from eigentilt.io.detectors import shipped_detector
from eigentilt.io.evaluations import EvaluationFolder
from eigentilt.io.images import write_png
from eigentilt.report.evaluation import evaluation_page
from eigentilt.report.kp import kp_page, kp_panel
from eigentilt.report.scan import scan_page

MODEL = vision.Classifier(linear_network(), preprocessing=vision.Preprocessing((24, 24)))
DETECTOR = vision.calibrate(MODEL, pictures(30))
PUBLIC = [
    *(getattr(module, name) for module in (vision, vision.attacks) for name in module.__all__),
    *(type(DETECTOR.calibration), shipped_detector, EvaluationFolder, write_png),
    *(evaluation_page, kp_page, kp_panel, scan_page),
]


@pytest.mark.parametrize("public", [*filter(callable, PUBLIC)], ids=lambda public: public.__name__)
def test_the_examples_run(public, clean, monkeypatch):
    monkeypatch.chdir(clean.parent)
    torch.manual_seed(0)
    for number, image in enumerate(images := pictures(4, seed=1)):
        write_png(f"uploads/{number}.png", image)
    names = vars(inspect.getmodule(public)) | {"torch": torch, "vision": vision}
    names |= {"model": MODEL, "detector": DETECTOR, "images": images, "clean_images": pictures(30)}
    tests = doctest.DocTestFinder().find(public, globs=names)
    assert ">>>" in public.__doc__
    assert sum(doctest.DocTestRunner().run(test).failed for test in tests) == 0
