"""How far a faster copy may stray, and which margins are then too small to trust.

docs/benchmarks.md has the largest errors that were seen. These are wide allowances and not proofs.
"""

import torch
from torch import Tensor

from eigentilt.vision.tensors import margins

# A copy is used only if its logits stray by less than this share of the largest one.
ALLOWED_ERROR = {torch.float32: 2e-5, torch.bfloat16: 0.1, torch.int8: 0.5}
# A margin below this share of the largest logit is computed again, more exactly.
NEAR_TIE = {torch.float32: 2e-4, torch.bfloat16: 0.05}
# So is one below this many RMS errors. An attack makes the deciding logits far more sensitive than those
# of a test pattern, so the allowance is wider there than where the error is measured on the image itself.
RMS_ERRORS_ON_A_PATTERN, RMS_ERRORS_ON_THE_IMAGE = 35, 14


def near_ties(logits: Tensor, least: float = 0.0, share: float = NEAR_TIE[torch.float32]) -> list[int]:
    """The rows whose top class leads by no more than `least`, or than `share` of the largest logit."""
    tolerance = (share * logits.abs().amax(dim=1)).clamp(min=least)
    return (margins(logits, logits.argmax(dim=1)) <= tolerance).nonzero()[:, 0].tolist()
