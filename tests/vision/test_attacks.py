from functools import partial

import numpy as np
import pytest
import torch
from scipy.optimize import Bounds, LinearConstraint, minimize
from torch import nn
from toys import linear_network, pictures

from eigentilt import InputError, vision
from eigentilt.io.images import load_images, write_png
from eigentilt.vision import attacks

INSIDE = (64 + (pictures(20) * 128).round()) / 255  # far from 0 and 1, where the optimum has a closed form
ON_A_MODEL = [attack for attack in attacks.METHODS.values() if attack is not attacks.adaptive]


@pytest.mark.parametrize("attack", [attacks.pgd, attacks.fgsm])
def test_in_linf_they_reach_the_optimum_and_report_failures_as_failures(attack):
    network, images, budget = linear_network(classes=2), pictures(30), 2 / 255
    outcomes = attack(vision.Classifier(network), images, budget)
    for image, outcome in zip(images, outcomes, strict=True):
        label, weights = int(network(image[None]).argmax()), network[1].weight.detach()
        best = (image + budget * (weights[1 - label] - weights[label]).sign().view_as(image)).clamp(0, 1)
        torch.testing.assert_close(outcome.image, best)
        assert outcome.success == (network(best[None]).argmax() != label)
    assert {outcome.success for outcome in outcomes} == {True, False}


@pytest.mark.parametrize("budget", [1 / 255, 0.03, 16 / 255])
@pytest.mark.parametrize("offset", [0, 0.3 / 255])
def test_the_budget_holds_on_the_8_bit_grid(budget, offset):
    model, images = vision.Classifier(linear_network()), (pictures(6) + offset).clamp(0, 1)
    with torch.inference_mode():
        outcomes = attacks.pgd(model, images, budget)
    for image, outcome in zip(images, outcomes, strict=True):
        assert torch.equal(outcome.image, (outcome.image * 255).round().byte() / 255)
        assert outcome.linf == (outcome.image - image).abs().max() <= budget + 1e-7


def test_a_target_is_reached():
    network, images = linear_network(), pictures(12)
    for outcome in attacks.pgd(vision.Classifier(network), images, 32 / 255, target=3):
        assert network(outcome.image[None]).argmax() == outcome.label == 3
        assert outcome.success == (outcome.original_label != 3)


@pytest.mark.parametrize(
    "settings",
    [{"budget": 4}, {"budget": 0.001}, {"steps": 0}, {"target": 5}, {"target": [1, 2]}, {"norm": "l1"}],
)
def test_unusable_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))[:4]):
        attacks.pgd(vision.Classifier(linear_network()), pictures(1), **settings)


def linear_terms(network, image):
    """For each class, the weights of its lead over the model's answer, and that lead now."""
    weights, logits = network[1].weight.detach().double().numpy(), network(image[None])[0].detach().numpy()
    label = logits.argmax()
    return weights - weights[label], logits - logits[label], label


def distances_to_boundaries(network, image, confidence=0):
    weights, leads, label = linear_terms(network, image)
    distances = (confidence - leads) / np.maximum(np.linalg.norm(weights, axis=1), 1e-30)
    return np.where(np.arange(len(leads)) == label, np.inf, distances)


def uneven_network():
    """Classes with steep weights have near boundaries though their logits are far behind."""
    network = linear_network()
    with torch.no_grad():
        network[1].weight *= torch.tensor([0.3, 0.5, 1, 2, 4])[:, None]
        network[1].bias.copy_(-0.5 * network[1].weight.sum(dim=1))
    return network


def test_deepfool_finds_the_nearest_boundary_which_is_not_always_the_runner_ups():
    network, not_runner_up = uneven_network(), 0
    outcomes = attacks.deepfool(vision.Classifier(network), INSIDE, rounded=False)
    for image, outcome in zip(INSIDE, outcomes, strict=True):
        distances = distances_to_boundaries(network, image)
        assert outcome.success
        assert distances[outcome.label] <= 1.03 * distances.min()
        assert distances.min() <= outcome.l2 <= 1.02 * distances.min() + 5e-4  # it overshoots by 2%
        not_runner_up += outcome.label != network(image[None])[0].topk(2).indices[1]
    assert not_runner_up


