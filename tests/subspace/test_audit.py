import math

import numpy as np
import oracles
import pandas as pd
import pytest
from scipy.linalg import subspace_angles
from scipy.signal import lfilter
from scipy.sparse import csr_matrix
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import eigentilt as et

WINE = load_wine().data


def test_the_audit_is_of_scikit_learns_pca():
    audit, pca = et.audit(pd.DataFrame(WINE), 3), PCA(3, svd_solver="full").fit(WINE)
    np.testing.assert_allclose(audit.components, pca.components_, atol=1e-9)
    assert audit.explained_variance == pytest.approx(pca.explained_variance_ratio_.sum())
    assert audit.dominant_columns == (12, 4)


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("scale", [True, False])
def test_each_cost_is_where_the_bound_reaches_its_tilt(center, scale):
    settings = {"center": center, "scale": scale}
    seen = oracles.seen_by_pca(WINE, **settings)
    for cost in et.audit(WINE, 3, **settings).costs:
        for threat, budget in ((et.AnyRank, cost.budget), (et.RankOne, cost.rank_one_budget)):
            assert et.worst_tilt(WINE, 3, threat(budget), **settings).bound == pytest.approx(cost.tilt)
            assert et.worst_tilt(WINE, 3, threat(0.999 * budget), **settings).bound < cost.tilt
        assert cost.share_of_norm == pytest.approx(cost.budget / np.linalg.norm(seen))
        assert cost.per_cell == pytest.approx(cost.budget / math.sqrt(WINE.size))
        assert 0 < cost.achieved <= cost.tilt


@pytest.mark.parametrize("shape", [(2, 1), (2, 2), (2, 9), (9, 1), (9, 2), (400, 300)])
@pytest.mark.parametrize("scale", [False, True])
def test_every_shape_gets_a_recommendation(shape, scale):
    audit = et.audit(np.random.default_rng(0).standard_normal(shape), scale=scale)
    assert 1 <= audit.n_components <= min(shape)
    assert 0 < audit.explained_variance <= 1


def test_a_tie_costs_nothing_to_tilt():
    audit = et.audit(oracles.table_with_spectrum([5, 3, 3, 1], 20, 6), 2)
    assert not audit.determined
    assert {cost.budget for cost in audit.costs} == {0}
    assert audit.safer.determined


@pytest.mark.parametrize(
    ("X", "k", "message"),
    [
        ([[1, 2], [3, np.nan], [0, 1]], 1, "Row 1, column 1 is nan"),
        ([[1, 2], [-np.inf, 3], [0, 1]], 1, "Row 1, column 0 is -inf"),
        (WINE * 1e200, 1, "too large"),
        (WINE * 1e-200, 1, "near 0"),
        (WINE, 0, "1 to 13 components"),
        (WINE[:5], 5, "1 to 4 components"),
        (WINE, 2.5, "whole number"),
        (WINE, 1.0, "whole number"),
        (WINE[:1], 1, "One row"),
        (WINE[0], 1, "rows and columns"),
        (WINE * 1j, 1, "real numbers"),
        ([[1, "x"], [2, None]], 1, "numbers only"),
        (csr_matrix([[1, 0], [0, np.nan], [0, 1]]), 1, "Row 1, column 1 is nan"),
        (np.ma.masked_greater(WINE, 1000), 1, "masked"),
        (np.ones((5, 3)), 1, "constant"),
    ],
)
def test_unusable_input_is_named(X, k, message):
    with pytest.raises(et.InputError, match=message):
        et.audit(X, k)


@pytest.mark.parametrize("budget", [-1, math.nan, math.inf, "2"])
def test_unusable_budgets_are_refused(budget):
    with pytest.raises(et.InputError, match="budget"):
        et.RankOne(budget)


def test_an_attack_is_not_built_from_data_that_has_changed_since():
    X = WINE.copy()
    tilt = et.worst_tilt(X, 3, et.RankOne(1))
    with pytest.raises(et.InputError, match="shape"):
        tilt.apply(X[:-1])
    X *= 2
    with pytest.raises(et.InputError, match="changed in place"):
        tilt.apply(X)


def test_subspace_distance_agrees_with_scipy_for_any_basis():
    A, B = np.random.default_rng(0).standard_normal((2, 3, 9))
    assert et.subspace_distance(A * [[1e-20], [1], [1e9]], B) == pytest.approx(
        subspace_angles(A.T, B.T).max()
    )


@pytest.mark.parametrize("angle", [1e-12, 1, math.pi / 2 - 1e-12])
def test_subspace_distance_keeps_its_digits_at_both_ends(angle):
    turned = [[math.cos(angle), math.sin(angle)]]
    assert et.subspace_distance([1, 0], turned) == pytest.approx(angle, rel=1e-13, abs=0)


@pytest.mark.parametrize(
    ("A", "message"),
    [(np.eye(3, 2), "A.T"), (np.ones((2, 3)), "not independent"), (np.eye(1, 3), "same shape")],
)
def test_subspace_distance_refuses_what_is_not_a_like_subspace(A, message):
    with pytest.raises(et.InputError, match=message):
        et.subspace_distance(A, np.eye(2, 3))


