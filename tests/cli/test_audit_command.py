import json
import re

import numpy as np
import oracles
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA

from eigentilt import cli


@pytest.fixture
def wine(tmp_path):
    load_wine(as_frame=True).data.to_csv(tmp_path / "wine.csv")
    return tmp_path / "wine.csv"


def test_the_certificate_is_short_and_gives_the_figures(eigentilt, wine):
    result = eigentilt("audit", wine, "-k", 5, "--scale")
    record = json.loads(eigentilt("audit", wine, "-k", 5, "--scale", "--json").out)
    assert result.out.startswith("PCA of wine.csv: k = 5, centred, standardised; 178 rows × 13 columns")
    assert len(result.out.splitlines()) <= 42
    shown = float(re.search(r"([\d.]+)% of the data's norm", result.words)[1])
    assert shown <= 100 * record["costs"][1]["share_of_norm"] < shown + 0.01  # a floor is rounded down
    assert f"Safer: k = {record['safer']['n_components']}" in result.words
    assert record["singular_values"] == pytest.approx(
        oracles.singular_values(load_wine().data, scale=True)[:9]
    )
    assert [cost["tilt_deg"] for cost in record["costs"]] == [1, 10, 30, 90]


def test_without_k_it_gives_its_rule_and_points_at_the_units(eigentilt, wine):
    words = eigentilt("audit", wine).words
    assert "Gavish and Donoho" in words
    assert 'Most of the variance is in "proline"' in words


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (oracles.table_with_spectrum([5, 3, 3, 1], 20, 6), ["-k", 2], "does not single out one subspace"),
        (
            np.c_[oracles.table_with_spectrum([5, 3, 1], 9, 3), np.ones(9)],
            ["-k", 1, "--scale"],
            'Leave out "3"',
        ),
        (oracles.table_with_spectrum([5, 3], 9, 2), ["-k", 2], "nothing can tilt it"),
    ],
)
def test_special_cases_are_said_in_words(eigentilt, tmp_path, values, options, message):
    np.savetxt(tmp_path / "table.txt", values)
    assert (
        message in eigentilt("audit", tmp_path / "table.txt", *options, "--report", tmp_path / "r.html").words
    )
    assert json.loads(eigentilt("audit", tmp_path / "table.txt", *options, "--json").out)["n_samples"] == len(
        values
    )


def test_names_stay_text_in_the_terminal(eigentilt, tmp_path):
    (tmp_path / "t.csv").write_text("\x1b[2J[red]a,b\n1,5\n4,2\n2,9\n")
    assert r'"\x1b[2J[red]a"' in eigentilt("audit", tmp_path / "t.csv").out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-k", 14], "1 to 13 components"),
        (["-k", "two"], "two"),
        (["--exclude", "x"], '"x"'),
        (["--sacle"], "sacle"),
        (["--max-tilt", 5], "needs a threat"),
        (["--budget", 5], "belongs to a threat"),
        (["--threat", "magic"], "rank-one"),
        (["--threat", "insert-rows", "--count", 3], "--count and --radius"),
        (["--threat", "edit-columns", "--columns", "x", "--budget", 1], '"x"'),
        (["--threat", "edit-row", "--row", 178, "--budget", 1], "no row 178"),
        (["--threat", "per-cell", "--tolerance", "1,2"], "2 tolerances for 13"),
        (["--report", "wine.csv"], ".html"),
    ],
)
def test_unusable_input_gets_one_line_and_status_2(eigentilt, wine, options, message):
    result = eigentilt("audit", wine, *options)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err


def test_the_plant_data(eigentilt, shared_data):
    result = eigentilt("audit", shared_data / "tables" / "d00_te.dat", "-k", 9, "--scale", "--json")
    values = json.loads(result.out)["singular_values"]
    assert [values[0], values[8], values[9]] == pytest.approx([84.617372, 38.542190, 36.340185], abs=1e-6)


def test_rows_and_columns_go_by_the_users_names(eigentilt, tmp_path):
    frame = load_wine(as_frame=True).data.rename(index="cask {}".format)
    frame.loc["cask 7"] *= 4
    frame.to_csv(tmp_path / "wine.csv")
    result = eigentilt("audit", tmp_path / "wine.csv", "-k", 2, "--scale")
    exposure = json.loads(eigentilt("audit", tmp_path / "wine.csv", "-k", 2, "--scale", "--json").out)[
        "exposure"
    ]
    assert "if one is lost: cask 7" in result.words
    assert {"position": 7, "label": "cask 7"} in exposure["suspect_rows"]
    assert sorted(column["label"] for column in exposure["dead_columns"]) == sorted(frame.columns)


