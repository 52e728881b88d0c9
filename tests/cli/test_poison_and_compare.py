import json
import math

import numpy as np
import oracles
import pandas as pd
import polars as pl
import pytest
from scipy.io import mmread

X = (oracles.table_with_spectrum([30, 20, 12, 6], 25, 4) * [1, 2, 3, 4] + 100).round(2)
FRAME = pd.DataFrame(X, columns=["flow", "p", "t (°C)", "q"], index=[f"run {n}" for n in range(25)])
FRAME.insert(1, "batch", [f"00{n}" for n in range(25)])
FRAME["note"] = ["a, b", "ok"] * 12 + ["ok"]
THREATS = [
    "rank-one --budget 1",
    "any-rank --budget 1",
    "insert-rows --count 3 --radius 2",
    "delete-rows --count 2",
    "edit-row --row 3 --budget 2",
    "edit-columns --columns flow q --budget 1",
    "per-cell --tolerance 0.1,0.2,0,0.3",
]


def poison(eigentilt, source, out, threat, *options):
    result = eigentilt(
        "poison", source, "-k", 2, "--out", out, "--threat", *threat.split(), *options, "--json"
    )
    assert result.status == 0, result.err
    return json.loads(result.out)


@pytest.mark.parametrize("threat", THREATS)
@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_read_back_it_gives_the_promised_tilt_and_other_cells_are_intact(eigentilt, tmp_path, threat, name):
    source, out, options = tmp_path / "in.csv", tmp_path / name, ["--scale", "--exclude", "batch"]
    FRAME.rename_axis("name").to_csv(source)
    record = poison(eigentilt, source, out, threat, *options)
    back = (
        pl.read_csv(out, schema_overrides={"batch": pl.String}) if name == "out.csv" else pl.read_parquet(out)
    )
    assert back.columns == ["name", *FRAME.columns]
    tilt = math.degrees(
        oracles.refit_tilt(X, back.select("flow", "p", "t (°C)", "q").to_numpy(), 2, scale=True)
    )
    assert 0.1 < tilt == pytest.approx(record["achieved_deg"])
    kept = FRAME.drop(record["deleted_rows"])
    assert back.select("name", "batch", "note").rows()[: len(kept)] == list(
        kept[["batch", "note"]].itertuples(name=None)
    )
    compared = json.loads(
        eigentilt("compare", source, out, "-k", 2, *options, "--resamples", 0, "--json").out
    )
    assert compared["angles_deg"][0] == pytest.approx(tilt)


NUMBERS = FRAME.drop(columns=["batch", "note"])
HOLES = NUMBERS.mask(np.eye(25, 4, -5, dtype=bool))
LAYOUTS = {
    "excel": (
        ("\ufeffPlant 7\n\n" + NUMBERS.to_csv(sep=";", decimal=",") + "Source: log\n").replace("\n", "\r\n"),
        [],
    ),
    "blanks": (NUMBERS.to_csv(sep=" ", header=False, index=False), []),
    "R": (NUMBERS.to_csv(index_label=False), []),
    "counter": (NUMBERS.reset_index(drop=True).rename_axis("n").to_csv(), []),
    "transposed": (NUMBERS.T.to_csv(), ["--transpose"]),
    "bare transposed": (NUMBERS.T.to_csv(sep=" ", header=False, index=False), ["--transpose"]),
    "dropped": (HOLES.to_csv(), ["--missing", "drop-rows"]),
    "filled": (HOLES.to_csv(na_rep="-200"), ["--missing", "mean", "--na", "-200"]),
}


@pytest.mark.parametrize("threat", THREATS[1:5])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_layout_is_kept(eigentilt, tmp_path, layout, threat):
    (text, options), source, out = LAYOUTS[layout], tmp_path / "in.txt", tmp_path / "out.txt"
    source.write_bytes(text.encode())
    record = poison(eigentilt, source, out, threat, *options)
    assert record["exclude"] == ["n"] * (layout == "counter" and threat.startswith("delete"))
    compared = json.loads(
        eigentilt("compare", source, out, "-k", 2, *options, "--resamples", 0, "--json").out
    )
    assert compared["angles_deg"][0] == pytest.approx(record["achieved_deg"])
    before, after = text.split("\n"), out.read_bytes().decode().split("\n")
    if threat.startswith("edit") and not ("transposed" in layout or layout == "filled"):
        assert sum(old.strip(";\r") != new.strip(";\r") for old, new in zip(before, after, strict=True)) == 1
        assert after[0] == before[0]


def test_parquet_keeps_its_types(eigentilt, tmp_path):
    frame = pl.DataFrame(X.astype(np.float32)).with_columns(day=pl.date(2020, 1, pl.int_range(1, 26)))
    frame.write_parquet(tmp_path / "[in].parquet")
    poison(eigentilt, tmp_path / "[in].parquet", tmp_path / "out.parquet", THREATS[2])
    assert pl.read_parquet(tmp_path / "out.parquet")["day"][:25].equals(frame["day"])
    poison(eigentilt, tmp_path / "[in].parquet", tmp_path / "out.csv", THREATS[3])
    assert np.isin(pl.read_csv(tmp_path / "out.csv").drop("day").to_numpy(), X.astype(np.float32)).all()