@pytest.mark.parametrize(
    ("estimator", "settings"),
    [
        (PCA(0.999), (2, True, False)),
        (make_pipeline(StandardScaler(), PCA(3), Ridge()), (3, True, True)),
        (make_pipeline(StandardScaler(with_std=False), "passthrough", PCA(3)), (3, True, False)),
        (make_pipeline(StandardScaler(with_mean=False), TruncatedSVD(3)), (3, False, True)),
    ],
)
def test_a_fitted_estimator_gives_its_settings(estimator, settings):
    audit = et.audit(WINE, estimator.fit(WINE, WINE[:, 0]), resamples=0)
    assert (audit.n_components, audit.center, audit.scale) == settings
    assert audit.estimator_tilt < 1e-6
    assert et.audit(WINE[:50], estimator, resamples=0).estimator_tilt > 1e-3


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (PCA(2), "not fitted"),
        (make_pipeline(MinMaxScaler()).fit(WINE), "has no PCA"),
        (PCA(2).fit(WINE[:, :5]), "fitted on 5 columns"),
    ],
)
def test_an_estimator_that_is_not_this_pca_is_refused(estimator, message):
    with pytest.raises(et.InputError, match=message):
        et.audit(WINE, estimator)


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize(
    "X", [WINE, WINE[:9], np.c_[WINE, WINE[:, :2], np.zeros(178)]], ids=["tall", "wide", "copies"]
)
def test_dead_columns_and_lost_rows_tilt_as_refits_do(X, center, scale):
    settings = {"center": center, "scale": scale}
    exposure = et.audit(X, 3, **settings, resamples=0).exposure
    dead = [
        oracles.refit_tilt(X, X * (np.arange(X.shape[1]) != at), 3, **settings) for at in range(X.shape[1])
    ]
    assert {each.position: each.tilt for each in exposure.dead_columns} == pytest.approx(
        dict(enumerate(dead)), abs=1e-7
    )
    lost = [oracles.refit_tilt(X, np.delete(X, at, axis=0), 3, **settings) for at in range(len(X))]
    assert [each.position for each in exposure.influential_rows] == np.argsort(lost)[::-1][:5].tolist()
    assert exposure.influential_rows[0].tilt == pytest.approx(max(lost), rel=1e-5)


def test_a_data_frames_labels_are_used():
    frame = load_wine(as_frame=True).data.rename(index="cask {}".format)
    exposure = et.audit(frame, 1, resamples=0).exposure
    assert exposure.dead_columns[0].label == "proline"
    assert exposure.influential_rows[0].label == f"cask {exposure.influential_rows[0].position}"


def series(seed, memory):
    return lfilter([1], [1, -memory], np.random.default_rng(seed).standard_normal((1500, 4)), axis=0) * [
        3,
        2,
        1,
        1,
    ]


@pytest.mark.parametrize("memory", [0, 0.9])
def test_the_bootstrap_gives_the_spread_of_fresh_samples_also_in_a_time_series(memory):
    fresh = [oracles.angle(np.eye(2, 4), oracles.components(series(seed, memory), 2)) for seed in range(100)]
    found = [et.audit(series(seed, memory), 2, resamples=60).noise.median for seed in range(4)]
    assert np.mean(found) == pytest.approx(np.median(fresh), rel=0.25)


@pytest.mark.parametrize("scale", [False, True])
def test_the_random_tilt_is_that_of_real_noise(scale):
    audit, units = et.audit(WINE, 3, scale=scale, resamples=0), oracles.column_units(WINE, scale)
    noises = np.random.default_rng(1).normal(0, audit.costs[1].per_cell, (100, *WINE.shape))
    tilts = [oracles.refit_tilt(WINE, WINE + noise * units, 3, scale=scale) for noise in noises]
    assert audit.random_tilt == pytest.approx(np.median(tilts), rel=0.3)


@pytest.mark.parametrize("scale", [False, True])
def test_one_wild_cell_is_named_however_many_forged_rows_it_takes(scale):
    X = np.random.default_rng(0).standard_normal((30_000, 10))
    X[77, :2] = 999_999
    exposure = et.audit(X, 1, scale=scale, resamples=0).exposure
    assert [row.position for row in exposure.suspect_rows] == [exposure.influential_rows[0].position] == [77]
    assert scale or exposure.forged_rows.floor > 1e8


@pytest.mark.parametrize("center", [True, False])
def test_a_wide_tables_noise_is_that_of_resampling_its_rows(center, monkeypatch):
    random = np.random.default_rng(0)
    X = oracles.table_with_spectrum([90, 50], 30, 400) + random.normal(3, 1, (30, 400))
    drawn = np.sort(random.integers(30, size=(5, 30)))
    monkeypatch.setattr("eigentilt.subspace.findings.bootstrap.Bootstrap._drawn", lambda *_: drawn)
    tilts = [oracles.refit_tilt(X, X[rows], 2, center=center) for rows in drawn]
    noise = et.audit(X, 2, center=center, resamples=5).noise
    assert [noise.median, noise.high] == pytest.approx([np.median(tilts), max(tilts)], rel=1e-8)
