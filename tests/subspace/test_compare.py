import numpy as np
import oracles
import pandas as pd
import pytest
from scipy.linalg import subspace_angles

import eigentilt as et

MIXING = np.random.default_rng(0).standard_normal((6, 6)) * [[4], [3], [1], [1], [1], [1]]


def sample(seed, n_samples=300):
    return np.random.default_rng(seed).standard_normal((n_samples, 6)) @ MIXING + 50


def test_the_angles_are_scipys_and_columns_are_matched_by_name():
    A, B = (pd.DataFrame(sample(seed), columns=list("abcdef")) for seed in (1, 2))
    result = et.compare(A.assign(x=1.0), B[list("fedcba")], 2, resamples=0)
    assert result.angles == pytest.approx(subspace_angles(*(oracles.components(X, 2).T for X in (A, B))))
    assert result.unmatched == ("x",)


def test_independent_samples_are_no_edited_copies_whatever_their_means():
    assert not et.compare(sample(1), sample(2), 2, center=False, resamples=0).blame.paired


def test_fresh_samples_seldom_exceed_the_noise():
    results = [et.compare(sample(seed), sample(seed + 99, 100), 2, resamples=50) for seed in range(1, 25)]
    assert sum(result.beyond_noise for result in results) <= 4
    assert sum(any(each.beyond_noise for each in result.means + result.scales) for result in results) <= 2


def test_a_wrong_gain_and_an_offset_are_named_though_the_subspace_stays():
    B = (
        (sample(1) - sample(1).mean(axis=0)) * [1, 1, 3, 1, 1, 1]
        + sample(1).mean(axis=0)
        + [0, 0, 0, 0, 5, 0]
    )
    result = et.compare(sample(1), B, 2, scale=True)
    assert result.angles[0] < 1e-9
    assert [(each.position, each.after / each.before) for each in result.scales if each.beyond_noise] == [
        (2, pytest.approx(3))
    ]
    assert [each.position for each in result.means if each.beyond_noise] == [4]


@pytest.mark.parametrize("scale", [False, True])
def test_what_an_attack_touched_is_blamed(scale):
    A = sample(1)

    def after(threat):
        attack = et.least_budget(A, 2, threat, 0.3, scale=scale).attack
        return attack, et.compare(A, attack.apply(A), 2, scale=scale, resamples=0).blame

    attack, blame = after(et.InsertRows(1, 3 if scale else 15))
    assert min(row.position for row in blame.rows_of_b) >= 300
    assert blame.rows_of_a == ()
    attack, blame = after(et.DeleteRows(1))
    assert set() < {row.position for row in blame.rows_of_a} <= set(attack.deleted_rows)
    assert [row.position for row in after(et.EditRow(17, 1))[1].rows_of_b] == [17]
    assert after(et.EditColumns([3], 1))[1].columns[0].position == 3


def test_shared_rows_narrow_the_noise_so_that_a_few_forged_rows_show():
    whole = [sample(seed, 330) for seed in range(1, 21)]
    assert sum(et.compare(X[:300], X, 2, resamples=50).beyond_noise for X in whole) <= 4
    fresh = et.compare(sample(1), sample(2), 2).noise.median
    forged = et.least_budget(sample(1), 2, et.InsertRows(1, 5), fresh).attack.apply(sample(1))
    result = et.compare(sample(1), forged, 2)
    assert (result.n_shared_rows, result.beyond_noise) == (300, True)


@pytest.mark.parametrize("length", [500, 30_000])
def test_a_long_references_noise_is_that_of_fresh_samples(length):
    pairs = [(sample(seed, 100_000), sample(seed + 99, length)) for seed in range(1, 41)]
    fresh = [oracles.refit_tilt(A, B, 2) for A, B in pairs]
    results = [et.compare(A, B, 2, resamples=60) for A, B in pairs[:6]]
    assert np.mean([result.noise.median for result in results]) == pytest.approx(np.median(fresh), rel=0.25)
    changes = [result.means + result.scales + result.variances for result in results]
    assert sum(any(each.beyond_noise for each in own) for own in changes) <= 1

    A, B = pairs[0]
    B[:, 2] += 8 * A[:, 2].std() / length**0.5
    assert [each.position for each in et.compare(A, B, 2).means if each.beyond_noise] == [2]


@pytest.mark.parametrize("levels", [(-1.0, 1.0), (0.0, 2.0)])
def test_rows_that_differ_in_a_few_bits_are_not_shared(levels):
    rows = np.take(levels, np.arange(2**16)[:, None] >> np.arange(16) & 1)
    assert et.compare(rows[:40_000], rows[39_000:], 2, resamples=0).n_shared_rows == 1000


def test_few_resamples_raise_no_more_alarms():
    results = [et.compare(sample(seed), sample(seed + 999), 2, resamples=6) for seed in range(1, 101)]
    assert sum(any(each.beyond_noise for each in result.means) for result in results) <= 3


def test_a_wild_cell_adds_as_much_noise_to_segments_as_to_rows(monkeypatch):
    A = sample(1, 100_000)
    A[5, 0] = 1e12
    by_segments = et.audit(A, 2, scale=True, resamples=40).noise.high
    monkeypatch.setattr("eigentilt.subspace.findings.segments.MOST_SEGMENTS", 0)
    assert by_segments == pytest.approx(et.audit(A, 2, scale=True, resamples=40).noise.high, rel=0.1)


def test_groups_in_turns_or_at_random_have_the_same_means():
    groups = np.arange(102_400) % 2, np.random.default_rng(0).integers(2, size=102_400)
    A, B = (sample(seed, 102_400) + 500 * own[:, None] for seed, own in enumerate(groups, 1))
    assert not any(each.beyond_noise for each in et.compare(A, B, 2).means)
