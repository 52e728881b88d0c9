from copy import deepcopy
from types import SimpleNamespace

import pytest
import timm
import torch
from torch import nn
from toys import linear_network, pictures, residual_network

from eigentilt import InputError, vision
from eigentilt.vision.acceleration.convolution import FusedConvolution
from eigentilt.vision.acceleration.fast_paths import fastest_dtype, processor_has

IMAGES = pictures(4, 32)


class Untraceable(nn.Module):
    def __init__(self):
        super().__init__()
        self.network = residual_network(10)

    def forward(self, images):
        return SimpleNamespace(logits=self.network(images if images.mean() > -99 else -images))


@pytest.mark.parametrize(
    "build", [lambda: residual_network(10), Untraceable, lambda: timm.create_model("regnetx_002").eval()]
)
def test_the_fast_paths_agree_with_the_module_and_leave_it_alone(build):
    module = build()
    before = deepcopy(module.state_dict())
    model = vision.Classifier(module, mean=[0.5, 0.4, 0.3], std=0.25)
    with torch.inference_mode():
        output = module((IMAGES - torch.tensor([0.5, 0.4, 0.3])[:, None, None]) / 0.25)
        expected = getattr(output, "logits", output)
        size = float(expected.abs().max())
        torch.testing.assert_close(model.logits(IMAGES), expected, atol=1e-4 * size, rtol=0)
        torch.testing.assert_close(model.rough_logits(IMAGES), expected, atol=0.1 * size, rtol=0)
    torch.testing.assert_close(module.state_dict(), before, atol=0, rtol=0)
    assert all(weight.requires_grad and weight.is_contiguous() for weight in module.parameters())


def test_resnet50_takes_the_fast_paths_that_this_processor_has(resnet50):
    """They fall back, so a change in PyTorch would otherwise show only in the log and as lost speed."""
    image = pictures(1, 224)
    paths = [prepare() for prepare in resnet50.rough_paths(image[0])]
    resnet50.logits(image), paths[-1](image)
    with torch.profiler.profile() as profile:
        exact, rough = resnet50.logits(image), [path(image) for path in paths]
    operations = {event.key for event in profile.key_averages()}
    assert "aten::batch_norm" not in operations
    assert ("mkldnn::_convolution_pointwise" in operations) == torch.backends.mkldnn.is_available()
    assert ("onednn::qconv_pointwise" in operations) == processor_has("avx512_vnni", "avx_vnni")
    assert torch.equal(rough[-1], exact) == (fastest_dtype() == torch.float32)


def test_a_fallback_is_logged_with_its_cause(caplog):
    caplog.set_level("INFO", "eigentilt.vision.acceleration")
    vision.Classifier(Untraceable().eval()).logits(IMAGES)
    assert '"Untraceable" has no traced copy' in caplog.text
    assert "control flow" in caplog.text


def test_without_acceleration_the_module_itself_gives_every_logit():
    module = residual_network(10)
    later = vision.Classifier(module)
    assert not later.rough_logits(IMAGES).equal(module(IMAGES))
    later.accelerate = False
    for model in (vision.Classifier(module, accelerate=False), later):
        vision.kp_points(model, IMAGES[:1])
        assert model.rough_logits(IMAGES).equal(module(IMAGES))


@pytest.mark.parametrize(
    "settings",
    [
        {"kernel_size": 3, "padding": 1},
        {"kernel_size": (1, 5), "padding": (0, 1), "dilation": 2},
        {"kernel_size": 1, "stride": 2},
        {"kernel_size": 1, "stride": 2, "padding": 1},
        {"kernel_size": 3, "stride": 2},
        {"kernel_size": 3, "groups": 2},
        {"kernel_size": 1, "padding": 2},
        {"kernel_size": (9, 10)},
    ],
)
@pytest.mark.parametrize("inputs", [1, 2])
def test_a_fused_convolution_has_the_plain_ones_gradients(settings, inputs):
    torch.manual_seed(0)
    plain, images = nn.Conv2d(4, 6, **settings).requires_grad_(False), torch.randn(2, 4, 9, 10)
    values = [images.requires_grad_(), torch.randn_like(plain(images)).requires_grad_()][:inputs]
    results = FusedConvolution(plain, relu=True)(*values), (plain(images) + sum(values[1:])).relu()
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(result.square().sum(), values) for result in results))


def test_changed_weights_are_used():
    module = residual_network(10)
    model = vision.Classifier(module)
    label = vision.kp_points(model, IMAGES[:1])[0].label
    module.fc.weight.data.neg_()
    module.fc.bias.data.neg_()
    assert vision.kp_points(model, IMAGES[:1])[0].label == module(IMAGES[:1]).argmax() != label


@pytest.mark.parametrize("change", ["hook", "layer"])
def test_a_module_that_changes_in_other_ways_is_followed_and_refused(change):
    module = residual_network(10)
    model = vision.Classifier(module)
    detector = vision.calibrate(model, pictures(28, 32))
    if change == "hook":
        module.layer4[0].act2.register_forward_hook(lambda _, __, output: output.clamp(max=1))
    else:
        module.global_pool.pool = nn.AdaptiveMaxPool2d(1)
        module.maxpool = nn.AvgPool2d(3, 2, 1)
    with pytest.raises(InputError, match="test pattern"):
        detector.scan(IMAGES)
    torch.testing.assert_close(model.logits(IMAGES), module(IMAGES), atol=1e-3, rtol=0)


def test_a_module_may_edit_its_input():
    network, images = linear_network(32), IMAGES.clone()
    # Its logits are all but tied, so each image goes through it a second time.
    edits = vision.Classifier(lambda inputs: 1 + 1e-6 * network(inputs.sub_(0.1)))
    assert torch.equal(edits.logits(images)[0], edits(images[:1])[0])
    assert torch.equal(images, IMAGES)


def test_a_function_may_return_an_array():
    network = linear_network(32)
    model = vision.Classifier(lambda images: network(images).detach().numpy())
    assert vision.kp_points(model, IMAGES) == vision.kp_points(vision.Classifier(network), IMAGES)
    with pytest.raises(InputError, match="No gradient"):
        vision.attacks.pgd(model, IMAGES)


@pytest.mark.parametrize(
    ("module", "images", "message"),
    [
        (linear_network(32), IMAGES * 255, "Divide them by 255"),
        (linear_network(32), IMAGES - 0.5, "normalises them itself"),
        (linear_network(32), IMAGES * torch.nan, "not finite"),
        (linear_network(32), IMAGES[0], r"image\[None\]"),
        (linear_network(32), IMAGES.permute(0, 2, 3, 1), "N × 3 × H × W"),
        (linear_network(24), IMAGES, "gave no logits for images of shape"),
        (nn.Sequential(nn.Dropout(), linear_network(32)), IMAGES, "training mode"),
        (lambda images: linear_network(32)(images).view(1, -1), IMAGES, "N × classes"),
        (lambda images: (linear_network(32)(images), None), IMAGES, "logits alone"),
        (linear_network(32).double(), IMAGES, r"\.float\(\)"),
        (nn.Identity(), IMAGES, "N × classes"),
    ],
)
def test_the_usual_mistakes_are_named(module, images, message):
    with pytest.raises(InputError, match=message):
        vision.kp_points(vision.Classifier(module), images)


def test_rounding_just_outside_the_range_is_no_mistake():
    assert len(vision.kp_points(vision.Classifier(linear_network(32)), IMAGES - 3e-8)) == 4
