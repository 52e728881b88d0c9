"""Seeded random tables under the threats to rows, columns and cells."""

import math
from itertools import combinations

import numpy as np
import oracles
import pytest
from scipy.optimize import minimize

import eigentilt as et
from eigentilt.subspace import reduced
from eigentilt.subspace.searches import deletions

SETTINGS = [{"center": center, "scale": scale} for center in (True, False) for scale in (False, True)]
KINDS = [et.InsertRows, et.EditRow, et.EditColumns, et.PerCell]
each_pca = pytest.mark.parametrize("settings", SETTINGS, ids=str)


def random_table(seed, settings, most_rows=14, most_columns=7):
    random = np.random.default_rng(seed)
    n_samples, n_features = random.integers(4, most_rows), random.integers(2, most_columns)
    rank = random.integers(2, most_columns)
    X = (
        random.standard_normal((n_samples, rank))
        * 0.6 ** np.arange(rank)
        @ random.standard_normal((rank, n_features))
    )
    X = (X + random.standard_normal(n_features) * random.choice([0.1, 1])) * random.uniform(
        0.3, 3, n_features
    )
    return random, X, int(random.integers(1, min(rank, n_samples - 3, n_features - 1) + 1))


def random_threat(kind, random, X, k, settings, shares=(0.01, 0.1, 0.3, 0.6)):
    a, b = np.append(oracles.singular_values(X, **settings), 0)[k - 1 : k + 1]
    budget, (n_samples, n_features) = random.choice(shares) * (a - b), X.shape
    if kind is et.InsertRows:
        count = int(random.integers(1, 4))
        return kind(count, math.sqrt(budget * (a + b) / count))
    if kind is et.EditRow:
        return kind(int(random.integers(n_samples)), budget)
    if kind is et.EditColumns:
        return kind(random.choice(n_features, random.integers(1, 3), replace=False), budget)
    shape = random.choice([0, 0.1, 1], n_features) + np.eye(n_features)[0]
    return kind(shape * oracles.column_units(X, settings["scale"]) * budget / math.sqrt(X.size))


def attacks_within(threat, X, settings):
    """A function from free parameters to a table that the threat allows, and their shape."""
    units = oracles.column_units(X, settings["scale"])
    if isinstance(threat, et.PerCell):
        return lambda free: X + np.sin(free) * threat.tolerance, X.shape
    if isinstance(threat, et.InsertRows):
        origin = X.mean(axis=0) * settings["center"]

        def forged(free):
            return np.vstack(
                [X, origin + free * units * threat.radius / np.linalg.norm(free, axis=1, keepdims=True)]
            )

        return forged, (threat.count, X.shape[1])
    mask = np.zeros(X.shape)
    mask[threat.row if isinstance(threat, et.EditRow) else (slice(None), threat.columns)] = 1
    return lambda free: X + free * mask * units * threat.budget / np.linalg.norm(free * mask), X.shape


def assert_within(threat, X, tampered, settings):
    units = oracles.column_units(X, settings["scale"])
    if isinstance(threat, et.InsertRows):
        assert np.array_equal(tampered[: len(X)], X)
        forged = (tampered[len(X) :] - X.mean(axis=0) * settings["center"]) / units
        assert len(forged) == threat.count
        assert np.linalg.norm(forged, axis=1).max() <= threat.radius * (1 + 1e-9)
    elif isinstance(threat, et.PerCell):
        assert (np.abs(tampered - X) <= np.multiply(threat.tolerance, 1 + 1e-9)).all()
    else:
        assert np.linalg.norm((tampered - X) / units) <= threat.budget * (1 + 1e-9)
        rows, columns = map(set, np.nonzero(tampered != X))
        assert rows <= {threat.row} if isinstance(threat, et.EditRow) else columns <= set(threat.columns)


