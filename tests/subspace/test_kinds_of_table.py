"""Frames, sparse matrices, Dask arrays and large tables, against plain refits of the dense table."""

import datetime
import tracemalloc

import dask.array as da
import numpy as np
import oracles
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.signal import lfilter
from scipy.sparse.linalg import LinearOperator, svds

import eigentilt as et

RANDOM = np.random.default_rng(0)
DENSE = RANDOM.standard_normal((400, 12)) * (RANDOM.random((400, 12)) < 0.3) * 0.8 ** np.arange(12)
DENSE += np.outer(DENSE[:, 0], RANDOM.random(12)) * (RANDOM.random((400, 12)) < 0.7)
THREATS = [
    et.RankOne(0.3),
    et.AnyRank(0.3),
    et.InsertRows(5, 1),
    et.DeleteRows(4),
    et.EditRow(3, 1),
    et.EditColumns([1], 0.5),
    et.PerCell(0.003),
]


@pytest.fixture
def all_are_large(monkeypatch):
    """Small tables take the routes of large ones, in several blocks."""
    limits = {
        "matrices.passes.LARGE_CELLS": 100,
        "matrices.passes.VERY_WIDE_CELLS": 100,
        "matrices.blocks.CELLS_PER_BLOCK": 2**11,
        "subspace.searches.cell_search.CELLS_TO_REFIT": 1,
        "subspace.findings.exposure.MOST_CELLS_TO_SEARCH": 1,
        "subspace.searches.deletions.MOST_CHOICES": 1,
    }
    for name, limit in limits.items():
        monkeypatch.setattr(f"eigentilt.{name}", limit)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frames_text_and_dates_are_labels(frame):
    numbers = {"a": DENSE[:, 0], "b": DENSE[:, 1], "on": DENSE[:, 2] > 0, "n": np.arange(400) % 9}
    labels = {
        "day": [datetime.datetime(2024, 5, 1)] * 400,
        "date": [datetime.date(2024, 5, 1)] * 400,
        "site": ["x"] * 400,
    }
    audit = et.audit(frame(labels | numbers), 1, resamples=0)
    assert (audit.columns, list(audit.left_out)) == (tuple(numbers), list(labels))
    assert audit.singular_values == pytest.approx(
        oracles.singular_values(np.column_stack(list(numbers.values())))
    )
    with pytest.raises(et.InputError, match='Row 1, column "b" holds "off"'):
        et.audit(frame({"a": [1, 2, 4], "b": ["1.5", "off", "2"]}))
    with pytest.raises(et.InputError, match='column "b" has 2 missing or infinite cells, from row 1'):
        et.audit(frame({"a": [1, 2, 4], "b": [1, None, None]}))


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("kind", ["sparse", "wide sparse", "dask"])
def test_attacks_reach_what_they_claim(all_are_large, kind, center, scale):
    dense, settings = (
        DENSE.T + np.eye(12, 400) if "wide" in kind else DENSE,
        {"center": center, "scale": scale},
    )
    dense = dense[:, dense.any(axis=0)]
    X = da.from_array(dense, ((250, 0, 150), (5, 7))) if kind == "dask" else sparse.coo_matrix(dense)
    for threat in THREATS:
        tilt = et.worst_tilt(X, 2, threat, **settings)
        assert tilt.singular_values == pytest.approx(oracles.singular_values(dense, **settings)[:3], rel=1e-9)
        assert tilt.bound == pytest.approx(et.worst_tilt(dense, 2, threat, **settings).bound, rel=1e-3)
        assert tilt.achieved == pytest.approx(
            oracles.refit_tilt(dense, tilt.apply(X), 2, **settings), rel=1e-5
        )
        assert 0 < tilt.achieved <= tilt.bound * (1 + 1e-9)


@pytest.mark.parametrize("dense", [DENSE, DENSE.T], ids=["tall", "wide"])
def test_a_sparse_audit_names_the_rows_and_columns_that_refits_do(all_are_large, dense):
    exposure = et.audit(sparse.csr_array(dense), 2, resamples=3).exposure
    row, column = exposure.influential_rows[0], exposure.dead_columns[0]
    lost = [oracles.refit_tilt(dense, np.delete(dense, at, axis=0), 2) for at in range(len(dense))]
    dead = [oracles.refit_tilt(dense, dense * alive, 2) for alive in 1 - np.eye(dense.shape[1])]
    assert (row.position, row.tilt) == (np.argmax(lost), pytest.approx(max(lost)))
    assert (column.position, column.tilt) == (np.argmax(dead), pytest.approx(max(dead)))


