"""What a detector has to beat. Both are scoring functions: higher is more suspicious."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from eigentilt.vision.networks.classifier import Classifier
from eigentilt.vision.tensors import margins

BITS = 5  # Xu, Evans and Qi's setting for ImageNet


def margin(model: Classifier, images: Tensor) -> Tensor:
    """How narrowly the model's own answer wins."""
    logits = model.logits(images)
    return -margins(logits, logits.argmax(dim=1))


def feature_squeezing(model: Classifier, images: Tensor) -> Tensor:
    """Xu, Evans and Qi (2018): the largest L1 distance that a squeezer moves the probabilities by."""
    with ThreadPoolExecutor(torch.get_num_threads()) as threads:
        squeezed = list(threads.map(_squeezed, images.cpu().numpy()))
    scores = []
    for image, versions in zip(images, squeezed, strict=True):
        batch = torch.cat([image[None], torch.from_numpy(versions).to(image)])
        probabilities = model.logits(batch).double().softmax(dim=1)
        scores.append((probabilities[1:] - probabilities[0]).abs().sum(dim=1).max())
    return torch.stack(scores)


def _squeezed(image: NDArray[np.float32]) -> NDArray[np.float32]:
    """Their best three for ImageNet: 5 bits, a 2 × 2 median, and non-local means (11, 3, 4)."""
    from scipy.ndimage import median_filter  # both are slow to import, and scanning needs neither
    from skimage.restoration import denoise_nl_means

    top = 2**BITS - 1
    denoised = denoise_nl_means(np.moveaxis(image, 0, -1), 3, 5, h=4 / 255, channel_axis=-1)
    smooth = np.moveaxis(np.atleast_3d(denoised), -1, 0)
    return np.stack([np.round(image * top) / top, median_filter(image, (1, 2, 2)), smooth])
