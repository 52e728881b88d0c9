"""From an image to the pixels that a deployed classifier sees, and back to a file that gives them."""

from eigentilt.vision.preprocessing.conversion import as_pil_image, as_tensor
from eigentilt.vision.preprocessing.steps import Preprocessing, require_input_size
from eigentilt.vision.preprocessing.uncropping import as_scanned

__all__ = ["Preprocessing", "as_pil_image", "as_scanned", "as_tensor", "require_input_size"]
