import json
from pathlib import Path

import numpy as np
import pytest
from plants import readings

import eigentilt as et

STORED = Path(__file__).parent / "monitor-1"


@pytest.mark.parametrize("name", ["default", "textbook"])
def test_a_version_1_file_gives_the_verdicts_that_it_gave(name):
    scan, expected = (
        et.load_monitor(STORED / f"{name}.json").scan(STORED / "rows.csv"),
        json.loads((STORED / "verdicts.json").read_text())[name],
    )
    assert scan.score == pytest.approx(expected["score"], rel=1e-6)
    assert scan.p_value == pytest.approx(expected["p_value"], rel=1e-5)
    assert [list(each) for each in scan.sensors] == expected["sensors"]


@pytest.mark.parametrize(("n_rows", "k"), [(500, None), (40, None), (500, 2)])
def test_a_saved_monitor_comes_back_exactly(tmp_path, n_rows, k):
    monitor = et.fit_monitor(readings(n_rows), n_components=k, out=tmp_path / "m.json")
    loaded = et.load_monitor(tmp_path / "m.json")
    assert loaded.to_dict() == monitor.to_dict()
    assert np.allclose(loaded.scan(readings(99, 1)).score, monitor.scan(readings(99, 1)).score, rtol=1e-12)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda file: file.update(version=2), "version 1 only"),
        (lambda file: file.update(format="eigentilt-detector"), "not a monitor file"),
        (lambda file: file["chart"].update(limits=[float("nan")]), "limits must be"),
        (lambda file: file["chart"]["mean"].pop(), "mean must be"),
        (lambda file: file.pop("calibration"), "'calibration' is absent"),
        (lambda file: file.update(chart=[]), "damaged"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, change, cause):
    change(contents := json.loads((STORED / "default.json").read_text()))
    (tmp_path / "m.json").write_text(json.dumps(contents))
    with pytest.raises(et.InputError, match=cause):
        et.load_monitor(tmp_path / "m.json")
