import re
import runpy
from pathlib import Path

import numpy as np
import oracles
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(scope="module")
def figure_1():
    return runpy.run_path(str(EXAMPLES / "li_lai_cui_figure_1.py"))


def test_figure_1_has_the_papers_curves(figure_1):
    curves, ratios = figure_1["curves"](), np.minimum(figure_1["RATIOS"], 1)
    assert curves["optimal"] == pytest.approx(np.degrees(np.arcsin(ratios)))
    assert curves["adPCA"][:10] == pytest.approx(np.degrees(np.arcsin(ratios[:10] ** 2)) / 2)
    assert (curves["random, largest"] <= curves["optimal"]).all()
    assert (curves["random, largest"][:9] > 0.8 * curves["optimal"][:9]).all()
    assert (curves["random, mean"] < 0.4 * curves["optimal"]).all()


def test_its_random_tilts_are_those_of_refits_and_of_the_papers_basis_update(figure_1):
    random = np.random.default_rng(1)
    X = random.standard_normal((5, 3)) @ random.standard_normal((3, 5))
    weights, patterns = random.standard_normal((2, 50, 5))
    refits = [
        oracles.refit_tilt(X, X + np.outer(*pair), 3, center=False)
        for pair in zip(weights, patterns, strict=True)
    ]
    assert figure_1["tilts_after"](X, weights, patterns) == pytest.approx(refits)

    # The update holds while the rank stays 3: cos θ = |ω|/|g|, in the notation of their section 3.1.
    U, values, Vt = (part[..., :3] if at < 2 else part[:3] for at, part in enumerate(np.linalg.svd(X.T)))
    b = random.standard_normal((50, 3))
    w = -b / values
    omega = (1 - (patterns @ U * w).sum(axis=1)) / np.linalg.norm(patterns - patterns @ U @ U.T, axis=1)
    expected = np.arctan2(np.linalg.norm(w, axis=1), np.abs(omega))
    assert figure_1["tilts_after"](X, b @ Vt, patterns) == pytest.approx(expected)


def test_forged_rows_blind_the_plant_monitor_and_robust_pca_restores_it(shared_data):
    rates = runpy.run_path(str(EXAMPLES / "plant_monitor.py"))["alarm_rates"](shared_data / "tables")
    assert rates["forged to hide a valve"]["fault 4"] < 0.3 < 0.9 < rates["clean"]["fault 4"]
    assert rates["forged to hide a valve, with RobustPCA"] == pytest.approx(rates["clean"], abs=0.05)


def test_the_digits_detector_catches_attacks_and_its_file_names_the_witness(tmp_path, capsys):
    runpy.run_path(str(EXAMPLES / "own_classifier.py"))["main"](tmp_path)
    figures = re.findall(r"catches (\d+)% .* at ([\d.]+)% false", capsys.readouterr().out)
    assert [int(caught) >= 90 and float(alarms) <= 12 for caught, alarms in figures] == [True, True]
    assert "digits-witness" in (tmp_path / "detector.json").read_text()
