import json
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import polars as pl
import pytest
from plants import NAMES, biased, frame, readings
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import eigentilt as et

BOTH = pytest.mark.parametrize("k", [None, 2], ids=["default", "textbook"])
TRAINING = readings(1000)


def eventful():
    rows = biased(readings(700, 1), 2, 6, slice(100, 180))
    rows[:3, 3] = rows[300:310, 1] = rows[305, 4] = rows[650] = np.nan
    rows[400:460, 0] = rows[400, 0]
    rows[420, 0], rows[550, 5] = np.nan, np.inf
    return rows


def test_t2_and_q_are_those_of_scikit_learns_pca():
    mean, spread, new = TRAINING.mean(0), TRAINING.std(0, ddof=1), readings(200, 1)
    pca = PCA(2, svd_solver="full").fit((TRAINING - mean) / spread)
    scores = pca.transform(scaled := (new - mean) / spread)
    monitor = et.Monitor(n_components=2, limits="textbook").fit(TRAINING)
    found = monitor.scan(new).statistics
    assert found["t2"] == pytest.approx((scores**2 / pca.explained_variance_).sum(1), rel=1e-9)
    assert found["q"] == pytest.approx(((scaled - pca.inverse_transform(scores)) ** 2).sum(1), rel=1e-9)
    assert monitor.limits_["t2"] == pytest.approx(
        2 * (1000**2 - 1) / (1000 * 998) * stats.f.ppf(0.99, 2, 998)
    )


def test_t2_and_q_on_the_plant_are_those_of_process_improve(shared_data):
    """As its version 2.2.0 gives them, after its MCUVScaler."""
    tables = shared_data / "tables"
    found = (
        et.fit_monitor(tables / "d00.dat", n_components=9, transpose=True)
        .scan(tables / "d04_te.dat")
        .statistics
    )
    assert found["t2"][[0, 500]] == pytest.approx([2.5933034366, 18.311183097], rel=1e-8)
    assert found["q"][[0, 500]] == pytest.approx([10.231776889, 70.771016316], rel=1e-8)


def test_the_plants_faults_are_seen_and_its_normal_run_is_quiet(shared_data):
    tables = shared_data / "tables"
    monitor = et.fit_monitor(tables / "d00.dat", transpose=True)
    assert monitor.scan(tables / "d00_te.dat").alarm.mean() <= 0.02
    assert monitor.dropped == ()
    for fault in (1, 4, 11):
        assert monitor.scan(tables / f"d{fault:02}_te.dat").alarm[160:].mean() > 0.98
    assert next(iter(monitor.scan(tables / "d04_te.dat").summary.contributions)) == "50"


@BOTH
@pytest.mark.parametrize("rate", [0.01, 0.05])
def test_false_alarms_and_p_values_are_as_asked(k, rate):
    scan = et.Monitor(rate, n_components=k).fit(readings(8000)).scan(readings(40_000, 1))
    assert 0.55 * rate < scan.alarm.mean() < 1.6 * rate
    assert np.array_equal(scan.alarm, scan.p_value < rate)
    assert np.mean(scan.p_value < 0.3) == pytest.approx(0.3, abs=0.05)


@BOTH
@pytest.mark.parametrize("sensor", range(6))
def test_an_event_has_its_time_stamps_and_names_its_sensor(k, sensor):
    new = frame(biased(readings(300, 1), sensor, 8, slice(100, 200)))
    scan = et.Monitor(n_components=k).fit(frame(TRAINING)).scan(new)
    event = max(scan.events, key=lambda each: each.n_rows)
    assert (event.start, event.first_row) == ("2026-03-01 01:40:00", 100)
    assert 199 <= event.last_row < 230
    assert event.end == str(new.index[event.last_row])
    assert next(iter(event.sensors)) == scan.sensors[150][0] == NAMES[sensor]
    assert sum(each.n_rows for each in scan.events) == scan.alarm.sum()


@pytest.mark.parametrize("design", ["default", "drifting", "textbook"])
@pytest.mark.parametrize("size", [1, 7, 50])
def test_the_verdicts_do_not_depend_on_how_the_rows_are_divided(design, size):
    training, rows = TRAINING.copy(), eventful()
    training[:, 3] += (design == "drifting") * np.linspace(0, 30, 1000) * training[:, 3].std()
    monitor = et.fit_monitor(training, n_components=2 if design == "textbook" else None)
    assert monitor.drifting == (("3",) if design == "drifting" else ())
    whole, run = monitor.scan(rows), monitor.start()
    if size == 1:
        found = [run.update(row) for row in rows]
    else:
        found = [each for at in range(0, len(rows), size) for each in run.scan(rows[at : at + size])]
    assert [each.score for each in found] == pytest.approx(whole.score, rel=1e-9)
    assert [(*each[:3], *each[6:]) for each in found] == [(*each[:3], *each[6:]) for each in whole]
    events = [
        [(e.start, e.end, list(e.sensors), e.frozen) for e in each.events] for each in (run.summary(), whole)
    ]
    assert events[0] == events[1]
    assert run.summary().trace == pytest.approx(whole.summary.trace, rel=1e-9)