@pytest.mark.parametrize("confidence", [0, 10])
def test_cw_finds_the_shortest_change_with_that_lead(confidence):
    network = uneven_network()
    outcomes = attacks.cw(vision.Classifier(network), INSIDE, confidence, rounded=False)
    for image, outcome in zip(INSIDE, outcomes, strict=True):
        assert outcome.success
        shortest = distances_to_boundaries(network, image, confidence).min()
        assert outcome.l2 == pytest.approx(shortest, rel=0.005, abs=5e-4)


def test_targeted_cw_comes_near_the_optimum_of_the_quadratic_programme():
    network, images = linear_network(6), pictures(8, 6)
    targets = network(images).argmin(dim=1)
    outcomes = attacks.cw(vision.Classifier(network), images, 1, target=targets, rounded=False)
    for image, target, outcome in zip(images, targets.tolist(), outcomes, strict=True):
        weights, leads, _ = linear_terms(network, image)
        others, pixels = np.arange(5) != target, image.double().flatten().numpy()
        best = minimize(
            lambda change: (change @ change, 2 * change),
            np.zeros(len(pixels)),
            jac=True,
            bounds=Bounds(-pixels, 1 - pixels),
            constraints=LinearConstraint(
                weights[target] - weights[others], 1 + leads[others] - leads[target]
            ),
        )
        assert (outcome.success, outcome.label) == (True, target)
        assert 0.999 <= outcome.l2 / best.fun**0.5 <= 1.03


@pytest.mark.parametrize("attack", [attacks.deepfool, attacks.cw])
def test_on_the_grid_they_come_near_the_shortest_change_in_whole_levels(attack):
    """A value's nth level costs 2n − 1, so the best change buys levels in order of gain over cost."""
    network = linear_network(classes=2)
    for image, outcome in zip(INSIDE, attack(vision.Classifier(network), INSIDE), strict=True):
        weights, leads, label = linear_terms(network, image)
        gains, costs = (
            part.ravel() for part in np.meshgrid(np.abs(weights[1 - label]) / 255, np.arange(1, 60, 2))
        )
        order = np.argsort(-gains / costs)
        bought = np.searchsorted(gains[order].cumsum(), -leads[1 - label]) + 1
        assert outcome.success
        assert 0.995 <= outcome.l2 / (costs[order[:bought]].sum() ** 0.5 / 255) <= 1.04


def test_jsma_changes_the_fewest_pixels():
    network, images = linear_network(classes=2), pictures(20)
    for image, outcome in zip(images, attacks.jsma(vision.Classifier(network), images, theta=1), strict=True):
        weights, leads, label = linear_terms(network, image)
        weights = weights[1 - label].reshape(image.shape)
        gains = (weights * ((weights > 0) - image.numpy())).sum(axis=0).ravel()
        assert outcome.success
        assert outcome.l0 == np.searchsorted(np.sort(gains)[::-1].cumsum(), -leads[1 - label]) + 1


def test_jsma_stays_within_its_share_of_the_pixels():
    outcomes = attacks.jsma(vision.Classifier(linear_network()), INSIDE, 1.5 / 24**2)
    assert {outcome.l0 for outcome in outcomes} == {1}
    assert {outcome.success for outcome in outcomes} == {True, False}


def test_l2_pgd_reaches_the_optimum():
    network = linear_network(classes=2)
    outcomes = attacks.pgd(vision.Classifier(network), INSIDE, 1, norm="l2", steps=40, seed=1)
    for image, outcome in zip(INSIDE, outcomes, strict=True):
        weights, _, label = linear_terms(network, image)
        gain = weights[1 - label] @ (outcome.image - image).flatten().numpy()
        assert gain >= 0.98 * np.linalg.norm(weights[1 - label])  # a little of the random start remains


@pytest.mark.parametrize(("budget", "offset"), [(0.02, 0), (0.3, 0), (0.3, 0.3 / 255), (5, 0)])
def test_an_l2_budget_holds_and_is_used_on_the_8_bit_grid(budget, offset):
    images = (pictures(6) + offset).clamp(0, 1)
    outcomes = attacks.pgd(vision.Classifier(linear_network()), images, budget, norm="l2")
    for image, outcome in zip(images, outcomes, strict=True):
        assert 0.95 * budget <= (outcome.image.double() - image).norm() <= budget + 1e-6


