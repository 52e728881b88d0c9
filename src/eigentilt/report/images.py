"""Images, for a page."""

import io

from torch import Tensor

from eigentilt.report.page import data_uri
from eigentilt.vision.preprocessing import as_pil_image

LEAST_JPEG_SIDE = 96  # a smaller image is shown enlarged, and JPEG's blocks would pass for its own


def image_uri(image: Tensor) -> str:
    file, kind = io.BytesIO(), "jpeg" if min(image.shape[1:]) >= LEAST_JPEG_SIDE else "png"
    as_pil_image(image).save(file, kind, quality=85)
    return data_uri(f"image/{kind}", file.getvalue())