@each_pca
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("spare", [48, 1], ids=["whole model", "cut model"])
def test_attacks_stay_within_the_threat_and_a_refit_reaches_them(kind, settings, spare, monkeypatch):
    monkeypatch.setattr(reduced, "SPARE_COMPONENTS", spare)
    for seed in range(30):
        random, X, k = random_table(seed, settings, most_rows=30, most_columns=14)
        threat = random_threat(kind, random, X, k, settings, shares=(0.01, 0.1, 0.3, 0.6, 1.3, 4))
        tilt = et.worst_tilt(X, k, threat, **settings)
        assert_within(threat, X, tampered := tilt.apply(X), settings)
        assert oracles.refit_tilt(X, tampered, k, **settings) == pytest.approx(tilt.achieved, rel=1e-7)
        assert 0 < tilt.achieved <= tilt.bound * (1 + 1e-9)
        assert kind is not et.InsertRows or settings["scale"] or tilt.achieved == tilt.bound


@each_pca
@pytest.mark.parametrize("kind", KINDS)
def test_an_optimiser_comes_close_to_the_attack_but_never_beats_the_bound(kind, settings):
    ratios = []
    for seed in range(9):
        random, X, k = random_table(seed, settings, most_rows=8, most_columns=5)
        worst = et.worst_tilt(X, k, random_threat(kind, random, X, k, settings), **settings)
        (table, shape), clean = (
            attacks_within(worst.threat, X, settings),
            oracles.components(X, k, **settings),
        )

        def tilt(free, table=table, shape=shape, clean=clean):
            return oracles.angle(
                clean, oracles.components(table(free.reshape(shape)), len(clean), **settings)
            )

        start = max(random.standard_normal((100, math.prod(shape))), key=tilt)
        found = -minimize(
            lambda free, tilt=tilt: -tilt(free), start, options={"maxiter": 30, "gtol": 1e-8}
        ).fun
        assert found <= worst.bound + 1e-10
        ratios.append(found / worst.achieved)
    # Without centring, a scaler also answers to shifts of the mean, which the searches don't try.
    assert 0.9 <= np.median(ratios) <= (1.2 if settings == {"center": False, "scale": True} else 1.03)


@each_pca
def test_deletion_against_brute_force(settings, monkeypatch):
    shares, proved = [], 0
    for seed in range(24):
        random, X, k = random_table(seed, settings, most_rows=60 if seed % 3 == 0 else 15)
        count = min(int(random.integers(1, 4)), len(X) - k - 2, 1 if len(X) > 15 else 3)
        choices = (rows for size in range(1, count + 1) for rows in combinations(range(len(X)), size))
        worst = max(oracles.refit_tilt(X, np.delete(X, rows, axis=0), k, **settings) for rows in choices)
        exact = et.worst_tilt(X, k, et.DeleteRows(count), **settings)
        assert (exact.bound, exact.achieved) == pytest.approx((worst, worst), rel=1e-7)
        with monkeypatch.context() as patch:
            patch.setattr(deletions, "MOST_CHOICES", 0)  # as on a large table
            tilt = et.worst_tilt(X, k, et.DeleteRows(count), **settings)
            assert np.array_equal(tilt.apply(X), np.delete(X, tilt.deleted_rows, axis=0))
        assert len(tilt.deleted_rows) == count
        assert oracles.refit_tilt(X, tilt.apply(X), k, **settings) == pytest.approx(tilt.achieved, rel=1e-7)
        assert worst <= tilt.bound
        shares.append(tilt.achieved / worst)
        proved += tilt.bound < math.pi / 2
    assert np.mean(shares) > 0.95
    assert proved >= 2


@each_pca
def test_deletion_bounds_hold_on_long_tables(settings):
    ratios = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        X = random.standard_t(8, (1500, 5)) @ (random.standard_normal((5, 5)) * [[4], [3], [1], [1], [0.3]])
        tilt = et.worst_tilt(X, 1 + seed % 2, et.DeleteRows(2 + seed), **settings)
        ratios.append(tilt.bound / tilt.achieved)
    assert min(ratios) >= 1
    assert np.median(ratios) < 10


