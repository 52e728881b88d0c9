"""Screen a small grey-scale classifier with classes of its own, and train a witness for it.

    python examples/own_classifier.py build/digits

The data are scikit-learn's handwritten digits (Alpaydin and Kaynak, UCI), enlarged to 28 × 28.
"""

import sys
from pathlib import Path

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.nn import functional

from eigentilt import vision

SIDE, CLASSES = 28, 10


def digits():
    """Three disjoint parts: to train, to calibrate, and to measure on."""
    data = load_digits()
    small = torch.tensor(data.images, dtype=torch.float32)[:, None] / 16
    images = (functional.interpolate(small, SIDE, mode="bicubic").clamp(0, 1) * 255).round() / 255
    parts = torch.randperm(len(images)).split([1297, 300, 200])
    return [(images[part], torch.tensor(data.target)[part]) for part in parts]


def convolutional():
    def stage(before, after):
        return [nn.Conv2d(before, after, 3, stride=2, padding=1), nn.BatchNorm2d(after), nn.ReLU()]

    return nn.Sequential(
        *stage(1, 16), *stage(16, 32), *stage(32, 64), nn.Flatten(), nn.Linear(1024, CLASSES)
    )


def dense():
    return nn.Sequential(nn.Flatten(), nn.Linear(SIDE * SIDE, 128), nn.ReLU(), nn.Linear(128, CLASSES))


def trained(network, name, images, labels, *, noise, epochs):
    optimiser = torch.optim.AdamW(network.parameters(), lr=2e-3)
    for _ in range(epochs):
        for batch in torch.randperm(len(images)).split(64):
            inputs = images[batch] + noise * torch.randn_like(images[batch])
            optimiser.zero_grad()
            functional.cross_entropy(network(inputs), labels[batch]).backward()
            optimiser.step()
    preprocessing = vision.Preprocessing((SIDE, SIDE), channels=1)
    return vision.Classifier(network.eval(), preprocessing=preprocessing, name=name)


def main(out):
    torch.manual_seed(0)
    training, (clean, _), (held_out, labels) = digits()
    model = trained(convolutional(), "digits", *training, noise=0.0, epochs=8)
    # A witness learns the same classes from the same data. It should be fooled by other things than the
    # model is, so it has another architecture, and is trained on noisy copies.
    witness = trained(dense(), "digits-witness", *training, noise=0.3, epochs=25)

    detectors = {
        "probe alone": vision.calibrate(model, clean, description="handwritten digits"),
        "with the witness": vision.calibrate(model, clean, witness=witness, description="handwritten digits"),
    }
    vision.save_detector(detectors["with the witness"], out / "detector.json")

    # So small a picture needs a larger budget than a photograph does.
    attacks = {name: vision.STANDARD_SUITE[name] for name in ("deepfool", "cw-0")} | {
        "fgsm-24": vision.Attack("fgsm", budget=24 / 255),
        "pgd-24": vision.Attack("pgd", budget=24 / 255),
    }
    found = vision.evaluate(
        model, held_out, detectors, labels=labels.tolist(), attacks=attacks, adaptive=0, baselines=False
    )
    print(f"The model gets {found.n_misclassified} of {found.n_photographs} held-out digits wrong.")
    for name, result in found.detectors.items():
        each = ", ".join(f"{attack} {caught.value:.0%}" for attack, caught in result.caught.items())
        print(
            f"{name}: AUROC {result.mean_auroc:.3f}; catches {result.mean_caught:.0%} ({each}) "
            f"at {result.false_alarms['clean'].value:.1%} false alarms."
        )


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/digits"))
