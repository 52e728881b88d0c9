"""`worst_tilt` and `least_budget`: one threat against one PCA."""

import math
from typing import Any

from eigentilt.errors import InputError
from eigentilt.subspace.least_budget import LeastBudget, attack_reaching, floor_of
from eigentilt.subspace.pipelines import Estimator
from eigentilt.subspace.threats import Threat
from eigentilt.subspace.tilt import Tilt, checked, fit_for, tilt_of
from eigentilt.workflows.tables import TableLike, analysing, checked_angle, opened, prepared


def worst_tilt(
    X: TableLike,
    n_components: int | float | Estimator,
    threat: Threat,
    *,
    center: bool = True,
    scale: bool = False,
    **reading: Any,
) -> Tilt:
    """How far a threat can tilt the leading components, and the attack that does it.

    Parameters
    ----------
    X, n_components, center, scale, **reading
        The table and its PCA, as for [`audit`][eigentilt.audit]. With `scale`, budgets are in standard
        deviations, and the scaler is fitted again on the tampered table.
    threat
        What the adversary may do, such as `InsertRows(count=5, radius=3.0)`.

    Examples
    --------
    >>> import eigentilt as et
    >>> from sklearn.datasets import load_iris
    >>> tilt = et.worst_tilt(load_iris().data, 2, et.InsertRows(count=5, radius=2.0))
    >>> print(tilt)
    With 5 forged rows of length 2, an attack tilts the subspace by 27.3°. None does more.
    >>> tilt.apply().shape
    (155, 4)
    """
    dataset, settings = prepared(opened(X, reading), n_components, center, scale)
    threat = checked(threat, dataset)
    return tilt_of(fit_for(dataset, settings, threat), threat)


def least_budget(
    X: TableLike,
    n_components: int | float | Estimator,
    threat: Threat,
    tilt: float,
    *,
    center: bool = True,
    scale: bool = False,
    **reading: Any,
) -> LeastBudget:
    """How large a threat must be to reach a given tilt.

    Parameters
    ----------
    X, n_components, center, scale, **reading
        The table and its PCA, as for [`audit`][eigentilt.audit].
    threat
        Its budget, count or largest tolerance is what is searched for. Its other parameters are kept.
    tilt
        In radians, above 0 and at most π/2.

    Examples
    --------
    >>> import math, eigentilt as et
    >>> from sklearn.datasets import load_iris
    >>> rows = et.least_budget(load_iris().data, 2, et.InsertRows(count=1, radius=2.0), math.radians(10))
    >>> rows.floor, rows.enough
    (3, 3)
    """
    if not checked_angle(tilt, "A tilt"):
        raise InputError("A tilt must be above 0.")
    dataset, settings = prepared(opened(X, reading), n_components, center, scale)
    with analysing(dataset):
        threat = checked(threat, dataset)
        fit = fit_for(dataset, settings, threat)
        floor = floor_of(fit, threat, tilt)
        attack = None if floor == math.inf else attack_reaching(fit, threat, tilt, floor)
    return LeastBudget(tilt, floor, attack.threat.size if attack else None, attack)
