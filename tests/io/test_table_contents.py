"""Which cells are numbers, and which rows and columns are data. Each file is made from known values."""

import pickle
from decimal import Decimal

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from eigentilt import InputError
from eigentilt.io.tables import read_table, write_table
from eigentilt.io.tables.dialect import find_dialect, split_rows

X = (np.random.default_rng(0).standard_normal((12, 4)) * [5, 3, 1, 0.4] + [50, 20, 10, 5]).round(2)
FRAME = pd.DataFrame(X, [f"r{row}" for row in range(12)], list("abcd")).rename_axis("name")
NAMED, BARE = FRAME.to_csv(header=False), FRAME.to_csv(header=False, index=False)
GAPS = [3, 4, 8, 9, 15, 16, 23, 42, 43, 50, 61, 77]
MONEY = np.array([1284000, 987, 1939, -12500, 5, 2000, 731, 45100, 999999, 1001, 0, -3])


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_text(text, "utf-8")
        return read_table(tmp_path / "t.csv", **options)

    return read


def line(*cells):
    return ",".join(map(str, cells)) + "\n"


def german(text):
    return text.translate(str.maketrans(",.", ".,"))


FORMS = {
    "thousands": "{:,}".format,
    "thousands and cents": "{:,.2f}".format,
    "dollars": lambda value: f"{'-' if value < 0 else ''}${abs(value):,}",
    "accounts": lambda value: f"(${-value:,.2f})" if value < 0 else f"${value:,.2f} ",
    "euros": "{:,.2f} €".format,
    "percent": "{}%".format,
    "narrow blanks": lambda value: f"{value:_}".replace("_", "\u202f"),
    "Swiss": lambda value: f"CHF {value:_.2f}".replace("_", "'"),
    "Fortran": lambda value: f"{value:.8E}".replace("E", "D"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("separator", [",", "\t", ";"])
def test_formatted_numbers_are_read_and_written(read, tmp_path, form, separator):
    text = FRAME.assign(e=list(map(FORMS[form], MONEY))).to_csv(sep=separator)
    table = read(german(text) if separator == ";" and form != "dollars" else text)
    assert np.array_equal(table.values, np.c_[X, MONEY])
    (values := table.values.copy())[1] += 0.125
    assert write_table(table, tmp_path / "out.csv", values=values) == []
    assert np.array_equal(read_table(tmp_path / "out.csv").values, values)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('a,b\n"1,234",2.5\n"2,000",7', [[1234, 2.5], [2000, 7]]),
        ('a,b\n"1,234",2\n987,7', [[1234, 2], [987, 7]]),
        ("a;b\n1.250;0,5\n980;0,7", [[1250, 0.5], [980, 0.7]]),
        ("a;b\n1,250;0,5\n2,125;0,7", [[1.25, 0.5], [2.125, 0.7]]),
        ("a;b\n1.250;5\n2.125;7", [[1.25, 5], [2.125, 7]]),
    ],
)
def test_the_other_cells_say_what_a_mark_means(read, text, values):
    assert read(text).values.tolist() == values


