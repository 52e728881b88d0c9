"""Whatever form a model's answers have, it gets the right result or a message that names the cause."""

import random

import pytest
import timm
import torch
import torchvision
from torch import nn
from toys import linear_network, pictures, residual_network

from eigentilt import InputError, vision

IMAGES = pictures(6)
NETWORK = linear_network().requires_grad_(False)
LOGITS = NETWORK(IMAGES)


def through_numpy(function):
    """As a runtime is, whose last step is out of sight."""
    return lambda images: function(NETWORK(images).double()).numpy()


def logistic(logits):
    return 1 / (1 + (-logits / 4).exp())


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        (nn.Sequential(NETWORK, nn.Softmax(dim=1)), LOGITS),
        (lambda images: (100 * NETWORK(images)).sigmoid(), 100 * LOGITS),
        (lambda images: NETWORK(images).squeeze(), LOGITS),
        (lambda images: NETWORK(images)[..., None, None], LOGITS),
        (lambda images: NETWORK(images)[:, :1], nn.functional.pad(LOGITS[:, :1], (1, 0))),
        (lambda images: NETWORK(images)[:, 0].squeeze(), nn.functional.pad(LOGITS[:, :1], (1, 0))),
        (
            lambda images: torch.sigmoid(NETWORK(images)[:, :1]).squeeze(1),
            nn.functional.pad(LOGITS[:, :1], (1, 0)),
        ),
        (lambda images: 0.5 + NETWORK(images) / 100, 0.5 + LOGITS / 100),
    ],
)
def test_outputs_that_show_their_kind_become_logits_and_are_attacked(module, expected):
    model = vision.Classifier(module)
    torch.testing.assert_close(model.logits(IMAGES), expected)
    torch.testing.assert_close(model.logits(IMAGES[:1]), expected[:1], atol=1e-3, rtol=0)
    assert all(outcome.success for outcome in vision.attacks.deepfool(model, IMAGES))


def test_a_large_network_with_a_sigmoid_has_the_verdicts_of_its_logits():
    network, images = residual_network(10), pictures(30, 32)
    plain, squashed = (
        vision.calibrate(vision.Classifier(module), images).scan(images[:4])
        for module in (network, nn.Sequential(network, nn.Sigmoid()).eval())
    )
    assert [each.label for each in squashed] == network(images[:4]).argmax(dim=1).tolist()
    assert [each.score for each in squashed] == pytest.approx([each.score for each in plain], abs=1)


@pytest.mark.parametrize("columns", [slice(None), slice(1)])
def test_where_the_kind_does_not_show_the_error_names_the_flag(columns):
    module = through_numpy(lambda logits: logistic(logits[:, columns]))
    with pytest.raises(InputError, match="--outputs sigmoid"):
        vision.Classifier(module).logits(IMAGES)
    found = vision.Classifier(module, outputs="sigmoid").logits(IMAGES)
    torch.testing.assert_close(
        found[:, -LOGITS[:, columns].shape[1] :], LOGITS[:, columns] / 4, atol=1e-3, rtol=0
    )


def test_probabilities_that_add_up_are_a_softmax():
    module = through_numpy(lambda logits: (logits - logits.logsumexp(dim=1, keepdim=True)).exp())
    torch.testing.assert_close(vision.Classifier(module).logits(IMAGES), LOGITS.log_softmax(dim=1))


def without_fc():
    (network := torchvision.models.resnet18()).fc = nn.Identity()
    return network.eval()


def encoder():
    from transformers import ViTConfig, ViTModel

    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    return ViTModel(ViTConfig(image_size=24, patch_size=8, **sizes)).eval()


@pytest.mark.parametrize(
    "build",
    [
        lambda: timm.create_model("test_vit", num_classes=0, img_size=24, patch_size=8).eval(),
        lambda: timm.create_model("mobilenetv3_small_050", num_classes=0).eval(),
        lambda: nn.Sequential(nn.Flatten(), nn.Linear(3 * 24 * 24, 64), nn.LayerNorm(64)),
        lambda: timm.create_model("test_vit", num_classes=0, img_size=24, patch_size=8).eval().forward,
        without_fc,
        encoder,
    ],
)
def test_an_embedding_is_not_taken_for_logits(build):
    with pytest.raises(InputError, match="no classifier head"):
        vision.calibrate(vision.Classifier(build()), pictures(30))


def test_logits_that_are_never_negative_are_no_embedding_if_the_model_counts_its_classes():
    assert vision.Classifier(torchvision.models.squeezenet1_1().eval()).logits(pictures(1, 32)).shape == (
        1,
        1000,
    )


def test_the_user_may_insist_that_they_are_logits():
    assert vision.Classifier(without_fc(), outputs="logits").logits(IMAGES).shape == (6, 512)


@pytest.mark.parametrize(
    ("module", "settings", "message"),
    [
        (lambda images: NETWORK(nn.functional.dropout(images, 0.1)), {}, "is random"),
        (lambda images: NETWORK(images.flip(3) if random.random() < 0.5 else images), {}, "is random"),
        (lambda images: NETWORK(images + 0.01 * torch.rand(1)), {}, "is random"),
        (
            nn.Sequential(nn.BatchNorm2d(3, track_running_stats=False), NETWORK).eval(),
            {},
            "others in its batch",
        ),
        (lambda images: NETWORK(images.squeeze()), {}, "a batch of one too"),
        (lambda images: NETWORK[1](images.view(1, -1)), {}, "a batch of any size"),
        (lambda images: NETWORK(images).argmax(dim=1), {}, "class indices"),
        (NETWORK, {"class_names": list("abcd")}, "5 classes, but 4 class names"),
        (NETWORK, {"mean": [124, 116, 104], "std": [58, 57, 57]}, "Divide both by 255"),
        (NETWORK, {"std": 255}, "Divide both by 255"),
        (NETWORK, {"outputs": "sigmoid"}, "outside"),
        (nn.Sequential(NETWORK, nn.Sigmoid()), {"outputs": "softmax"}, "do not add up"),
    ],
)
@pytest.mark.parametrize("work", [vision.attacks.pgd, vision.kp_points, vision.calibrate])
def test_mistakes_are_named_before_any_work(module, settings, message, work):
    random.seed(1)
    with pytest.raises(InputError, match=message):
        work(vision.Classifier(module, **settings), IMAGES)


def test_autocast_changes_no_result():
    model, images = vision.Classifier(linear_network()), pictures(30)

    def results():
        attacked = torch.stack([outcome.image for outcome in vision.attacks.cw(model, IMAGES)])
        return (
            attacked.tolist(),
            vision.calibrate(model, images).scan(attacked),
            vision.kp_points(model, IMAGES),
        )

    expected = results()
    with torch.autocast("cpu", dtype=torch.bfloat16):
        assert results() == expected
        assert torch.is_autocast_enabled("cpu")
