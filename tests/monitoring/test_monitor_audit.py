import json
import pickle

import numpy as np
import pytest
from plants import NAMES, biased, frame, readings
from scipy.optimize import brentq, minimize

import eigentilt as et

TRAINING = readings(500)
SPREADS = TRAINING.std(axis=0)
BOTH = pytest.mark.parametrize("k", [None, 2], ids=["default", "textbook"])


def highest_average(monitor, bias):
    """Through the monitor's own scan, once a default one has settled."""
    statistics = monitor.scan(TRAINING + bias).statistics
    start = 0 if "q" in statistics else 20
    return max(values[start:].mean() / monitor.limits[name] for name, values in statistics.items())


@BOTH
@pytest.mark.parametrize("sensors", [[2], [0, 4], [1, 3, 5]])
def test_an_optimiser_nears_the_bound_and_cannot_pass_it(k, sensors):
    monitor = et.fit_monitor(TRAINING, n_components=k)
    found = et.audit_monitor(TRAINING, monitor, sets=[sensors], forged_rows=0).sets[0]

    def reach(others, sign):
        ray = np.zeros(6)
        ray[sensors] = sign * np.append(1, others) * SPREADS[sensors]
        return (
            brentq(lambda size: highest_average(monitor, size * ray) - 1, 0, 100, rtol=1e-5)
            * SPREADS[sensors[0]]
        )

    def furthest(sign):
        if len(sensors) == 1:
            return reach([], sign)
        start = np.full(len(sensors) - 1, 0.5)
        options = {"maxfev": 60, "initial_simplex": np.vstack([start, start - np.eye(len(start))])}
        return -minimize(
            lambda others: -reach(others, sign), start, method="Nelder-Mead", options=options
        ).fun

    assert 0.85 * found.bound < max(map(furthest, (1, -1))) <= found.bound


@BOTH
def test_each_attack_goes_unseen_and_twice_the_bound_does_not(k):
    training = frame(TRAINING)
    monitor = et.fit_monitor(training, n_components=k)
    audit, usual = et.audit_monitor(training, monitor, forged_rows=0), monitor.scan(training).alarm.mean()
    assert {each.sensor for each in audit.biases} == set(NAMES)
    assert audit.pairs[0].relative_bound >= audit.biases[0].relative_bound
    for each in audit.biases + audit.pairs:
        bias = np.array([each.attack.get(name, 0) for name in NAMES])
        assert 0.3 * each.bound < each.achieved == abs(each.attack[each.sensor]) <= each.bound
        assert monitor.scan(training + bias).alarm.mean() <= usual + 0.05
        assert monitor.scan(training + 2 * each.bound / each.achieved * bias).alarm.mean() > 0.9


@BOTH
def test_the_worst_pair_is_the_worst_of_all_pairs(k):
    every = [[a, b] for a in range(6) for b in range(a)]
    audit = et.audit_monitor(TRAINING, n_components=k, sets=every, forged_rows=0)
    assert audit.pairs[0].relative_bound == pytest.approx(
        max(each.relative_bound for each in audit.sets), rel=1e-3
    )


def test_a_drifting_sensor_has_no_bound_and_a_slow_ramp_proves_it():
    rows = readings(3000)
    rows[:, 3] += np.linspace(0, 60, 3000) * SPREADS[3]
    audit = et.audit_monitor(rows[:1000], forged_rows=0)
    assert (audit.biases[0].sensor, audit.biases[0].bound) == ("3", None)
    rows[1000:, 3] -= np.linspace(0, 50, 2000) * SPREADS[3]
    assert audit.monitor.scan(rows[1000:]).alarm.mean() < 0.03
    json.dumps(audit.to_dict(), allow_nan=False)


def test_forged_rows_blind_the_textbook_monitor_and_not_the_default():
    fault = biased(readings(200, 1), 2, 6)
    default, textbook = (
        et.audit_monitor(TRAINING, n_components=k, faults={"leak": fault}, trials=12) for k in (None, 2)
    )
    assert textbook.faults[0].before > 0.95
    assert textbook.faults[0].after < 0.1
    assert default.faults[0].after > 0.9
    assert 1 < default.forged[0].factor < textbook.forged[0].factor
    for audit, k in ((default, None), (textbook, 2)):
        forged = audit.faults[0].forgery.apply(TRAINING)
        assert len(forged) == 525
        assert et.fit_monitor(forged, n_components=k).scan(fault).alarm.mean() == audit.faults[0].after
        worst = audit.forged[0]
        misled = et.fit_monitor(worst.forgery.apply(TRAINING), n_components=k)
        bias = np.eye(6)[int(worst.after.sensor)] * worst.after.attack[worst.after.sensor]
        assert misled.scan(TRAINING + bias).alarm.mean() <= misled.scan(TRAINING).alarm.mean() + 0.05
        assert json.dumps(pickle.loads(pickle.dumps(audit)).to_dict()) == json.dumps(
            audit.to_dict(), allow_nan=False
        )
        assert "leak" in audit.to_html()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sets": [["flow", "speed"]]}, 'no sensor "speed"'),
        ({"sets": ["flow"]}, "list of sensors"),
        ({"faults": [TRAINING[:10]], "fault_start": 10}, "past the end"),
        ({"forged_rows": 0.05}, "whole number"),
        ({"monitor": et.Monitor(), "n_components": 2}, "own settings"),
    ],
)
def test_unusable_options_are_refused(options, cause):
    with pytest.raises(et.InputError, match=cause):
        et.audit_monitor(frame(TRAINING), **options)