def test_the_decimal_mark_can_be_given(read):
    assert read("a;b\n1,234;5\n2,500;7", decimal="point").values.tolist() == [[1234, 5], [2500, 7]]
    assert read("a;b\n1.234;5\n2.500;7", decimal="comma").values.tolist() == [[1234, 5], [2500, 7]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n12%,1\n0.15,5\n9%,2", 'line 2, column "a" holds "12%" among numbers without'),
        (FRAME.assign(b=FRAME["b"].map("{}M".format)).to_csv(), 'column "b" holds'),
        (FRAME.assign(b=[f"{gap} kg" for gap in GAPS]).to_csv(), 'column "b" holds "3 kg"'),
        (FRAME.assign(b=["ND"] * 8 + [1, 2, 5, 7]).to_csv(), 'column "b" holds "ND"'),
        ("a,b,c,d\n" + line(*["<0.1"] * 4) * 3 + BARE, 'line 2, column "a" holds "<0.1"'),
        ("a,b,c,d\n" + line(*["Calibrating"] * 4) * 2 + BARE, 'line 2, column "a" holds "Calibrating"'),
        ("name,a,b,c,d\nr99,shut,shut,shut,shut\n" + NAMED, 'line 2, column "a" holds "shut"'),
        (FRAME.to_csv() + "r12,NA,NA,NA,NA\n", "1 empty or missing cells of 13"),
        (FRAME.to_csv() + "r12,,,,\nSource: the plant", "1 empty or missing cells of 13"),
        ("name,a,b,c,d\nr99,,,,\n" + NAMED, "1 empty or missing cells of 13"),
        (FRAME.to_csv() + "Total,1,2,3,4", '--exclude-row "line 14" or --include-row "line 14"'),
        ("1043,1007,1120,1066\n" + BARE, "--header or --no-header"),
        (
            "a,b,c,d\n900,902,904,906\n" + (-FRAME[list("badc")]).to_csv(header=False, index=False),
            "--header-rows",
        ),
    ],
)
def test_what_the_file_leaves_open_is_asked(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("head", "names"),
    [
        ("gene,1043,1007,1120,1066", "1043|1007|1120|1066"),
        ("country,2001,2002,2003,2004", "2001|2002|2003|2004"),
        ("name,a,b,c,d\n----,---,---,---,---", "a|b|c|d"),
        ("Date,0.5,2,10,30", "0.5|2|10|30"),
        ("oil,octane,900,902,904", "octane|900|902|904"),
        (",Inlet,,Outlet,\nname,T,P,T,P", "Inlet T|Inlet P|Outlet T|Outlet P"),
        (",A,A,B,B\n,x,y,x,y\nname,,,,", "A x|A y|B x|B y"),
        ("name,fat,NIR,,\n,,900 nm,902 nm,904 nm", "fat|NIR 900 nm|NIR 902 nm|NIR 904 nm"),
        ("name,abs,abs,abs,abs\nnm,900,902,904,906", "abs 900|abs 902|abs 904|abs 906"),
        ("name,a,b,c,d\n,900,902,904,906", "a|b|c|d"),
        ("sample,900,902,904,906\n,nm,nm,nm,nm", "900|902|904|906"),
        ("name,a,b,c,d\n-,%,%,-,1/s\ntext,flow,flow,ratio,speed", "a|b|c|d"),
    ],
)
def test_headers_of_numbers_and_of_several_rows(read, head, names):
    table = read(f"{head}\n{NAMED}")
    assert (table.columns, table.values.tolist()) == (names.split("|"), X.tolist())


def test_the_rows_of_a_header_can_be_given(read):
    text = "a,b,c,d\n900,902,904,906\n" + BARE
    assert np.array_equal(read(text, header_rows=2).values, X)
    assert len(read(text, header_rows=1).values) == 13
    assert np.array_equal(read(",In,,Out,\nname,T,P,T,P\n" + NAMED, header_rows=2).values, X)
    assert np.array_equal(read("Plant 4,,,\na,b,c,d\nkg,1,m,%\n" + BARE, header_rows=2).values, X)


def test_a_first_sample_is_never_taken_for_a_header(read):
    random = np.random.default_rng(0)
    for _ in range(40):
        values = random.normal(size=(9, 4)).round(3)
        values[0].sort()
        assert len(read(pd.DataFrame(values, columns=list("TTPP")).to_csv()).values) == 9


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("rownames", GAPS, "row names"),
        ("Unnamed: 0", GAPS[::-1], "row names"),
        ("SampleID", np.roll(GAPS, 5), "identifier"),
        ("Sample", np.roll(GAPS, 5), "identifier"),
        ("subject", [1, 2, 3] * 4, "identifier"),
        ("No.", GAPS, "row counter"),
        ("nm", np.arange(900, 924, 2), "row counter"),
        ("Time (s)", np.array(GAPS) / 7, "time"),
        ("elapsed_min", GAPS, "time"),
        ("Year", [2001, 2002, 2005] * 4, "time"),
        ("NO", np.array(GAPS) / 7, None),
        ("NO", GAPS, None),
        ("T", GAPS, None),
        ("survival time", np.roll(GAPS, 5), None),
        ("lipid", np.roll(GAPS, 5), None),
    ],
)
def test_identifiers_and_times_are_labels_unless_the_user_says_otherwise(read, name, cells, reason):
    text = FRAME.set_axis(pd.Index(cells, name=name)).to_csv()
    assert read(text).left_out == ({name: reason} if reason else {})
    assert np.array_equal(read(text, include=[name]).values, np.c_[cells, X])


