"""Known answers: Li, Lai and Cui's results, and worked cases of the general formulas."""

import math

import numpy as np
import pytest
from oracles import refit_tilt, table_with_spectrum

import eigentilt as et

TABLE = table_with_spectrum([5, 3, 2, 1], 8, 4)


@pytest.mark.parametrize(
    ("threat", "degrees"),
    [
        (et.RankOne(0.5), 17.8695852),
        (et.RankOne(0.95), 41.3789559),
        (et.AnyRank(0.5), 22.7864980),
        (et.RankOne(0.777713771), 30),
        (et.AnyRank(0.609241056), 30),
        (et.RankOne(1.001), 90),
        (et.AnyRank(0.708), 90),
        (et.AnyRank(0), 0),
    ],
)
def test_worked_cases(threat, degrees):
    tilt = et.worst_tilt(TABLE, 2, threat)
    assert math.degrees(tilt.bound) == pytest.approx(degrees, abs=1e-7)
    assert tilt.achieved == tilt.bound
    assert math.degrees(refit_tilt(TABLE, tilt.apply(TABLE), 2)) == pytest.approx(degrees, abs=1e-7)


@pytest.mark.parametrize("threat", [et.RankOne(1), et.AnyRank(math.sqrt(0.5))])
def test_the_threshold_itself_is_bounded_by_90_degrees_and_claims_only_what_a_refit_gives(threat):
    tilt = et.worst_tilt(TABLE, 2, threat)
    assert tilt.bound == math.pi / 2
    assert tilt.achieved > math.radians(44.9)
    assert refit_tilt(TABLE, tilt.apply(TABLE), 2) == pytest.approx(tilt.achieved, rel=1e-8)


def test_a_threshold_taken_from_another_svd_is_not_missed_by_rounding():
    for seed in range(40):
        X = table_with_spectrum([1, 0.003, 0.001, 0.0005], 50, 4, seed)
        values = np.linalg.svd(X, compute_uv=False)
        assert et.worst_tilt(X, 2, et.RankOne(values[1] - values[2])).bound == math.pi / 2


def test_a_huge_constant_column_is_no_tie():
    tilt = et.worst_tilt(np.c_[TABLE, np.full(8, 1.7e15)], 2, et.RankOne(0.5))
    assert math.degrees(tilt.bound) == pytest.approx(17.8695852)


@pytest.mark.parametrize("share", [0.1, 0.8, 0.999, 1.001, 3])
@pytest.mark.parametrize(
    ("n_samples", "n_features", "center"),
    [
        pytest.param(3, 7, False, id="full rank"),
        pytest.param(4, 7, True, id="full rank, centred"),
        pytest.param(4, 4, True, id="full rank, centred, square"),
        pytest.param(5, 5, False, id="low rank"),
        pytest.param(5, 5, True, id="low rank, centred"),
        pytest.param(5, 9, True, id="low rank, wide"),
        pytest.param(30, 5, True, id="low rank, tall"),
    ],
)
def test_the_papers_equations_11_and_20(n_samples, n_features, center, share):
    random = np.random.default_rng(1)
    X = random.standard_normal((n_samples, 3)) @ random.standard_normal((3, n_features))
    smallest = np.linalg.svd(X - X.mean(axis=0) if center else X, compute_uv=False)[2]
    expected = math.asin(share) if share < 1 else math.pi / 2

    tilt = et.worst_tilt(X, 3, et.RankOne(share * smallest), center=center)

    assert tilt.bound == pytest.approx(expected, rel=1e-10)
    assert refit_tilt(X, tilt.apply(X), 3, center=center) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("threat", [et.RankOne, et.AnyRank])
def test_without_a_spare_sample_rank_is_no_advantage(threat):
    tilt = et.worst_tilt([[5, 0, 0], [0, 3, 0]], 2, threat(2.4), center=False)
    assert math.degrees(tilt.bound) == pytest.approx(53.1301024)


@pytest.mark.parametrize("scale", [False, True])
def test_the_whole_space_cannot_tilt(scale):
    tilt = et.worst_tilt(TABLE, 4, et.AnyRank(100), scale=scale)
    assert (tilt.bound, tilt.achieved) == (0, 0)
    tampered = tilt.apply(TABLE)
    assert np.array_equal(tampered, TABLE)
    assert not np.shares_memory(tampered, TABLE)


def test_a_constant_column_voids_the_standardised_bound_and_the_attack_shows_why():
    random = np.random.default_rng(0)
    X = np.column_stack([random.standard_normal((60, 4)) @ random.standard_normal((4, 4)), np.full(60, 0.1)])
    tilt = et.worst_tilt(X, 2, et.RankOne(1e-3), scale=True)
    assert tilt.bound == math.pi / 2
    assert tilt.achieved > math.radians(30)
    assert refit_tilt(X, tilt.apply(X), 2, scale=True) == pytest.approx(tilt.achieved, rel=1e-7)


def test_the_plant_data_is_far_more_fragile_than_the_papers_formula_says(shared_data):
    X = np.loadtxt(shared_data / "tables" / "d00_te.dat")
    threat = et.RankOne(0.9 * (38.542190 - 36.340185))
    beforehand = et.worst_tilt((X - X.mean(axis=0)) / X.std(axis=0), 9, threat)
    assert math.degrees(beforehand.bound) == pytest.approx(32.8, abs=0.05)
    # The closed-form attack alone falls to 22.9° once the scaler is refitted.
    assert math.degrees(et.worst_tilt(X, 9, threat, scale=True).achieved) > 23.5
