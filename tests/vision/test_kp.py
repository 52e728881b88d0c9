from dataclasses import asdict

import numpy as np
import pytest
import torch
from toys import linear_network, pictures, residual_network

from eigentilt import vision
from eigentilt.io.images import load_images


@torch.no_grad()
def algorithm_1(network, image):
    """One SVD, then one float32 forward pass per rank."""
    label = int(network(image[None]).argmax())
    rows = image.permute(1, 2, 0).flatten(1).double().numpy()
    left, values, right = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    for k in reversed(range(len(values))):
        rebuilt = (left[:, :k] * values[:k] @ right[:k] + rows.mean(axis=0)).clip(0, 1)
        picture = torch.tensor(rebuilt).float().unflatten(1, (-1, len(image))).permute(2, 0, 1)
        probabilities = network(picture[None].contiguous())[0].softmax(dim=0)
        if probabilities.argmax() != label:
            break
    return label, k, float(probabilities.max()), float(probabilities[label])


def assert_same_as_algorithm_1(model, network, images):
    points = vision.kp_points(model, images)
    for point, image in zip(points, images, strict=True):
        label, k, p, p_original = algorithm_1(network, image)
        assert (point.label, point.k) == (label, k)
        assert (point.p, point.p_original) == pytest.approx((p, p_original), abs=1e-4)
    return [point.k for point in points]


@pytest.mark.parametrize("channels", [1, 3])
def test_a_small_model(channels):
    network = linear_network(channels=channels)
    ks = assert_same_as_algorithm_1(vision.Classifier(network), network, pictures(40, channels=channels))
    assert 0 in ks
    assert len(set(ks)) > 5


@pytest.mark.parametrize("classes", [2, 200])
@pytest.mark.parametrize("hidden", [(), ("bf16",), ("vnni",), ("bf16", "vnni")], ids=str)
def test_every_kind_of_processor_gives_the_same_k(monkeypatch, classes, hidden):
    features = {name: has for name, has in torch.cpu.get_capabilities().items() if not name.endswith(hidden)}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features)
    network = residual_network(classes)
    ks = assert_same_as_algorithm_1(vision.Classifier(network), network, pictures(10, 32, seed=99))
    assert len(set(ks)) > 2


def test_a_flip_at_a_single_rank_is_found():
    image = 0.25 + pictures(1) / 2

    def flips_at_rank_17(images):
        rows = images.permute(0, 2, 3, 1).flatten(2)
        ranks = torch.linalg.matrix_rank(rows - rows.mean(dim=1, keepdim=True), atol=1e-4)
        return 9.0 * torch.nn.functional.one_hot((ranks == 17).long(), 2)

    assert vision.kp_points(vision.Classifier(flips_at_rank_17), image)[0].k == 17


def test_resnet50_on_a_photograph_and_on_the_decision_boundary(resnet50, photographs):
    clean = load_images(photographs[1], resnet50)
    attacked = vision.attacks.pgd(resnet50, clean)[0].image[None]
    label, near, far = resnet50(clean).argmax(), clean, attacked
    for _ in range(16):
        middle = (near + far) / 2
        near, far = (middle, far) if resnet50(middle).argmax() == label else (near, middle)
    assert_same_as_algorithm_1(resnet50, resnet50, torch.cat([clean, far]))


def test_the_curve_is_the_models_answer_at_each_rank_and_has_the_same_point():
    network, images = linear_network(), pictures(5)
    model = vision.Classifier(network)
    for image, curve, point in zip(
        images, vision.kp_curves(model, images), vision.kp_points(model, images), strict=True
    ):
        assert asdict(curve.point) == pytest.approx(asdict(point), abs=1e-4)
        rebuilt = torch.cat([vision.reconstruct_rows(image[None], rank) for rank in range(25)])
        torch.testing.assert_close(curve.probabilities, network(rebuilt).softmax(dim=1), atol=1e-4, rtol=0)