@pytest.mark.parametrize("attack", [attacks.cw, attacks.jsma, partial(attacks.pgd, norm="l2")])
def test_each_image_may_have_its_own_target(attack):
    network, images = linear_network(), pictures(8)
    targets = network(images).argmin(dim=1)
    outcomes = attack(vision.Classifier(network), images, target=targets.tolist())
    assert all(outcome.success for outcome in outcomes)
    assert torch.equal(network(torch.stack([outcome.image for outcome in outcomes])).argmax(dim=1), targets)


@pytest.mark.parametrize("attack", ON_A_MODEL)
def test_a_success_fools_resnet50_as_a_file(attack, resnet50, photographs, tmp_path):
    (outcome,) = attack(resnet50, load_images(photographs[0], resnet50))
    write_png(tmp_path / "a.png", outcome.image, resnet50)
    assert outcome.success
    assert (
        resnet50(load_images(tmp_path / "a.png", resnet50)).argmax()
        == outcome.label
        != outcome.original_label
    )


def test_an_image_of_another_size_is_attacked_as_it_would_be_scanned(tmp_path):
    model = vision.Classifier(linear_network(), preprocessing=vision.Preprocessing((24, 24)))
    write_png(tmp_path / "large.png", pictures(1, 40)[0])
    (outcome,) = attacks.fgsm(model, pictures(1, 40), 2 / 255)
    assert (outcome.image - load_images(tmp_path / "large.png", model)).abs().max() == pytest.approx(
        2 / 255, abs=1e-6
    )


@pytest.mark.parametrize("attack", ON_A_MODEL)
@pytest.mark.parametrize(
    ("module", "images", "message"),
    [
        (nn.Sequential(nn.BatchNorm2d(3), linear_network()), INSIDE, "training mode"),
        (linear_network(), INSIDE * 255, "Divide them by 255"),
        (linear_network(), (INSIDE - 0.5) / 0.2, "normalised already"),
        (torch.no_grad()(linear_network().forward), INSIDE, "No gradient"),
        (lambda images: linear_network()(images.detach()), INSIDE, "No gradient"),
        (lambda images: linear_network().requires_grad_(False)(images.round()), INSIDE, "gradient is zero"),
    ],
)
def test_the_usual_mistakes_are_named(attack, module, images, message):
    with pytest.raises(InputError, match=message):
        attack(vision.Classifier(module), images)


@pytest.mark.parametrize("attack", ON_A_MODEL)
def test_rounding_below_zero_is_no_mistake_and_nothing_given_is_changed(attack):
    network, images = linear_network(channels=1), pictures(3, channels=1) - 3e-8
    with torch.inference_mode():
        outcomes = attack(vision.Classifier(network), images)
    assert images.min() < 0 <= min(outcome.image.min() for outcome in outcomes)
    assert torch.equal(images, pictures(3, channels=1) - 3e-8)
    assert network[1].weight.grad is None
    assert attack(vision.Classifier(network), images[:0]) == []


@pytest.mark.parametrize("attack", [attacks.deepfool, attacks.cw])
@pytest.mark.parametrize("form", ["one logit", "a masked class", "tiny logits"])
def test_the_form_of_the_logits_does_not_change_the_attack(attack, form):
    network = linear_network(classes=2)
    forms = {
        "one logit": lambda logits: logits - logits[:, :1],
        "a masked class": lambda logits: nn.functional.pad(logits, (0, 1), value=-1e9),
        "tiny logits": lambda logits: 1e-6 * logits,
    }
    images = INSIDE[network(INSIDE).argmax(dim=1) == 0]
    expected = attack(vision.Classifier(network), images)
    outcomes = attack(vision.Classifier(lambda batch: forms[form](network(batch))), images)
    assert all(outcome.success for outcome in outcomes)
    assert [each.l2 for each in outcomes] == pytest.approx([each.l2 for each in expected], rel=0.02)


def test_a_layer_that_works_in_place_may_follow_a_dense_convolution():
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 600, 24), nn.SiLU(inplace=True), nn.Flatten(), nn.Linear(600, 5)]
    assert attacks.deepfool(vision.Classifier(nn.Sequential(*layers).eval()), INSIDE[:1])[0].success