@BOTH
def test_missing_frozen_and_infinite_readings_are_never_a_silent_pass(k):
    monitor = et.Monitor(n_components=k).fit(TRAINING)
    scan = monitor.scan(eventful())
    assert scan.missing[305] == ("1", "4")
    assert scan.alarm[300:310].sum() <= 1
    assert [scan[row].frozen for row in (409, 410, 459, 460)] == [(), ("0",), ("0",), ()]
    assert scan.alarm[410:460].all()
    assert scan.sensors[440] == ("0",)
    assert scan.alarm[[550, 650]].all()
    assert scan.alarm[620:650].sum() <= 1  # the spike is forgotten
    with pytest.warns(UserWarning, match="missing"):
        monitor.predict(eventful())


@BOTH
def test_a_fault_is_seen_while_another_sensor_is_missing(k):
    rows = biased(readings(400, 1), 2, 6, slice(200, None))
    rows[:, 4] = np.nan
    scan = et.Monitor(n_components=k).fit(TRAINING).scan(rows)
    assert scan.alarm[:200].mean() < 0.03
    assert scan.alarm[205:].mean() > 0.95


def test_a_sensor_that_holds_its_readings_by_design_is_frozen_only_when_it_holds_them_longer():
    training, new = TRAINING.copy(), readings(1000, 1)
    for rows in (training, new):
        rows[:, 0] = rows[::20, 0].repeat(20)
    monitor = et.fit_monitor(training)
    assert monitor.scan(new).summary.frozen == {}
    new[500:, 0] = new[500, 0]
    assert list(monitor.scan(new).summary.frozen) == ["0"]


def test_forged_repeats_do_not_teach_it_that_a_sensor_may_freeze():
    forged, new = np.vstack([TRAINING, readings(50, 2)]), readings(100, 1)
    forged[1000:, 0], new[:, 0] = TRAINING[0, 0], TRAINING[:, 0].mean()
    assert et.fit_monitor(forged).scan(new).summary.frozen == {"0": 90}


@BOTH
def test_a_constant_column_raises_an_alarm_only_when_it_changes(k):
    training, new = (
        np.column_stack([rows, np.full(len(rows), 0.1)]) for rows in (TRAINING, readings(400, 1))
    )
    new[300:, -1] = 0.11
    scan = et.Monitor(n_components=k).fit(training).scan(new)
    assert scan.alarm[:300].mean() < 0.06
    assert scan.alarm[300:].all()
    assert scan.sensors[350][0] == "6"


def test_drift_raises_no_alarm_but_a_jump_does():
    rows = readings(3000)
    spread = rows[:, 3].std()
    rows[:, 3] += np.linspace(0, 60, 3000) * spread
    monitor = et.fit_monitor(rows[:1000])
    assert monitor.scan(rows[1000:]).alarm.mean() < 0.03
    assert "slow change raises none" in str(monitor).replace("\n", " ")
    rows[2000:, 3] += 15 * spread
    assert monitor.scan(rows[1000:]).alarm[1000:1003].any()


def test_it_says_when_the_rows_cannot_support_the_rate():
    with pytest.warns(UserWarning, match="30,000 rows or more"):
        et.Monitor(1e-4).fit(TRAINING)
    sluggish = np.random.default_rng(0).normal(size=(530, 10))
    sluggish = np.lib.stride_tricks.sliding_window_view(sluggish, 15, axis=0).mean(axis=2)
    with pytest.warns(UserWarning, match="independent"):
        et.Monitor().fit(sluggish)
    assert et.Monitor().fit(TRAINING).notes_ == ()


@pytest.mark.parametrize("shape", ["lognormal", "exponential", "poisson"])
def test_skewed_sensors_keep_their_rows_and_their_rate(shape):
    rows = getattr(np.random.default_rng(3), shape)(size=(12_000, 12))
    monitor = et.Monitor().fit(rows[:2000])
    assert monitor.dropped_.mean() <= 0.01
    assert monitor.scan(rows[2000:]).alarm.mean() < 0.025


