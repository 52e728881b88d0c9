"""Every solver's route, on the inputs that break the usual shortcuts, against a float64 SVD."""

import math
import tracemalloc

import numpy as np
import oracles
import pytest
from threadpoolctl import threadpool_limits

import eigentilt as et

SHAPES = {
    "gram": (300, 40),
    "gram in blocks": (30_000, 40),
    "gram, wide": (40, 20_000),
    "float32 gram": (2000, 520),
    "float32 gram, wide": (520, 900),
    "krylov": (700, 640),
    "krylov, wide": (640, 700),
}
shapes = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES.keys())
K = 5


@pytest.fixture(autouse=True)
def krylov_from_a_size_that_the_oracle_solves_quickly(monkeypatch):
    monkeypatch.setattr("eigentilt.subspace.solvers.KRYLOV_FROM", 600)


def noisy_table(shape):
    X = np.random.default_rng(0).standard_normal(shape)
    X[:, :20] *= np.linspace(3, 1, 20)
    return X


TABLES = {
    "plain": noisy_table,
    "float32": lambda shape: (noisy_table(shape) + 100).astype(np.float32),
    "large offset": lambda shape: noisy_table(shape) + 1e9,
    "integers in column order": lambda shape: np.asfortranarray(
        noisy_table(shape) * 10 + 100, dtype=np.uint8
    ),
    "tiny": lambda shape: noisy_table(shape) * 1e-60,
    "huge": lambda shape: noisy_table(shape) * 1e60,
    "decaying to 1e-6": lambda shape: oracles.table_with_spectrum(
        [*np.logspace(0, -6, K), *np.linspace(9e-7, 1e-7, 30)], *shape
    ),
    "one column in other units": lambda shape: noisy_table(shape) * np.r_[1e6, np.ones(shape[1] - 1)],
    "narrow gap": lambda shape: oracles.table_with_spectrum([9, 8, 7, 6, 5, 5 - 1e-5, 4, 3, 2], *shape),
    "repeated values above the cut": lambda shape: oracles.table_with_spectrum([7, 7, 7, 7, 3, 2, 2], *shape),
}


@shapes
@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES.keys())
def test_values_and_tilts_are_right_to_1e_8(make, shape):
    X = make(shape)
    # Taking off a row first is exact, and keeps the oracle's own mean from rounding at a large offset.
    clean = X.astype(np.float64) - X[0]
    _, values, vectors = np.linalg.svd(clean - clean.mean(axis=0), full_matrices=False)
    a, b = values[K - 1 : K + 1]
    budget = (a - b) / 2

    tilt = et.worst_tilt(X, K, et.RankOne(budget))

    np.testing.assert_allclose(tilt.singular_values, values[: K + 1], rtol=1e-8)
    assert tilt.bound == pytest.approx((math.asin(budget / (a + b)) + math.asin(0.5)) / 2, rel=1e-8)
    if min(shape) < 500:  # the audit takes one route at every size
        audit = et.audit(X, K, resamples=0)
        np.testing.assert_allclose(audit.singular_values[: K + 1], values[: K + 1], rtol=1e-8)
        assert oracles.angle(audit.components, vectors[:K]) < 1e-8
    refit = oracles.components(tilt.apply(clean), K)
    oracles_own_error = 50 * np.finfo(float).eps * values[0] / (a - b)  # an SVD's vectors at a narrow gap
    assert oracles.angle(vectors[:K], refit) == pytest.approx(tilt.achieved, rel=1e-8, abs=oracles_own_error)


@shapes
@pytest.mark.parametrize(("center", "scale"), [(False, False), (True, True), (False, True)])
def test_other_settings_are_right_on_every_route(shape, center, scale):
    settings = {"center": center, "scale": scale}
    X = (oracles.table_with_spectrum(np.linspace(9, 1, 12), *shape) * np.sqrt(np.prod(shape)) / 20) + 2
    X += noisy_table(shape)
    values = oracles.singular_values(X, **settings)
    tilt = et.worst_tilt(X, K, et.AnyRank((values[K - 1] - values[K]) / 4), **settings)
    np.testing.assert_allclose(tilt.singular_values, values[: K + 1], rtol=1e-8)
    assert oracles.refit_tilt(X, tilt.apply(X), K, **settings) == pytest.approx(tilt.achieved, rel=1e-8)


@pytest.mark.parametrize(
    "make", [noisy_table, lambda shape: noisy_table(shape)[:, 20:]], ids=["gaps", "noise"]
)
def test_a_table_that_takes_restarts(make):
    X = make((1700, 1650))
    values = et.worst_tilt(X, K, et.RankOne(0.1)).singular_values
    np.testing.assert_allclose(values, oracles.singular_values(X)[: K + 1], rtol=1e-8)


def test_the_top_of_a_cluster_that_float32_cannot_resolve_is_found():
    values = np.r_[2, 1.5, 1.1, 1 + 1e-9 * np.arange(200)[::-1], np.linspace(0.5, 0, 317)]
    X = np.eye(560, 520) * np.random.default_rng(0).permutation(values)
    found = et.worst_tilt(X, 3, et.RankOne(0.05), center=False).singular_values
    np.testing.assert_allclose(found, values[:4], rtol=1e-10)


def test_a_large_offset_does_not_hide_the_component():
    audit = et.audit(np.array([[10001, 10000], [10000, 10001]], dtype=np.float32), 1)
    assert et.subspace_distance(audit.components, [[1, -1]]) < 1e-12
    assert audit.singular_values == pytest.approx([1, 0])


@shapes
@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize(
    "values", [[9, 8, 7, 6, 3, 3, 1], [4] * 20, [3, 2, 1]], ids=["pair", "many", "zeros"]
)
def test_ties_leave_the_subspace_undetermined(shape, values, offset):
    tilt = et.worst_tilt(oracles.table_with_spectrum(values, *shape) + offset, K, et.RankOne(0))
    assert not tilt.determined
    assert tilt.bound == math.pi / 2


@shapes
def test_the_same_input_gives_the_same_output(shape):
    X = noisy_table(shape)
    first, second = (et.worst_tilt(X, K, et.AnyRank(0.1), scale=True) for _ in range(2))
    assert (first.bound, first.achieved) == (second.bound, second.achieved)
    assert np.array_equal(first.apply(X), second.apply(X))
    assert np.array_equal(X, noisy_table(shape))


@pytest.mark.parametrize("shape", [(600_000, 30), (80_000, 520)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tall_input_is_never_copied_whole(shape, dtype):
    X = (noisy_table(shape) + 50).astype(dtype)
    tracemalloc.start()
    with threadpool_limits(2):
        et.worst_tilt(X, K, et.RankOne(1), scale=True)
        et.worst_tilt(X, K, et.AnyRank(1), center=False, scale=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * X.nbytes


def test_an_audit_keeps_figures_for_each_row_but_no_copy_of_the_table():
    X = noisy_table((80_000, 400)) + 50
    tracemalloc.start()
    with threadpool_limits(2):
        et.audit(X, K, scale=True, resamples=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * X.nbytes
