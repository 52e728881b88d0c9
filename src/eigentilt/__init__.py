"""Adversarial robustness through principal components. The image half is `eigentilt.vision`."""

from importlib import import_module
from typing import TYPE_CHECKING

from eigentilt.errors import EigentiltError, InputError

if TYPE_CHECKING:
    from eigentilt.monitoring.audit import MonitorAudit
    from eigentilt.subspace.angles import subspace_distance
    from eigentilt.subspace.audit import Audit
    from eigentilt.subspace.compare import Comparison
    from eigentilt.subspace.least_budget import LeastBudget
    from eigentilt.subspace.outliers.outlier_map import OutlierMap
    from eigentilt.subspace.robust import RobustPCA
    from eigentilt.subspace.threats import (
        AnyRank,
        DeleteRows,
        EditColumns,
        EditRow,
        InsertRows,
        PerCell,
        RankOne,
    )
    from eigentilt.subspace.tilt import Tilt
    from eigentilt.workflows.audit import audit
    from eigentilt.workflows.compare import compare
    from eigentilt.workflows.monitor import FittedMonitor, audit_monitor, fit_monitor, load_monitor
    from eigentilt.workflows.monitor_estimator import Monitor
    from eigentilt.workflows.poison import PoisonedFile, poison
    from eigentilt.workflows.tilt import least_budget, worst_tilt

__all__ = [
    "AnyRank",
    "Audit",
    "Comparison",
    "DeleteRows",
    "EditColumns",
    "EditRow",
    "EigentiltError",
    "FittedMonitor",
    "InputError",
    "InsertRows",
    "LeastBudget",
    "Monitor",
    "MonitorAudit",
    "OutlierMap",
    "PerCell",
    "PoisonedFile",
    "RankOne",
    "RobustPCA",
    "Tilt",
    "audit",
    "audit_monitor",
    "compare",
    "fit_monitor",
    "least_budget",
    "load_monitor",
    "poison",
    "subspace_distance",
    "worst_tilt",
]
# In the order in which they are searched. scikit-learn takes a second to import, so its user comes last.
_MODULES = (
    "subspace.angles",
    "subspace.threats",
    "workflows.tilt",
    "subspace.outliers.outlier_map",
    "workflows.audit",
    "workflows.compare",
    "workflows.poison",
    "workflows.monitor",
    "workflows.monitor_estimator",
    "subspace.robust",
)


def __getattr__(name: str) -> object:
    """Names load on first use, so that `eigentilt --help` need not wait for NumPy."""
    for module in _MODULES if name in __all__ else ():
        if found := getattr(import_module(f"eigentilt.{module}"), name, None):
            globals()[name] = found
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
