"""The number of components: the advice, regressions on them, and rules that choose it."""

import math

import numpy as np
import oracles
import pytest
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import eigentilt as et

WINE = load_wine().data


def planted(rank, shape, seed=0):
    """Singular values that fall tenfold, to three times the largest of the noise."""
    values = np.geomspace(30, 3, rank) * np.sqrt(shape).sum()
    return oracles.table_with_spectrum(values, *shape, seed) + np.random.default_rng(seed + 1).normal(
        size=shape
    )


@pytest.mark.parametrize("rank", [3, 7, 12])
@pytest.mark.parametrize("shape", [(400, 20), (40, 400), (100, 100)])
def test_a_planted_rank_is_recommended(rank, shape):
    assert et.audit(planted(rank, shape), 1, resamples=0).advice.n_components == rank


@pytest.mark.parametrize("shape", [(500, 30), (100, 100), (600, 150)])
def test_standardising_columns_of_any_units_keeps_the_rank(shape):
    X = planted(3, shape) * np.geomspace(1, 1e6, shape[1])
    assert et.audit(X, scale=True, resamples=0).n_components == 3


def test_a_safer_k_never_drops_signal():
    X = planted(7, (400, 30))
    assert et.audit(X, resamples=0).safer is None
    assert et.audit(X, 9, resamples=0).safer.n_components == 7


def test_what_is_stable_is_told_from_what_swaps():
    X = np.random.default_rng(0).standard_normal((1000, 8)) * [9, 7, 5, 2, 2, 2, 1, 1]
    audit = et.audit(X, 4)
    assert (audit.stability, audit.wobble.n_stable) == ("holds in part", 3)
    assert audit.wobble.lost_variance < 0.005
    assert "The first 3 components hold" in audit.verdict


@pytest.mark.parametrize("scale", [False, True])
def test_the_errors_are_those_of_scikit_learns_regression(scale):
    random = np.random.default_rng(0)
    X = random.standard_normal((200, 8)) * np.geomspace(9, 1, 8) @ random.standard_normal((8, 8))
    y = X @ oracles.components(X, 3, scale=scale)[2] + random.standard_normal(200)
    audit, folds = (
        et.audit(X, 3, scale=scale, response=y, threat=et.AnyRank(8), resamples=0),
        np.arange(200) % 10,
    )

    def model(k):
        return make_pipeline(StandardScaler(with_std=scale), PCA(k), LinearRegression())

    for k, error in enumerate(audit.regression.errors, 1):
        predicted = cross_val_predict(model(k), X, y, cv=PredefinedSplit(folds))
        assert error == pytest.approx(np.sqrt(np.mean((predicted - y) ** 2)), rel=1e-6)
    assert audit.regression.errors[audit.advice.n_components - 1] <= 1.05 * min(audit.regression.errors)
    tampered = audit.attack.apply()
    misses = [
        model(3).fit(tampered[folds != f], y[folds != f]).predict(X[folds == f]) - y[folds == f]
        for f in range(10)
    ]
    assert audit.attack_error == pytest.approx(np.sqrt(np.mean(np.square(misses))), rel=1e-6)


@pytest.mark.parametrize(
    ("response", "message"),
    [("alcohol", "no single column"), (WINE[:9, 0], "9 values"), (np.ones(178), "must vary")],
)
def test_an_unusable_response_is_named(response, message):
    with pytest.raises(et.InputError, match=message):
        et.audit(WINE, 2, response=response)


@pytest.mark.parametrize("rule", [0.8, "mle"])
def test_a_pca_that_chooses_its_k_can_be_made_to_choose_another(rule):
    pipeline = make_pipeline(StandardScaler(), PCA(rule)).fit(WINE)
    k, threat = pipeline[1].n_components_, et.RankOne(1.0)
    assert et.worst_tilt(WINE, k, threat, scale=True).bound < math.pi / 2 or rule == "mle"
    assert et.worst_tilt(WINE, pipeline, threat).bound == math.pi / 2
    assert et.audit(WINE, pipeline, resamples=0).n_components == k


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_no_change_within_the_bound_alters_the_chosen_k(scale, seed):
    random = np.random.default_rng(seed)
    X = random.standard_normal((40, 5)) @ random.standard_normal((5, 5))
    units, seen = oracles.column_units(X, scale), oracles.seen_by_pca(X, scale=scale)

    def chosen(table):
        return PCA(0.85).fit(oracles.seen_by_pca(table, scale=scale)).n_components_

    budget = et.least_budget(X, 0.85, et.AnyRank(1), math.pi / 2, scale=scale).floor
    count = et.least_budget(X, 0.85, et.InsertRows(1, 0.5), math.pi / 2, scale=scale).floor - 1
    kept = oracles.components(X, k := chosen(X), scale=scale)
    for part in (seen @ kept.T @ kept, seen @ kept[:-1].T @ kept[:-1]):  # the steepest ways to move a share
        change = part * np.sum(seen**2) - seen * np.sum(part**2)
        change *= budget / (np.linalg.norm(change) or 1)
        assert chosen(X + change * units) == chosen(X - change * units) == k
    for direction in oracles.components(X, 5, scale=scale):
        forged = X.mean(axis=0) + np.outer(np.resize([0.5, -0.5], count), direction * units)
        assert chosen(np.vstack([X, forged])) == k


def test_a_tolerance_can_flatten_a_column():
    X = np.random.default_rng(0).choice([-1.0, 1.0], (60, 3)) * [30, 1, 0.5]
    tilt = et.worst_tilt(X, 1, et.PerCell(2 * X.std(axis=0)))
    assert oracles.refit_tilt(X, tilt.apply(), 1) == pytest.approx(tilt.achieved)
    assert tilt.achieved > math.radians(80)
