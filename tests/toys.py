"""Small networks and pictures for tests that need no download."""

import torch
from torch import nn


def pictures(count, size=24, seed=0, channels=3):
    """Smooth, distinct and on the 8-bit grid, with a little grain so that every rank matters."""
    random = torch.Generator().manual_seed(seed)
    coarse = torch.rand(count, channels, 6, 6, generator=random)
    images = nn.functional.interpolate(coarse, size, mode="bicubic")
    images = images + 0.05 * torch.randn(images.shape, generator=random)
    return (images.clamp(0, 1) * 255).round() / 255


def linear_network(size=24, classes=5, seed=0, channels=3):
    torch.manual_seed(seed)
    layer = nn.Linear(channels * size * size, classes)
    with torch.no_grad():
        layer.weight *= 20
        layer.bias.copy_(-0.5 * layer.weight.sum(dim=1))
    return nn.Sequential(nn.Flatten(), layer).eval()


def witness_network(size=24, classes=5):
    """It mostly agrees with `linear_network` on smooth pictures, and is blind to fine detail."""
    network = linear_network(size, classes)
    with torch.no_grad():
        layer = network[1]
        weights = layer.weight.view(classes, 3, size, size)
        blurred = nn.functional.avg_pool2d(weights, 3, stride=1, padding=1)
        layer.weight.copy_(blurred.flatten(1))
        layer.bias.copy_(-0.5 * layer.weight.sum(dim=1))
    return network


def residual_network(classes):
    """Large enough for every fast path, with statistics that make its answers depend on the picture."""
    import timm

    torch.manual_seed(0)
    network = timm.create_model("resnet10t", num_classes=classes, zero_init_last=False)
    with torch.no_grad():
        for seed in range(30):
            network(pictures(8, 32, seed))
        network.fc.weight *= 5
        network.fc.bias -= network.eval()(pictures(32, 32)).mean(dim=0)
    return network