def test_the_gate_is_decided_by_the_bound(eigentilt, wine):
    options = [
        "audit",
        wine,
        "-k",
        2,
        "--scale",
        "--threat",
        "per-cell",
        "--tolerance",
        0.01,
        "--resamples",
        0,
    ]
    attack = json.loads(eigentilt(*options, "--json").out)["attack"]
    limits = 1.01 * attack["bound_deg"], 0.99 * attack["bound_deg"], 0.99 * attack["achieved_deg"]
    results = [eigentilt(*options, "--max-tilt", limit) for limit in limits]
    assert [result.status for result in results] == [0, 1, 1]
    for result, words in zip(results, ("Passed", "no attack was found", "an attack exceeds"), strict=True):
        assert words in result.words


def test_the_report_is_one_page_and_names_stay_text(eigentilt, tmp_path):
    frame = load_wine(as_frame=True).data.rename(index="<i>{}".format, columns="<u>${}^".format)
    frame.to_csv(tmp_path / "t.csv")
    assert (
        eigentilt("audit", tmp_path / "t.csv", "-k", 2, "--scale", "--report", tmp_path / "r.html").status
        == 0
    )
    page = (tmp_path / "r.html").read_text()
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 12
    assert "&lt;u&gt;$proline^" in page
    assert not re.search(r"<u>|<i>\d", page)


@pytest.mark.parametrize(
    ("spreads", "n_samples", "answer"),
    [
        ([9, 3, 3, 1], 500, "The first component holds, to 1."),
        ([1, 1, 1, 1], 30, "k = 2 does not hold: "),
        ([9, 1.1, 1, 0.1], 2000, "k = 2 is borderline"),
        ([9, 3, 1, 1], 2000, "k = 2 holds against chance, which tilts the components by less than 10°."),
        ([300, 3, 1, 1], 2000, "but not against 1 forged row."),
    ],
)
def test_whether_k_holds_is_said_first(eigentilt, tmp_path, spreads, n_samples, answer):
    """Two components of spreads a and b mix by about ab / (a² − b²) / √n radians between samples."""
    np.save(tmp_path / "t.npy", np.random.default_rng(0).standard_normal((n_samples, 4)) * spreads)
    assert answer in " ".join(eigentilt("audit", tmp_path / "t.npy", "-k", 2).out.split("\n\n")[1].split())


@pytest.mark.parametrize(
    "options", ["-k 2.5", "-k 1.0", "--threat delete-rows --count 1.5", "--resamples 0.4"]
)
def test_a_fraction_is_never_rounded(eigentilt, wine, options):
    result = eigentilt("audit", wine, *options.split())
    assert (result.status, result.out) == (2, "")
    assert "whole number" in result.err


def test_a_fraction_below_one_is_a_share(eigentilt, wine):
    options = "-k 0.95 --scale --threat delete-rows --count 0.05 --max-tilt 1 --resamples 0 --json"
    result = eigentilt("audit", wine, *options.split())
    record = json.loads(result.out)
    assert (
        record["n_components"]
        == PCA(0.95).fit(oracles.seen_by_pca(load_wine().data, scale=True)).n_components_
    )
    assert (record["attack"]["threat"]["count"], result.status) == (9, 1)


def test_suspects_lead_and_are_left_out_of_the_cleaned_table(eigentilt, tmp_path):
    frame = load_wine(as_frame=True).data.rename(index="=cask {}".format).assign(maker="Ada")
    frame.loc["=cask 7", "ash"] += 100 * frame["ash"].std()
    frame.to_csv(tmp_path / "t.csv")
    files = "--cleaned", tmp_path / "clean.csv", "--row-statistics", tmp_path / "rows.csv"
    result = eigentilt("audit", tmp_path / "t.csv", "-k", 3, "--scale", *files)
    assert result.out.split("\n\n")[1].startswith("1 suspect row turns this fit by")
    cleaned, rows = pd.read_csv(tmp_path / "clean.csv", index_col=0), pd.read_csv(tmp_path / "rows.csv")
    assert (
        cleaned.to_numpy().tolist()
        == pd.read_csv(tmp_path / "t.csv", index_col=0).drop("=cask 7").to_numpy().tolist()
    )
    assert rows.loc[rows["suspect"], ["row", "kind"]].to_numpy().tolist() == [["'=cask 7", "bad leverage"]]
    assert "nothing is overwritten" in eigentilt("audit", tmp_path / "t.csv", *files).err


def test_a_response_is_no_feature_and_gives_each_attack_an_error(eigentilt, wine):
    options = "--response alcohol --scale --threat edit-columns --columns hue,ash --budget 3 --resamples 0"
    record = json.loads(eigentilt("audit", wine, *options.split(), "--json").out)
    assert (record["n_features"], record["left_out"]["alcohol"]) == (12, "the response")
    assert f"to {record['attack_error']:.3g}." in eigentilt("audit", wine, *options.split()).words


def test_a_crash_is_not_a_failed_gate(monkeypatch, capsys):
    monkeypatch.setattr(cli, "run", lambda _: 1 / 0)
    with pytest.raises(SystemExit, match="70"):
        cli.main()
    assert "ZeroDivisionError" in capsys.readouterr().err
