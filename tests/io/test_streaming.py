"""A file read in many pieces and kept on disk gives what pandas reads at once. The limits are shrunk."""

import json
import os
import tracemalloc

import numpy as np
import oracles
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from eigentilt import InputError
from eigentilt.cli import run
from eigentilt.io.tables import read_table

VALUES = oracles.table_with_spectrum([300, 200, 90, 20], 3000, 4).round(4)
FRAME = pd.DataFrame(VALUES, columns=list("abcd")).assign(note=[f"run {row}" for row in range(3000)])


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr("eigentilt.io.tables.text.BYTES_PER_PIECE", 9973)
    monkeypatch.setattr("eigentilt.io.tables.store.MOST_IN_MEMORY", 30_000)
    monkeypatch.setattr("eigentilt.matrices.passes.LARGE_CELLS", 1000)
    monkeypatch.setattr("eigentilt.io.tables.reading.WIDE_CELLS", 1000)


def saved(tmp_path, text, encoding="utf-8"):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    return tmp_path / "t.csv"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "options", [{}, {"sep": ";", "decimal": ",", "lineterminator": "\r\n"}, {"sep": " "}]
)
def test_values_and_names_cross_the_pieces(tmp_path, options, encoding):
    table = read_table(
        saved(tmp_path, "Title\n" + FRAME.to_csv(index_label="n", **options), encoding), encoding=encoding
    )
    assert not isinstance(table.values, np.ndarray)
    assert np.array_equal(table.values[:, :], VALUES)
    assert table.left_out == {"n": "row counter", "note": "text"}
    assert table.rows.every.names.to_list() == list(FRAME["note"])
    assert table.rows.every.places.tolist() == list(range(3000))


def test_no_piece_ends_inside_a_quoted_cell(tmp_path):
    text = FRAME.assign(note='two\nlines, and a "quote"').to_csv(index=False)
    assert np.array_equal(read_table(saved(tmp_path, text)).values[:, :], VALUES)


@pytest.mark.parametrize(
    ("late", "message"),
    [
        ("1,oops,3,4,x", 'line 3003, column "b" holds "oops"'),
        ("1,2,-inf,4,x", 'line 3003, column "c" holds "-inf"'),
        ("1,2,3,4,x,6", "line 3003 has more cells"),
        ("1,2,3,4,Total", "line 3003 is labelled as a summary"),
    ],
)
def test_a_late_fault_is_named(tmp_path, late, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(tmp_path, f"{FRAME.to_csv(index=False)}\n{late}\n"))


def test_late_decimal_commas_cast_doubt_on_early_points(tmp_path):
    with pytest.raises(InputError, match=r'column "a" holds numbers such as 1\.234.*--decimal'):
        read_table(saved(tmp_path, "a;b\n1.250;2\n" + "7;3\n5;4\n" * 5000 + "8;0,5\n"))


@pytest.mark.parametrize("missing", ["drop-rows", "drop-columns", "mean", "transposed"])
def test_the_audit_is_that_of_the_table_that_pandas_makes(tmp_path, capsys, missing):
    holes = FRAME.drop(columns="note").mask(np.random.default_rng(0).random(VALUES.shape) < [0, 0.1, 0, 0])
    expected = {
        "drop-rows": holes.dropna(),
        "drop-columns": holes.dropna(axis=1),
        "mean": holes.fillna(holes.mean()),
        "transposed": holes.dropna().T,
    }[missing]
    options = (
        ["--transpose", "--missing", "drop-columns"] if missing == "transposed" else ["--missing", missing]
    )
    path = saved(tmp_path, holes.to_csv(index=False))
    assert run(["audit", str(path), "-k", "1", "--resamples", "2", "--json", *options]) == 0
    record = json.loads(capsys.readouterr().out)
    assert record["singular_values"][:3] == pytest.approx(oracles.singular_values(expected)[:3], rel=1e-9)
    row = record["exposure"]["influential_rows"][0]
    name = expected.index[row["position"]]
    assert row["label"].startswith(name if missing == "transposed" else f"line {name + 2}")