@pytest.mark.parametrize("cells", [["rich"] * 11 + ["100%"], ["5 mg", "10 mg"] * 6, [*"ABCDEFGHIJ", 7, 9]])
def test_categories_with_numbers_are_labels(read, cells):
    assert read(FRAME.assign(kind=cells).to_csv()).left_out == {"name": "text", "kind": "text"}


def test_time_stamps_name_the_rows(read):
    text = FRAME.reset_index(drop=True).assign(day="2024-05-01", at=[f"{n}:30" for n in range(12)]).to_csv()
    assert read(text).labels.row(3) == "2024-05-01 3:30"
    assert read(FRAME.set_axis(pd.Index(GAPS, name="Time (s)")).to_csv()).labels.row(2) == "8"


TOTAL, MEAN, SD = X.sum(axis=0).round(2), X.mean(axis=0).round(2), X.std(axis=0).round(2)
HALVES = np.split(np.array(NAMED.splitlines(keepends=True)), 2)
SUMMARIES = {
    "total first": ("name,a,b,c,d\n" + line("Total", *TOTAL) + NAMED, "Total"),
    "several": (
        FRAME.to_csv() + line("Min", *X.min(0)) + line("Avg", *MEAN) + line("SD", *SD),
        "Min, Avg, SD",
    ),
    "extremes": (FRAME.to_csv() + line("Min", *X.min(0)) + line("Max", *X.max(0)), "Min, Max"),
    "one extreme": (FRAME.to_csv() + line("Max", *X.max(0)), "Max"),
    "described": (FRAME.to_csv() + FRAME.describe().to_csv(header=False), "count, mean, std, min, 25%"),
    "with more words": (FRAME.to_csv() + line("Average (n=12)", *MEAN.round(1)), "Average (n=12)"),
    "median": (FRAME.to_csv() + line("Median", *np.median(X, axis=0)) + "Source: the plant", "Median"),
    "in German": (FRAME.to_csv() + line("Mittelwert", *MEAN), "Mittelwert"),
    "bare mean": ("a,b,c,d\n" + BARE + line(*MEAN) + line(*SD), "line 14, line 15"),
    "bare total": ("a,b,c,d\n" + BARE + line(*TOTAL), "line 14"),
    "bare total first": ("a,b,c,d\n" + line(*TOTAL) + BARE, "line 2"),
    "under years": (FRAME.set_axis(pd.Index(GAPS, name="year")).to_csv() + line("Total", *TOTAL), "Total"),
    "under a counter": (FRAME.set_axis(pd.RangeIndex(12, name="n")).to_csv() + line(66, *TOTAL), "66"),
    "subtotals": (
        "name,a,b,c,d\n"
        + "".join(
            [*HALVES[0], line("East Total", *X[:6].sum(0)), *HALVES[1], line("West Total", *X[6:].sum(0))]
        )
        + line("Grand Total", *TOTAL),
        "East Total, West Total, Grand Total",
    ),
}


@pytest.mark.parametrize(("text", "named"), SUMMARIES.values(), ids=SUMMARIES)
def test_summaries_are_named_and_left_out(read, tmp_path, text, named):
    table = read(text)
    assert np.array_equal(table.values, X)
    assert named in table.notes[-1]
    for out in (tmp_path / "out.csv", tmp_path / "out.parquet"):
        write_table(table, out, values=X * 1.5)
        assert np.array_equal(read_table(out).values, X * 1.5)


def test_a_guess_about_a_row_can_be_overruled(read, tmp_path):
    text = FRAME.to_csv() + line("Mean", *MEAN)
    for name in ("Mean", "line 14"):
        table = read(text, include_rows=[name])
        assert np.array_equal(table.values, [*X, MEAN])
        write_table(table, out := tmp_path / f"{name}.csv", without_rows=[0])
        assert len(pd.read_csv(out)) == 12
    assert np.array_equal(
        read(text.replace(str(MEAN[0]), "?"), exclude_rows=["Mean", "line 2"]).values, X[1:]
    )
    with pytest.raises(InputError, match='no row "Meen"'):
        read(text, include_rows=["Meen"])


@pytest.mark.parametrize(
    "labels",
    [
        [*"ABCDEFGHIJK", "Max"],
        [*"ABCDEFGHIJK", "SD"],
        ["good", "average"] * 6,
        [*"ABCDEFGHIJ", "Total fat", "Total salt"],
    ],
)
def test_samples_that_are_called_like_summaries_stay(read, labels):
    assert np.array_equal(read(FRAME.set_axis(labels).to_csv()).values, X)