@pytest.mark.parametrize(
    "before", [np.full(50, 1000), np.arange(10, 1000, 20)], ids=["appended", "scattered"]
)
def test_a_group_that_masks_itself_does_not_blind_it(before):
    """It lies along a direction that is no single sensor's, and within the range of each."""
    training, new = readings(1000, sensors=30), readings(300, 1, sensors=30)
    direction = 0.5 * training.std(0) * np.resize([1, -1], 30)
    forged = np.insert(training, before, training[:50] + 3 * direction, axis=0)
    honest, robust, trusting = (
        et.fit_monitor(training),
        et.fit_monitor(forged),
        et.fit_monitor(forged, robust=False),
    )
    found = [each.scan(new + direction).alarm.mean() for each in (honest, robust, trusting)]
    assert min(found[:2]) > 0.9
    assert found[2] < 0.3
    assert set(robust.dropped) <= set(before + np.arange(50))


@BOTH
def test_columns_are_matched_by_name(k):
    monitor, new = et.Monitor(n_components=k).fit(frame(TRAINING)), frame(readings(50, 1))
    expected = monitor.scan(new).score
    shuffled = new[NAMES[::-1]].assign(comment=["12", "checked"] * 25)
    assert monitor.scan(shuffled).score == pytest.approx(expected)
    assert monitor.scan(pl.from_pandas(shuffled.reset_index()))[3].time == "2026-03-01 00:03:00"
    assert monitor.start().update(shuffled.iloc[0].to_dict()).score == pytest.approx(expected[0])
    for call, rows in (
        (monitor.scan, new.drop(columns="valve")),
        (monitor.start().update, new.iloc[0].drop("valve")),
    ):
        with pytest.raises(et.InputError, match='no column of numbers for "valve"'):
            call(rows)


def test_training_rows_with_gaps_are_left_out_and_a_mostly_empty_column_is_named():
    training = frame(TRAINING.copy())
    training.iloc[100:130, 1] = np.nan
    assert "30 rows with a missing reading" in et.fit_monitor(training).notes[0]
    training.iloc[:700, 1] = np.nan
    with pytest.raises(et.InputError, match='"level" lacks 700'):
        et.fit_monitor(training)


@pytest.mark.parametrize(
    "settings",
    [
        {"false_alarm_rate": 1},
        {"n_components": 6},
        {"n_components": 0.9},
        {"limits": "textbook"},
        {"limits": "exact"},
    ],
)
def test_unusable_settings_are_refused(settings):
    with pytest.raises(et.InputError):
        et.Monitor(**settings).fit(TRAINING)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_it_is_a_scikit_learn_estimator():
    of_order = dict.fromkeys(
        ["check_methods_sample_order_invariance", "check_methods_subset_invariance"], "it has a memory"
    )
    check_estimator(et.Monitor(0.1), expected_failed_checks=of_order)
    pipeline = make_pipeline(StandardScaler(), et.Monitor()).fit(TRAINING)
    assert (pipeline.predict(biased(readings(50, 1), 2, 8)) == -1).all()


def test_more_sensors_than_rows_and_more_rows_than_it_learns_from():
    wide = et.fit_monitor(readings(60, sensors=200), 0.05)
    assert wide.scan(readings(500, 1, sensors=200)).alarm.mean() < 0.25
    assert wide.scan(biased(readings(50, 1, sensors=200), 7, 20)).alarm[5:].all()
    tall = et.fit_monitor(readings(400_000), robust=False)
    assert "stretches" in tall.notes[0]
    assert 0.005 < tall.scan(readings(40_000, 1)).alarm.mean() < 0.02


def test_a_run_takes_no_more_memory_as_it_goes_on():
    run, rows, sizes = et.fit_monitor(TRAINING, 0.2, n_components=2).start(), readings(20_000, 1), []
    tracemalloc.start()
    for _ in range(8):
        run.scan(rows)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert run.summary().n_events > 10_000
    assert sizes[-1] < 1.2 * sizes[1]


@BOTH
def test_results_pickle_and_keep_names_as_text(k):
    columns = ["<script>x</script>", *NAMES[1:]]
    monitor = et.Monitor(n_components=k).fit(frame(TRAINING).set_axis(columns, axis=1))
    scan = monitor.scan(frame(eventful()).set_axis(columns, axis=1))
    for result in (scan, scan.summary, monitor.model_):
        assert json.dumps(pickle.loads(pickle.dumps(result)).to_dict(), allow_nan=False) == json.dumps(
            result.to_dict()
        )
        assert "<script>" not in result.to_html() + result._repr_html_()
    assert "&lt;script&gt;x&lt;/script&gt; (frozen)" in scan.to_html()


def test_only_the_estimator_imports_scikit_learn():
    code = "import sys, eigentilt.cli.monitor; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
