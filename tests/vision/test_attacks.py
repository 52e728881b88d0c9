import pytest
import torch
from toys import linear_network, pictures

from eigentilt import InputError, vision


def test_it_reaches_the_optimum_of_a_linear_model_and_reports_failures_as_failures():
    network, images, budget = linear_network(classes=2), pictures(30), 2 / 255
    outcomes = vision.attacks.pgd(vision.Classifier(network), images, budget)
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
        outcomes = vision.attacks.pgd(model, images, budget)
    for image, outcome in zip(images, outcomes, strict=True):
        assert torch.equal(outcome.image, (outcome.image * 255).round().byte() / 255)
        assert outcome.linf == (outcome.image - image).abs().max() <= budget + 1e-7


def test_a_target_is_reached():
    network, images = linear_network(), pictures(12)
    for outcome in vision.attacks.pgd(vision.Classifier(network), images, 32 / 255, target=3):
        assert network(outcome.image[None]).argmax() == outcome.label == 3
        assert outcome.success == (outcome.original_label != 3)


@pytest.mark.parametrize("settings", [{"budget": 4}, {"budget": 0.001}, {"steps": 0}, {"target": 5}])
def test_unusable_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))[:4]):
        vision.attacks.pgd(vision.Classifier(linear_network()), pictures(1), **settings)
