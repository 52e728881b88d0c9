"""Adversarial robustness through principal components. The image half is `eigentilt.vision`."""

from eigentilt.errors import EigentiltError, InputError
from eigentilt.subspace.angles import subspace_distance
from eigentilt.subspace.audit import Audit, audit
from eigentilt.subspace.threats import AnyRank, RankOne
from eigentilt.subspace.tilt import Tilt, worst_tilt

__all__ = [
    "AnyRank",
    "Audit",
    "EigentiltError",
    "InputError",
    "RankOne",
    "Tilt",
    "audit",
    "subspace_distance",
    "worst_tilt",
]
