import math

import numpy as np
import oracles
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import eigentilt as et


def normal(n_samples, seed=0):
    return np.random.default_rng(seed).standard_normal((n_samples, 40)) * np.r_[2.5, 2, np.ones(38)] + 5


@parametrize_with_checks([et.RobustPCA(), et.RobustPCA(1)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_on_clean_data_it_is_the_plain_pca_with_its_monitoring_distances():
    X = normal(500)
    robust, plain = (
        make_pipeline(StandardScaler(with_std=False), each(2)).fit(X) for each in (et.RobustPCA, PCA)
    )
    np.testing.assert_allclose(robust.transform(X), scores := plain.transform(X), atol=1e-9)
    np.testing.assert_allclose(
        robust[1].score_distances_ ** 2, (scores**2 / plain[1].explained_variance_).sum(axis=1)
    )
    residuals = np.linalg.norm(X - plain.inverse_transform(scores), axis=1)
    np.testing.assert_allclose(robust[1].orthogonal_distances(robust[0].transform(X)), residuals)


@pytest.mark.parametrize("n_samples", [20, 60, 300, 5000])
def test_normal_rows_are_seldom_set_aside(n_samples):
    assert sum(et.RobustPCA(2).fit(normal(n_samples, seed)).outliers_.any() for seed in range(30)) <= 1


@pytest.mark.parametrize("n_samples", [500, 10_000])
def test_skewed_and_heavy_tailed_rows_are_mostly_kept(n_samples):
    random = np.random.default_rng(0)
    for factors in (random.exponential(size=(n_samples, 10)), random.standard_t(4, (n_samples, 10))):
        assert et.RobustPCA(2).fit(factors * 0.8 ** np.arange(10)).outliers_.mean() < 0.01


@pytest.mark.parametrize("n_samples", [400, 20_000])
@pytest.mark.parametrize("signs", [[1], [1, -1]])
def test_forged_rows_of_ordinary_length_and_lone_wild_ones_are_set_aside(n_samples, signs):
    X, random = normal(n_samples), np.random.default_rng(1)
    forged = 5 + np.outer(np.resize(signs, n_samples // 10), 5 * np.eye(40)[[1, 7]].sum(axis=0))
    table = np.vstack([X, forged + random.normal(0, 0.1, forged.shape), random.normal(5, 100, (20, 40))])
    fitted = et.RobustPCA(2).fit(table)
    assert fitted.outliers_[n_samples:].mean() > 0.97
    assert fitted.outliers_[:n_samples].mean() < 0.01
    assert (
        oracles.angle(fitted.components_, oracles.components(X, 2)) < 0.06 < oracles.refit_tilt(X, table, 2)
    )


@pytest.mark.parametrize("size", [1e4, 1e12, 1e38])
@pytest.mark.parametrize(("n_samples", "count"), [(300, 1), (300, 30), (20_000, 1500)])
def test_no_row_is_too_wild_to_be_set_aside(size, n_samples, count):
    wild = size * np.random.default_rng(1).standard_normal((count, 40))
    fitted = et.RobustPCA(2).fit(np.vstack([normal(n_samples), wild]))
    assert np.flatnonzero(fitted.outliers_).tolist() == list(range(n_samples, n_samples + count))


def test_the_only_rows_that_vary_are_kept():
    assert not et.RobustPCA(2).fit(np.vstack([np.zeros((90, 40)), normal(10)])).outliers_.any()


@pytest.mark.parametrize("k", [2, 3])
def test_the_plant_data(k, shared_data):
    X = oracles.seen_by_pca(np.loadtxt(shared_data / "tables" / "d00_te.dat"), scale=True)
    table = np.vstack([X, np.outer(np.resize([7, -7], 96), oracles.components(X, 6)[5])])
    assert oracles.refit_tilt(X, table, k) > math.radians(89)
    for each in (X, table):
        assert oracles.angle(et.RobustPCA(k).fit(each).components_, oracles.components(X, k)) < math.radians(
            2
        )


def test_masked_cells_are_refused():
    masked = np.ma.masked_greater(normal(100), 8)
    for method in (et.RobustPCA().fit, et.RobustPCA().fit(normal(100)).transform):
        with pytest.raises(et.InputError, match="masked cells"):
            method(masked)
