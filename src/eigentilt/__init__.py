"""Adversarial robustness through principal components. The image half is `eigentilt.vision`."""

from typing import TYPE_CHECKING

from eigentilt.errors import EigentiltError, InputError
from eigentilt.subspace.angles import subspace_distance
from eigentilt.subspace.audit import Audit, audit
from eigentilt.subspace.compare import Comparison, compare
from eigentilt.subspace.least_budget import LeastBudget, least_budget
from eigentilt.subspace.threats import AnyRank, DeleteRows, EditColumns, EditRow, InsertRows, PerCell, RankOne
from eigentilt.subspace.tilt import Tilt, worst_tilt

if TYPE_CHECKING:
    from eigentilt.subspace.robust import RobustPCA

__all__ = [
    "AnyRank",
    "Audit",
    "Comparison",
    "DeleteRows",
    "EditColumns",
    "EditRow",
    "EigentiltError",
    "InputError",
    "InsertRows",
    "LeastBudget",
    "PerCell",
    "RankOne",
    "RobustPCA",
    "Tilt",
    "audit",
    "compare",
    "least_budget",
    "subspace_distance",
    "worst_tilt",
]


def __getattr__(name: str) -> object:
    """scikit-learn takes a second to import, and nothing else here needs it."""
    if name == "RobustPCA":
        from eigentilt.subspace.robust import RobustPCA

        return RobustPCA
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
