"""What every result of the table calls can do, and the examples in their docstrings."""

import doctest
import json
import pickle
import threading

import joblib
import numpy as np
import pytest
from sklearn.datasets import load_wine

import eigentilt as et
from eigentilt.report.audit import audit_page

WINE = load_wine(as_frame=True).data.rename(columns="<{}>".format)
CALLS = {
    "audit": lambda X, _: et.audit(X, 2, scale=True, threat=et.DeleteRows(2), resamples=20),
    "worst_tilt": lambda X, _: et.worst_tilt(X, 2, et.EditColumns(["<ash>"], 1.0)),
    "least_budget": lambda X, _: et.least_budget(X, 2, et.EditRow(3, 1.0), 0.1),
    "compare": lambda X, _: et.compare(X, WINE[:90], 2, resamples=20),
    "outlier_map": lambda X, _: et.audit(X, 2, resamples=0).outlier_map(),
    "poison": lambda _, file: et.poison(file, 2, et.DeleteRows(2), file.with_name("out.csv")),
}


@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize("name", CALLS)
def test_a_result_prints_converts_and_is_stored(name, from_file, tmp_path):
    WINE.to_csv(file := tmp_path / "wine.csv", index=False)
    result = CALLS[name](file if from_file else WINE, file)
    record = json.dumps(result.to_dict(), allow_nan=False)
    assert len(str(result).splitlines()) <= 25
    assert "<ash>" not in result._repr_html_()
    joblib.dump(result, tmp_path / "result")
    file.unlink()
    for copy in (pickle.loads(pickle.dumps(result)), joblib.load(tmp_path / "result")):
        assert (json.dumps(copy.to_dict()), str(copy)) == (record, str(result))
    assert copy.to_html().startswith("<!doctype html>")


@pytest.mark.parametrize("public", [*(getattr(et, name) for name in et.__all__), audit_page])
def test_the_examples_run(public, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tests = doctest.DocTestFinder().find(public, globs={"audit_page": audit_page})
    assert sum(doctest.DocTestRunner().run(test).failed for test in tests) == 0
    assert ">>>" in public.__doc__


def test_two_threads_audit_at_the_same_time():
    meeting = threading.Barrier(2, timeout=30)

    class Waiting(et.RankOne):
        def _bound(self, fit):
            meeting.wait()
            return super()._bound(fit)

    X = np.random.default_rng(0).standard_normal((50, 4))
    calls = (joblib.delayed(et.audit)(X, 1, threat=Waiting(0.1), resamples=0) for _ in range(2))
    first, second = joblib.Parallel(2, prefer="threads")(calls)
    assert first.attack.bound == second.attack.bound > 0