@pytest.mark.parametrize(
    ("source", "out"), [("in.npy", "out.npy"), ("in.xlsx", "out.csv.gz"), ("in.npy", "out.mtx")]
)
def test_other_formats_are_poisoned(eigentilt, tmp_path, source, out):
    np.save(tmp_path / "in.npy", X)
    NUMBERS.to_excel(tmp_path / "in.xlsx")
    record = poison(eigentilt, tmp_path / source, tmp_path / out, THREATS[2])
    load = {"npy": np.load, "mtx": mmread, ".gz": lambda path: pd.read_csv(path, index_col=0).to_numpy()}[
        out[-3:]
    ]
    assert math.degrees(oracles.refit_tilt(X, load(tmp_path / out), 2)) == pytest.approx(
        record["achieved_deg"]
    )


def test_names_stay_text_in_a_spreadsheet(eigentilt, tmp_path):
    frame = NUMBERS.rename(columns={"p": "=1+1", "q": "@SUM(A1)"}, index={"run 3": "-2+3"})
    (tmp_path / "in.csv").write_text("+title\n" + frame.to_csv())
    poison(eigentilt, tmp_path / "in.csv", tmp_path / "out.csv", THREATS[0])
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines[:2] == ["'+title", ",flow,'=1+1,t (°C),'@SUM(A1)"]
    assert lines[5].startswith("'-2+3,")
    compared = eigentilt(
        "compare", tmp_path / "in.csv", tmp_path / "out.csv", "-k", 2, "--resamples", 0, "--json"
    )
    assert json.loads(compared.out)["columns"] == list(frame.columns)


def test_columns_without_names_are_never_paired_one_off(eigentilt, tmp_path):
    np.savetxt(tmp_path / "a.txt", X), np.savetxt(tmp_path / "counted.txt", np.c_[np.arange(len(X)), X])
    np.savetxt(tmp_path / "named.txt", X, header=" ".join("abcdefgh"[: X.shape[1]]))
    options = "-k", 1, "--resamples", 0, "--json"
    assert "no names" in eigentilt("compare", tmp_path / "a.txt", tmp_path / "counted.txt", *options).err
    same = eigentilt("compare", tmp_path / "named.txt", tmp_path / "counted.txt", *options)
    assert json.loads(same.out)["angles_deg"] == pytest.approx([0], abs=1e-6)


def test_tables_without_names_must_be_equally_wide(eigentilt, tmp_path):
    np.savetxt(tmp_path / "a.txt", X), np.savetxt(tmp_path / "b.txt", X[:, :3])
    assert "no names to match" in eigentilt("compare", tmp_path / "a.txt", tmp_path / "b.txt", "-k", 1).err


@pytest.mark.parametrize(
    ("encoding", "out", "message"),
    [("utf-8", "in.csv", "nothing is overwritten"), ("cp1252", "new.csv", "--encoding")],
)
def test_nothing_is_lost(eigentilt, tmp_path, encoding, out, message):
    (tmp_path / "in.csv").write_bytes(contents := NUMBERS.to_csv().encode(encoding))
    result = eigentilt(
        "poison", tmp_path / "in.csv", "-k", 2, "--out", tmp_path / out, "--threat", *THREATS[0].split()
    )
    assert result.status == 2
    assert message in result.err
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [contents]


def test_compare_names_the_row_and_the_column(eigentilt, tmp_path):
    NUMBERS.to_csv(tmp_path / "a.csv")
    changed = NUMBERS.copy()
    changed.loc["run 4", "flow"] += 150
    changed.iloc[::-1, ::-1].assign(extra=X[:, 0] ** 2).to_csv(tmp_path / "b.csv")
    words = eigentilt("compare", tmp_path / "a.csv", tmp_path / "b.csv", "-k", 1).words
    for part in (
        'one table only, and left out: "extra"',
        "more than sampling noise",
        'more than noise: "flow"',
        "pull most: run 4",
    ):
        assert part in words


@pytest.mark.parametrize(("gain", "status"), [(1, 0), (100, 1)])
def test_compare_leads_with_a_wrong_gain_and_its_gate_fails(eigentilt, tmp_path, gain, status):
    samples = np.random.default_rng(0).standard_normal((2, 400, 2)) @ [[3, 2, 1], [1, -1, 0.5]]
    a, b = (pd.DataFrame(each, columns=["p", "<q>", "r"]) for each in samples)
    a.to_csv(tmp_path / "a.csv", index=False)
    b.assign(**{"<q>": gain * b["<q>"]}).to_csv(tmp_path / "b.csv", index=False, encoding="utf-16")
    options = "compare", tmp_path / "a.csv", tmp_path / "b.csv", "-k", 1, "--scale", "--b.encoding", "utf-16"
    result = eigentilt(*options, "--fail-on-change", "--report", tmp_path / "r.html")
    assert (result.status, eigentilt(*options).status) == (status, 0)
    assert result.out.split("\n\n")[1].startswith('1 column changed by more than noise: "<q>"') == (gain > 1)
    assert "<q>" not in (page := (tmp_path / "r.html").read_text())
    assert "&lt;q&gt;" in page
    assert eigentilt(*options, "--fail-on-change", "--resamples", 0).status == 1