@pytest.mark.parametrize(("count", "expected"), [(2, 11.7890892), (3, 17.7892629)])
def test_the_known_insertions(count, expected):
    X = oracles.table_with_spectrum([5, 3, 2, 1], 8, 4)
    assert math.degrees(et.worst_tilt(X, 2, et.InsertRows(count, 1)).bound) == pytest.approx(expected)


THREATS = [
    et.RankOne(1),
    et.AnyRank(1),
    et.InsertRows(1, 0.51),
    et.DeleteRows(1),
    et.EditRow(3, 1),
    et.EditColumns([0, 2], 1),
    et.PerCell([1, 2, 3, 4, 5]),
]
TABLE = oracles.table_with_spectrum([9, 6, 3, 2, 1], 80, 5)


@pytest.mark.parametrize("threat", THREATS, ids=lambda threat: type(threat).__name__)
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("degrees", [8, 90])
def test_the_least_budget_is_a_floor_and_an_attack(threat, scale, degrees):
    tilt = math.radians(degrees)
    least = et.least_budget(TABLE, 2, threat, tilt, scale=scale)
    below = least.floor - 1 if isinstance(least.floor, int) else least.floor
    assert et.worst_tilt(TABLE, 2, threat.resized(below), scale=scale).bound < tilt
    assert least.attack or degrees == 90
    if least.attack:
        assert least.floor <= least.enough == least.attack.threat.size
        assert oracles.refit_tilt(TABLE, least.attack.apply(TABLE), 2, scale=scale) >= tilt - 1e-3
    if not scale and isinstance(threat, et.RankOne | et.AnyRank | et.InsertRows):
        assert least.enough == pytest.approx(least.floor, rel=1e-5)


@pytest.mark.parametrize("threat", THREATS, ids=lambda threat: type(threat).__name__)
def test_nothing_tilts_at_size_zero_or_with_every_direction_kept(threat):
    for tilt in (et.worst_tilt(TABLE, 2, threat.resized(0)), et.worst_tilt(TABLE, 5, threat)):
        assert (tilt.bound, tilt.achieved) == (0, 0)
        assert np.array_equal(tilt.apply(TABLE), TABLE)
    assert et.least_budget(TABLE, 5, threat, 0.1) == et.LeastBudget(0.1, math.inf, None, None)


@pytest.mark.parametrize(
    ("threat", "touches"),
    [
        (et.InsertRows(1, 1e-3), True),
        (et.EditRow(0, 1e-3), True),
        (et.EditColumns([5], 1e-3), True),
        (et.PerCell(1e-6), True),
        (et.EditColumns([1], 1e-3), False),
        (et.PerCell([1e-6] * 5 + [0]), False),
        (et.DeleteRows(2), False),
    ],
)
def test_a_scaled_constant_column_voids_the_bound_of_threats_that_touch_it(threat, touches):
    X = np.c_[TABLE, np.full(80, 3.0)]
    tilt = et.worst_tilt(X, 1, threat, scale=True)
    assert (tilt.bound == math.pi / 2) == touches
    assert oracles.refit_tilt(X, tilt.apply(X), 1, scale=True) == pytest.approx(tilt.achieved, rel=1e-5)


@pytest.mark.parametrize(
    ("threat", "message"),
    [
        (lambda: et.InsertRows(1.5, 1), "whole number"),
        (lambda: et.InsertRows(1, -1), "radius"),
        (lambda: et.DeleteRows(81), "can't be deleted from 80"),
        (lambda: et.EditRow(80, 1), "no row 80"),
        (lambda: et.EditColumns([], 1), "at least one"),
        (lambda: et.EditColumns(["flow"], 1), 'column is named "flow"'),
        (lambda: et.EditColumns([5], 1), "no column 5"),
        (lambda: et.PerCell([1, 2]), "2 tolerances for 5"),
        (lambda: et.PerCell(math.nan), "tolerance"),
    ],
)
def test_unusable_threats_are_named(threat, message):
    with pytest.raises(et.InputError, match=message):
        et.worst_tilt(TABLE, 2, threat())