def test_the_centre_of_a_design_is_a_sample(read):
    corners = "".join(line(a, b, c) for a in (140, 160) for b in (20, 10) for c in (1, 3))
    assert len(read("heat,feed,speed\n" + corners + line(150, 15, 2)).values) == 9


def test_a_column_of_totals_is_no_sample_of_a_transposed_table(read):
    table = read(FRAME.T.assign(Total=TOTAL).to_csv(), transpose=True)
    assert np.array_equal(table.values, X)


@pytest.mark.parametrize(
    "column",
    [
        pa.array(pd.date_range("2024-05-01", periods=12, tz="+05:30")),
        pa.array(pd.period_range("2024-05", periods=12, freq="M").array),
        pa.array([Decimal(gap) / 8 for gap in GAPS], pa.decimal256(50, 3)),
    ],
    ids=["time zone", "period", "long decimal"],
)
def test_rare_parquet_types_in_a_file_without_an_extension(tmp_path, column):
    pq.write_table(pa.table(FRAME.to_dict("list") | {"x": column}), tmp_path / "000000_0", row_group_size=5)
    expected = np.c_[X, np.array(GAPS) / 8] if pa.types.is_decimal(column.type) else X
    assert np.array_equal(read_table(tmp_path / "000000_0").values, expected)
    write_table(read_table(tmp_path), tmp_path / "out.parquet", without_rows=[0])
    assert np.array_equal(read_table(tmp_path / "out.parquet").values, expected[1:])


@pytest.mark.parametrize(
    ("log", "kind"), [(".hoodie/a.commit", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")]
)
def test_folders_that_keep_old_versions_are_refused(tmp_path, log, kind):
    (tmp_path / "data").mkdir(), (tmp_path / log).parent.mkdir(), (tmp_path / log).touch()
    FRAME.to_parquet(tmp_path / "data" / "a.parquet")
    for folder in (tmp_path, tmp_path / "data"):
        with pytest.raises(InputError, match=kind):
            read_table(folder)


def test_a_cell_far_from_the_table_is_named(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx", engine="xlsxwriter") as book:
        FRAME.to_excel(book, sheet_name="good"), FRAME.to_excel(book, sheet_name="bad")
        book.sheets["bad"].write("T1048576", "x")
    assert np.array_equal(read_table(tmp_path / "t.xlsx", sheet="good").values, X)
    with pytest.raises(InputError, match="reaches to T1048576"):
        read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize("is_large", [False, True])
def test_a_table_and_its_labels_can_be_pickled(read, tmp_path, monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr("eigentilt.io.tables.store.MOST_IN_MEMORY", 0)
        monkeypatch.setattr("eigentilt.matrices.passes.LARGE_CELLS", 0)
    table = read(FRAME.to_csv() + "r3,NA,1,2,3\n" + line("Sum", *(TOTAL + np.arange(4))), missing="mean")
    joblib.dump(table, tmp_path / "table")
    assert np.allclose(joblib.load(tmp_path / "table").values[:, :], [*X, [X[:, 0].mean(), 1, 2, 3]])
    labels = pickle.loads(pickle.dumps(table.labels))
    assert labels.rows([0, 12]) == ["r0", "r3 (line 14)"]
    assert table.row_position("r3 (line 14)") == 12


def test_writing_leaves_every_other_cell_alone(read, tmp_path):
    text = "name,a,b,y\nA,1.50,NA,7\nB,2.0,3,1e1\nC,4,5.00,2\n"
    table = read(text, missing="mean").without_columns(["y"], "response")
    assert write_table(table, tmp_path / "fewer.csv", without_rows=[1]) == ["y"]
    assert (tmp_path / "fewer.csv").read_text() == text.replace("B,2.0,3,1e1\n", "")
    write_table(table, tmp_path / "more.csv", values=[*table.values, [8, 9]])
    assert (tmp_path / "more.csv").read_text() == text.replace("NA", "4.0") + ",8.0,9.0,\n"


def test_a_dialect_reads_one_line_at_a_time():
    dialect = find_dialect(["Plant 4", "time;flow;load", "10:00;1,5;1.250", "10:01;2,25;980"])
    rows = split_rows(["10:02;3,125;2.000"], dialect.separator)
    assert dialect.notation.read_rows([*rows.values()]).values[0, 1:].tolist() == [3.125, 2000]