def test_memory_does_not_grow_with_the_rows(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("eigentilt.io.tables.binary.CELLS_PER_PIECE", 2**17)
    monkeypatch.setattr("eigentilt.subspace.bounds.row_profile.MOST_RANKED", 2**14)
    peaks = []
    for n_samples in (500_000, 2_000_000):
        np.save(tmp_path / "t.npy", np.random.default_rng(0).standard_normal((n_samples, 4)) * [2, 1.9, 1, 1])
        tracemalloc.start()
        with threadpool_limits(1):
            assert run(["audit", str(tmp_path / "t.npy"), "-k", "1"]) == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 4 * 1_500_000


def with_notes(notes):
    lines = FRAME.to_csv(index=False).splitlines()
    for row, note in notes.items():
        lines[row + 1] = lines[row + 1].replace(f"run {row}", note)
    return "\n".join(lines)


@pytest.mark.parametrize("rows", [(0, 1), (2000, 2001), (2000, 2005), (700, 2900), (2998,)])
@pytest.mark.parametrize("note", ['"', '"big pipe'])
def test_stray_quotes_never_swallow_rows(tmp_path, note, rows):
    with pytest.raises(InputError, match=f"line {rows[0] + 2} has a quotation mark"):
        read_table(saved(tmp_path, with_notes(dict.fromkeys(rows, note))))


def test_a_stray_quote_in_a_title_swallows_no_rows(tmp_path):
    with pytest.raises(InputError, match="line 1 has a quotation mark"):
        read_table(saved(tmp_path, '"Plant 4\n' + with_notes({5: '6"'})))


@pytest.mark.parametrize("rows", [(2000,), (2000, 2005), range(3000)])
def test_inch_marks_are_text(tmp_path, rows):
    table = read_table(saved(tmp_path, with_notes(dict.fromkeys(rows, 'a 5" pipe'))))
    assert np.array_equal(table.values[:, :], VALUES)
    assert table.rows.every.names[2000] == 'a 5" pipe'


def test_lines_are_counted_through_quoted_line_breaks(tmp_path):
    text = with_notes(dict.fromkeys(range(0, 3000, 7), '"valve 3,\n\nshut"')) + "\n1,oops,3,4,x"
    with pytest.raises(InputError, match=f'line {len(text.splitlines())}, column "b"'):
        read_table(saved(tmp_path, text))


@pytest.mark.parametrize("word", ["NA", "#N/A", "null", "Bad"])
def test_words_for_missing_cells_leave_labels_and_rows_as_they_are(tmp_path, word):
    frame = FRAME.copy()
    frame.loc[[2, 1500], "b"], frame.loc[2000, list("abcd")], frame.loc[1501, "note"] = np.nan, np.nan, "NA"
    path = saved(tmp_path, frame.to_csv(index=False, na_rep=word))
    table = read_table(path, na=["Bad"], missing="drop-rows")
    assert np.array_equal(table.values[:, :], np.delete(VALUES, [2, 1500, 2000], axis=0))
    assert table.rows.every.names.to_list() == list(frame.dropna()["note"])
    assert table.notes == ("3 rows with missing cells were dropped",)


def test_a_line_of_nothing_but_na_is_a_missing_row(tmp_path):
    lines = FRAME[list("abcd")].to_csv(index=False).split("\n")
    lines[2000] = "NA,NA,NA,NA"
    with pytest.raises(InputError, match="1 empty or missing cells of 3,000, the first in line 2001"):
        read_table(saved(tmp_path, "\n".join(lines)))


@pytest.mark.parametrize(("line", "count"), [("1 2  3", 3), ("1 2 3", 3), ("1 2 3 4 5", 5)])
def test_a_late_line_of_another_width_between_blanks_is_named(tmp_path, line, count):
    lines = FRAME[list("abcd")].to_csv(index=False, sep=" ").split("\n")
    lines[2000] = line
    with pytest.raises(InputError, match=f"line 2001 has {count} blank-separated"):
        read_table(saved(tmp_path, "\n".join(lines)))


def test_parquet_that_is_read_a_few_columns_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr("eigentilt.io.tables.binary.BYTES_AT_ONCE", 50_000)
    monkeypatch.setattr("eigentilt.io.tables.binary.CELLS_PER_PIECE", 4000)
    FRAME.to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert table.columns == list("abcd")
    assert np.array_equal(table.values[:, :], VALUES)


def test_points_among_decimal_commas_are_fine_in_dates_only(tmp_path):
    lines = FRAME.assign(note="24.12.2026").to_csv(index=False, sep=";", decimal=",").split("\n")
    assert np.array_equal(read_table(saved(tmp_path, "\n".join(lines))).values[:, :], VALUES)
    lines[2000] = "1,5;1.234;2,5;3,5;24.12.2026"
    with pytest.raises(InputError, match=r'line 2001, column "b" holds "1\.234"'):
        read_table(saved(tmp_path, "\n".join(lines)))


def test_row_names_that_look_like_numbers_stay_as_they_are(tmp_path):
    names = ["007", "1.10", "NA", "12345678901234567891", "1E5"]
    path = saved(tmp_path, pd.DataFrame(VALUES[:5], names, list("abcd")).to_csv())
    assert read_table(path).rows.every.names.to_list() == names


def test_one_late_comma_does_not_outvote_the_points(tmp_path):
    path = saved(tmp_path, "a;b;c\n" + "1.5;2.25;NA\n" * 600 + "NA;1.5;2.345\n1.5;2.5;1,5\n")
    assert read_table(path, missing="mean").values[:, :][-2:, 2].tolist() == [2.345, 1.5]


@pytest.mark.parametrize(
    ("last", "exclude"), [("1.5;2.5;1,5", []), ("1.5;2.5;1,5\n" * 700, ["c"])], ids=["one", "excluded"]
)
def test_commas_that_settle_nothing_cost_a_pipe_no_second_reading(last, exclude):
    reader, writer = os.pipe()
    with os.fdopen(writer, "w") as file:
        file.write("a;b;c\n" + "1.5;2.25;3.5\n" * 600 + last + "\n")
    with os.fdopen(reader):
        assert read_table(f"/dev/fd/{reader}", exclude=exclude).values[:, :][-1, :2].tolist() == [1.5, 2.5]
