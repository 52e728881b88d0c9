"""Which rows are named, and the field's statistics for each row."""

import numpy as np
import oracles
import pytest
from scipy import stats
from sklearn import datasets
from sklearn.decomposition import PCA

import eigentilt as et


def correlated(n_samples, seed=0):
    mix = np.random.default_rng(0).standard_normal((12, 12)) * 0.7 ** np.arange(12)[:, None]
    return np.random.default_rng(seed + 1).standard_normal((n_samples, 12)) @ mix


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("name", ["breast_cancer", "digits", "iris", "wine"])
def test_honest_tables_are_not_accused(name, scale):
    X = oracles.seen_by_pca(getattr(datasets, f"load_{name}")().data, scale=scale)
    assert et.RobustPCA(3).fit(X).outliers_.mean() <= 0.01


def test_a_second_class_is_called_a_group():
    X = correlated(400)
    X[::7] += 10 * X.std(axis=0)
    audit = et.audit(X, 2, resamples=0)
    assert audit.suspects == ()
    assert [row.position for row in audit.exposure.second_group.rows] == list(range(0, 400, 7))
    assert audit.verdict.startswith("A second group of 58 rows")


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("column", range(0, 12, 5))
def test_a_cell_that_inflates_its_own_scale_is_named(scale, column):
    X = correlated(200)
    X[17, column] += 100 * X[:, column].std()
    audit = et.audit(X, 2, scale=scale, resamples=0)
    assert audit.suspects == (17,)
    np.testing.assert_array_equal(audit.cleaned(), np.delete(X, 17, axis=0))
    assert audit.predict(X[[17]]).tolist() == [-1]


def test_the_statistics_are_the_textbooks_and_the_limits_hold_for_new_rows():
    X, new = correlated(500), correlated(40_000, seed=1)
    pca = PCA(3).fit(X)
    scores = pca.transform(new)
    for rows in (et.audit(X, 3, resamples=0).outlier_map(new), et.RobustPCA(3).fit(X).outlier_map(new)):
        np.testing.assert_allclose(rows.t2, (scores**2 / pca.explained_variance_).sum(axis=1))
        np.testing.assert_allclose(rows.q, ((new - pca.inverse_transform(scores)) ** 2).sum(axis=1))
        assert rows.t2_limit == pytest.approx(3 * (500**2 - 1) / (500 * 497) * stats.f.ppf(0.99, 3, 497))
        assert 0.005 < (rows.q > rows.q_limit).mean() < 0.02
        assert 0.005 < (rows.t2 > rows.t2_limit).mean() < 0.02


def test_new_rows_are_matched_by_their_columns_names():
    frame = datasets.load_wine(as_frame=True).data
    audit = et.audit(frame, 3, scale=True, resamples=0)
    np.testing.assert_allclose(audit.outlier_map(frame.iloc[:, ::-1]).q, audit.outlier_map().q)
    with pytest.raises(et.InputError, match='"ash"'):
        audit.predict(frame.drop(columns="ash"))


def test_only_determined_components_are_returned():
    X = np.vstack([oracles.table_with_spectrum([9, 4], 200, 6), np.full((1, 6), 500)])
    with pytest.warns(UserWarning, match="only 2 of the 3"):
        assert et.RobustPCA(3).fit(X).components_.shape == (2, 6)


def test_the_deletion_attack_finds_rows_that_make_a_component_of_their_own():
    X = np.random.default_rng(0).standard_normal((80, 20)) * np.r_[5, 2, np.full(18, 0.1)]
    X[:7, 9] += 40
    assert et.worst_tilt(X, 2, et.DeleteRows(7)).achieved >= oracles.refit_tilt(X, X[7:], 2) - 1e-9 > 1.3


def test_a_rare_category_is_not_suspect():
    X = np.c_[correlated(300), np.arange(300) % 50 == 0]
    X[::50, 0] += 40
    assert et.audit(X, 2, scale=True, resamples=0).suspects == ()
    assert len(et.audit(X[:, :-1], 2, scale=True, resamples=0).suspects) == 6
