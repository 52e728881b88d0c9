"""Seeded random tables: attacks keep their word, and nothing beats a bound."""

import numpy as np
import oracles
import pytest
from scipy.optimize import minimize

import eigentilt as et

pytestmark = [
    pytest.mark.parametrize("threat_type", [et.RankOne, et.AnyRank]),
    pytest.mark.parametrize("center", [True, False], ids=["centred", "uncentred"]),
    pytest.mark.parametrize("scale", [False, True], ids=["unscaled", "scaled"]),
]


def random_case(seed, center, scale, largest=12, shares=(0.01, 0.2, 0.5, 0.69, 0.9, 1.3, 4)):
    """A tall, wide or rank-deficient table, a k that it determines, and a budget near its gap."""
    random = np.random.default_rng(seed)
    n_samples, n_features = random.integers(3, largest, size=2)
    rank = random.integers(2, largest)
    X = random.standard_normal((n_samples, rank)) @ random.standard_normal((rank, n_features))
    X = (X + random.standard_normal(n_features) * center) * random.uniform(0.3, 3, n_features)
    k = int(random.integers(1, min(rank, n_samples - center, n_features - 1) + 1))
    values = np.append(oracles.singular_values(X, center=center, scale=scale), 0)
    return random, X, k, random.choice(shares) * (values[k - 1] - values[k])


def test_attacks_keep_their_budget_and_rank_and_a_refit_reaches_them(threat_type, center, scale):
    for seed in range(120):
        _, X, k, budget = random_case(seed, center, scale)
        tilt = et.worst_tilt(X, k, threat_type(budget), center=center, scale=scale)
        tampered = tilt.apply(X)

        change = np.linalg.svd((tampered - X) / oracles.column_units(X, scale), compute_uv=False)
        assert np.linalg.norm(change) <= budget * (1 + 1e-9)
        assert threat_type is et.AnyRank or change[1] <= 1e-9 * budget
        refit = oracles.refit_tilt(X, tampered, k, center=center, scale=scale)
        assert refit == pytest.approx(tilt.achieved, rel=1e-8)
        assert tilt.achieved <= tilt.bound * (1 + 1e-9) if scale else tilt.achieved == tilt.bound


def tilt_of_parameters(X, k, threat_type, budget, center, scale):
    """A function from free parameters to the refitted tilt of the attack they describe, and their count."""
    clean, units = oracles.components(X, k, center=center, scale=scale), oracles.column_units(X, scale)

    def tilt(parameters):
        if threat_type is et.RankOne:
            change = np.outer(parameters[: len(X)], parameters[len(X) :])
        else:
            change = parameters.reshape(X.shape)
        tampered = X + change * (budget / np.linalg.norm(change)) * units
        return oracles.angle(clean, oracles.components(tampered, k, center=center, scale=scale))

    return tilt, sum(X.shape) if threat_type is et.RankOne else X.size


def test_no_random_attack_beats_the_bound(threat_type, center, scale):
    for seed in range(30):
        random, X, k, budget = random_case(seed, center, scale, largest=6)
        bound = et.worst_tilt(X, k, threat_type(budget), center=center, scale=scale).bound
        tilt, size = tilt_of_parameters(X, k, threat_type, budget, center, scale)
        assert max(map(tilt, random.standard_normal((100, size)))) <= bound + 1e-10


def test_an_optimiser_comes_close_to_the_attack_but_never_beats_the_bound(threat_type, center, scale):
    ratios = []
    for seed in range(12):
        random, X, k, budget = random_case(seed, center, scale, largest=6, shares=(0.02, 0.1, 0.3, 0.6))
        worst = et.worst_tilt(X, k, threat_type(budget), center=center, scale=scale)
        tilt, size = tilt_of_parameters(X, k, threat_type, budget, center, scale)
        found = -minimize(
            lambda parameters, tilt=tilt: -tilt(parameters),
            max(random.standard_normal((200, size)), key=tilt),
            options={"maxiter": 60, "gtol": 1e-7},
        ).fun
        assert found <= worst.bound + 1e-10
        ratios.append(found / worst.achieved)
    assert np.median(ratios) == pytest.approx(1, abs=0.02)