def test_sparse_centring_loses_no_digits_to_a_large_offset():
    dense = np.c_[DENSE, 1e9 + DENSE[:, 3], np.full(400, 0.1), np.zeros(400)]
    audit = et.audit(sparse.csc_array(dense), 3, scale=True, resamples=0)
    assert audit.singular_values == pytest.approx(oracles.singular_values(dense, scale=True)[:7], rel=1e-9)
    assert audit.constant_columns == (13, 14)


def test_sparse_tables_are_compared():
    changed = DENSE + 9 * np.outer(np.arange(400) == 7, np.arange(12) == 5)
    found = et.compare(sparse.csr_array(DENSE), sparse.csr_array(changed), 2, resamples=0)
    assert found.angles[0] == pytest.approx(oracles.refit_tilt(DENSE, changed, 2))
    assert (found.n_shared_rows, found.blame.rows_of_b[0].position) == (399, 7)


def test_a_sparse_table_is_never_made_dense():
    X = sparse.random_array((20_000, 15_000), density=2e-4, rng=0) * (1 + 30 * 0.8 ** np.arange(15_000))
    tracemalloc.start()
    audit = et.audit(X, 2, resamples=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6  # dense, it takes 2.4 GB
    mean = X.mean(axis=0)
    centred = LinearOperator(
        X.shape, lambda v: X @ v.ravel() - mean @ v.ravel(), lambda u: X.T @ u.ravel() - mean * u.sum()
    )
    assert audit.singular_values == pytest.approx(svds(centred, 6, rng=0)[1][::-1], rel=1e-8)
    with pytest.raises(et.InputError, match="10,000 on the shorter side"):
        et.worst_tilt(X, 2, et.DeleteRows(3))


def series(seed, memory):
    return lfilter([1], [1, -memory], np.random.default_rng(seed).standard_normal((8000, 4)), axis=0) * [
        3,
        2,
        1,
        1,
    ]


@pytest.mark.parametrize(
    ("memory", "unit", "segments"), [(0, 1, 512), (0.97, 1, 512), (0, 1e9, 512), (0.97, 1, 0)]
)
def test_a_large_tables_bootstrap_gives_the_spread_of_fresh_samples(
    all_are_large, monkeypatch, memory, unit, segments
):
    monkeypatch.setattr("eigentilt.subspace.findings.segments.MOST_SEGMENTS", segments)
    monkeypatch.setattr("eigentilt.subspace.findings.bootstrap.MOST_SCORES", 1000)
    monkeypatch.setattr("eigentilt.subspace.findings.segments.LEAST_CELLS", 0)
    tables = [series(seed, memory) * [unit, 1, 1, 1] for seed in range(100)]
    fresh = [oracles.angle(np.eye(2, 4), oracles.components(table, 2)) for table in tables]
    found = [et.audit(table, 2, resamples=60).noise.median for table in tables[:3]]
    assert np.mean(found) == pytest.approx(np.median(fresh), rel=0.25)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("ranked", [500, 10**6])
def test_deleting_by_a_sample_is_nearly_as_strong_as_by_every_row(request, monkeypatch, ranked, scale):
    X = series(0, 0) @ np.random.default_rng(1).random((4, 4))
    by_every_row = et.worst_tilt(X, 2, et.DeleteRows(400), scale=scale).achieved
    request.getfixturevalue("all_are_large")
    monkeypatch.setattr("eigentilt.subspace.bounds.row_profile.MOST_RANKED", ranked)
    monkeypatch.setattr("eigentilt.subspace.searches.deletion_search.POOL_CELLS", 1)
    tilt = et.worst_tilt(X, 2, et.DeleteRows(400), scale=scale)
    assert len(tilt.deleted_rows) <= 400
    assert 0.85 * by_every_row < oracles.refit_tilt(X, tilt.apply(X), 2, scale=scale) <= tilt.bound


@pytest.mark.parametrize("settings", [{}, {"scale": True}, {"center": False}])
@pytest.mark.parametrize(("offset", "wild"), [(0, 1), (1e6, 1), (0, 1e12)])
def test_a_large_tables_tilt_without_some_rows_is_that_of_a_refit(all_are_large, settings, offset, wild):
    X = series(0, 0) @ np.random.default_rng(1).random((4, 4)) + offset * settings.get("center", True)
    X[5] *= wild
    tilt = et.worst_tilt(X, 1, et.DeleteRows(50), **settings)
    assert tilt.achieved == pytest.approx(oracles.refit_tilt(X, tilt.apply(X), 1, **settings), abs=1e-8)
