"""Between Pillow's images and tensors in [0, 1]."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor


def as_tensor(pil_image: Image.Image | ArrayLike) -> Tensor:
    """From 8-bit levels, or from H × W × C floats in [0, 1]."""
    # In NumPy: a PyTorch operation on a reader's thread starts a second thread pool that slows the first.
    values = np.atleast_3d(np.asarray(pil_image)).transpose(2, 0, 1)
    floats = values.astype(np.float32, order="C")
    return torch.from_numpy(floats / 255 if values.dtype == np.uint8 else floats)


def as_pil_image(image: Tensor) -> Image.Image:
    levels = (image.detach().clamp(0, 1) * 255).round().to(torch.uint8).permute(1, 2, 0).squeeze(2)
    return Image.fromarray(levels.cpu().numpy())
