"""Fitted pipelines in the place of k. The oracle refits the PCA on what the other steps make of the table."""

import numpy as np
import oracles
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, PowerTransformer, RobustScaler, StandardScaler

import eigentilt as et

WINE = load_wine(as_frame=True).data
WITH_GAPS = WINE.mask(np.random.default_rng(0).random(WINE.shape) < 0.02)


@pytest.mark.parametrize("threat", [et.EditColumns(["ash"], 1.0), et.InsertRows(3, 1.0), et.PerCell(0.01)])
@pytest.mark.parametrize(
    ("X", "step", "scale"),
    [(WINE, MinMaxScaler(), False), (WINE, RobustScaler(), False), (WITH_GAPS, SimpleImputer(), True)],
)
def test_an_attack_comes_back_in_the_users_units(X, step, scale, threat):
    pipeline = make_pipeline(step, *([StandardScaler()] if scale else []), PCA(2)).fit(X)
    tilt = et.worst_tilt(X, pipeline, threat)
    tampered = type(X)(tilt.apply(X), columns=X.columns)
    found = oracles.refit_tilt(step.transform(X), step.transform(tampered), 2, scale=scale)
    assert 0 < found == pytest.approx(tilt.achieved)
    assert found <= tilt.bound * (1 + 1e-9)


def test_the_first_line_says_what_is_refitted_and_what_is_fixed():
    X = WINE.assign(maker=np.resize(["Ada", "Bo"], len(WINE)))
    columns = make_column_transformer((OneHotEncoder(), ["maker"]), remainder=PowerTransformer())
    audit = et.audit(X, make_pipeline(columns, StandardScaler(), PCA(3)).fit(X), resamples=0)
    first = " ".join(str(audit).split("\n\n")[0].split())
    assert first.endswith("Refitted under attack: StandardScaler, PCA. Held fixed: ColumnTransformer.")
    assert (audit.n_features, audit.columns[0]) == (15, "onehotencoder__maker_Ada")
    assert audit.estimator_tilt < 1e-6
    np.testing.assert_allclose(audit.outlier_map(X[:5]).t2, audit.outlier_map().t2[:5])
    with pytest.raises(et.InputError, match="mix, reorder or bend"):
        et.worst_tilt(X, make_pipeline(columns, PCA(3)).fit(X), et.RankOne(1)).apply()


def test_a_robust_pca_is_audited_on_the_rows_that_it_keeps():
    X = np.random.default_rng(0).standard_normal((200, 6)) * [5, 3, 1, 1, 1, 1]
    X[0] = 500
    audit = et.audit(X, et.RobustPCA(2).fit(X), resamples=0)
    plain = et.audit(X[1:], 2, resamples=0)
    assert audit.estimator_tilt < 1e-9
    assert audit.exposure.influential_rows[0].position == plain.exposure.influential_rows[0].position + 1


def test_a_file_goes_through_a_pipeline_as_its_frame_does(tmp_path):
    WINE.to_csv(tmp_path / "wine.csv", index=False)
    pipeline = make_pipeline(RobustScaler(), PCA(2)).fit(WINE)
    from_file, from_frame = (et.audit(X, pipeline, resamples=0) for X in (tmp_path / "wine.csv", WINE))
    np.testing.assert_allclose(from_file.singular_values, from_frame.singular_values)
    assert from_file.columns == from_frame.columns == tuple(WINE.columns)
