"""Every format gives the same numbers, or a message that names the cause."""

import datetime
import gzip
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.io import mmwrite

from eigentilt import InputError
from eigentilt.io.tables import read_table

VALUES = (np.random.default_rng(0).standard_normal((12, 3)) * [1, 1e-12, 1e6]).clip(min=0)
FRAME = pd.DataFrame(VALUES, columns=["flow", "température", "level"])
LABELLED = FRAME.assign(day=pd.date_range("2024-05-01", periods=12), site=list("abcdefghijkl"))


def workbook(path, **sheets):
    with pd.ExcelWriter(path, engine="xlsxwriter") as book:
        for name, frame in sheets.items():
            frame.to_excel(book, sheet_name=name, index=False, startrow=3, startcol=1)
            book.sheets[name].write(0, 0, "Plant 4" * len(frame.head(1)))


def gzipped(write):
    def save(path):
        with gzip.open(path, "wb") as file:
            write(file)

    return save


WRITERS = {
    **{f"t.csv.{codec}": LABELLED.to_csv for codec in ("gz", "bz2", "xz", "zip")},
    "t.csv.zst": lambda path: path.write_bytes(
        pytest.importorskip("pyarrow").compress(FRAME.to_csv().encode(), "zstd")
    ),
    "T.XLSX": lambda path: workbook(path, empty=FRAME[[]][:0], notes=LABELLED[["site"]], data=LABELLED),
    "t.parquet": LABELLED.set_axis(np.arange(12) ** 2).to_parquet,
    "index.parquet": FRAME.set_axis(pd.Index(np.arange(12) ** 2, name="batch")).to_parquet,
    "t.parquet.gzip": lambda path: LABELLED.to_parquet(path, compression="gzip"),
    "nested.parquet": pl.from_pandas(FRAME)
    .with_columns(a=[1, 2], b=datetime.timedelta(1), c=b"x")
    .write_parquet,
    "t.npy": lambda path: np.save(path, VALUES.astype(">f8", order="F")),
    "records.npy": lambda path: np.save(path, FRAME.rename(columns=ascii).to_records()),
    "t.npy.gz": gzipped(lambda file: np.save(file, VALUES)),
    "t.npz": lambda path: np.savez(path, X=VALUES, names=np.array(["a", None]), y=VALUES[:, 0]),
    "sparse.npz": lambda path: sparse.save_npz(path, sparse.csc_array(VALUES)),
    "t.mtx": lambda path: mmwrite(path, VALUES),
    "t.mtx.gz": gzipped(lambda file: mmwrite(file, sparse.coo_array(VALUES))),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_numbers(tmp_path, name):
    WRITERS[name](tmp_path / name)
    table = read_table(tmp_path / name)
    np.testing.assert_allclose(table.values, VALUES, rtol=1e-15)
    assert ".np" in name or ".mtx" in name or table.columns == list(FRAME)
    assert np.array_equal(read_table(tmp_path / name, transpose=True).values, table.values.T)


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_is_cut_short_is_refused(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(InputError, match="damaged"):
        read_table(path)


def test_a_sheet_is_chosen_and_its_cells_are_named_by_excels_rows(tmp_path):
    workbook(
        path := tmp_path / "t.xlsx", may=FRAME, june=FRAME.astype(object).mask(np.eye(12, 3, -10) > 0, "off")
    )
    with pytest.raises(InputError, match=r'"may", "june" each hold a table\. Choose one with --sheet'):
        read_table(path)
    assert read_table(path, sheet="may").values.shape == (12, 3)
    with pytest.raises(InputError, match='row 15, column "flow" holds "off"'):
        read_table(path, sheet="june")


def test_formulas_errors_and_numbers_stored_as_text(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx", engine="xlsxwriter") as book:
        FRAME.to_excel(book, sheet_name="data", index=False)
        sheet = book.sheets["data"]
        sheet.write_formula(1, 0, "=1/3", None, 1 / 3), sheet.write_string(2, 0, "0.25")
        for column in range(3):
            sheet.write_formula(5, column, "=1/0", None, "#DIV/0!")
    table, expected = read_table(tmp_path / "t.xlsx"), np.delete(VALUES, 4, axis=0)
    expected[:2, 0] = 1 / 3, 0.25
    np.testing.assert_allclose(table.values, expected, rtol=1e-15)
    assert table.notes == ("Rows skipped for being empty or all errors: 1",)


def test_nothing_is_unpickled(tmp_path):
    np.save(tmp_path / "t.npy", VALUES.astype(object))
    np.savez(tmp_path / "t.npz", VALUES.astype(object))
    for name in ("t.npy", "t.npz"):
        with pytest.raises(InputError, match="pickled objects"):
            read_table(tmp_path / name)


def test_matrix_market_entries_are_never_cut_short(tmp_path):
    head, path = "%%MatrixMarket matrix coordinate integer general\n2 2 2\n2 2 4\n", tmp_path / "t.mtx"
    path.write_text(f"{head}1 1 1.5")
    assert read_table(path).values.tolist() == [[1.5, 0], [0, 4]]
    path.write_text(f"{head}1 1 1,5")
    with pytest.raises(InputError, match='"1 1 1,5" is not plain numbers'):
        read_table(path)


def test_an_archive_of_two_tables_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("a.csv", FRAME.to_csv()), archive.writestr("b.csv", FRAME.to_csv())
    with pytest.raises(InputError, match=r'"a\.csv", "b\.csv"'):
        read_table(tmp_path / "t.zip")


@pytest.mark.parametrize("suffix", ["parquet", "npy", "mtx"])
def test_missing_and_infinite_cells_are_named_in_every_format(tmp_path, suffix):
    def read(cell, **options):
        values, path = VALUES.copy(), tmp_path / f"t.{suffix}"
        values[4, 1] = cell
        pl.DataFrame(values, ["0", "1", "2"]).write_parquet(tmp_path / "t.parquet")
        np.save(tmp_path / "t.npy", values), mmwrite(tmp_path / "t.mtx", sparse.coo_array(values))
        return read_table(path, **options)

    with pytest.raises(InputError, match='row 5, column "1" holds "inf"'):
        read(np.inf)
    with pytest.raises(InputError, match='"1" has 1 empty or missing cells of 12, the first in row 5'):
        read(np.nan)
    assert np.array_equal(read(-200, na=["-200"], missing="drop-rows").values, np.delete(VALUES, 4, axis=0))


def test_a_folder_is_read_in_order_with_columns_matched_by_name(tmp_path):
    for number in range(12):
        FRAME.iloc[[number], :: (-1) ** number].to_parquet(tmp_path / f"part.{number}.parquet", index=False)
    (tmp_path / "_SUCCESS").touch(), (tmp_path / "more.csv").touch()
    table = read_table(tmp_path)
    assert np.array_equal(table.values, VALUES)
    assert table.labels.row(10) == "row 1 of part.10.parquet"
    assert table.row_position("row 1 of part.10.parquet") == 10
    assert table.notes == ('Passed over, as not Parquet: "more.csv"',)
    FRAME[["flow", "level"]].to_parquet(tmp_path / "z.parquet")
    with pytest.raises(InputError, match=r'z\.parquet and part\.0\.parquet differ .* "température"'):
        read_table(tmp_path)


def test_no_part_of_a_folder_is_lost_in_silence(tmp_path):
    (folder := tmp_path / "t").mkdir(), (tmp_path / "elsewhere").mkdir()
    FRAME.iloc[[0, 1, 3]].to_parquet(folder / "1.parquet")  # only this one stores its index
    FRAME[4:].to_parquet(tmp_path / "elsewhere" / "a.parquet")
    FRAME.to_parquet(folder / "_old.parquet")
    (folder / "2").symlink_to(tmp_path / "elsewhere"), (folder / "loop").symlink_to(folder)
    table = read_table(folder)
    assert np.array_equal(table.values, np.delete(VALUES, 2, axis=0))
    assert '"_old.parquet"' in table.notes[0]
    (folder / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta table"):
        read_table(folder)


CAPPED = """
import resource, sys
from eigentilt.cli import audit, run
import scipy.io
used = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (used + 2**28,) * 2)
print([run(["audit", path]) for path in sys.argv[1:]])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_what_is_past_a_limit_is_refused_within_256_mb(tmp_path):
    (tmp_path / "a.csv").write_text(("1," * 250_000 + "2\n") * 40)
    with gzip.open(tmp_path / "b.csv.gz", "wb", compresslevel=1) as file:
        file.writelines([b"1," * 2**23] * 20)
    np.lib.format.open_memmap(tmp_path / "c.npy", "w+", shape=(100, 2_000_001))
    (tmp_path / "d.mtx").write_text(f"%%MatrixMarket matrix coordinate real general\n9 {10**11} 1\n1 1 5\n")
    result = subprocess.run(
        [sys.executable, "-c", CAPPED, *sorted(tmp_path.iterdir())], capture_output=True, text=True
    )
    assert result.stdout == "[2, 2, 2, 2]\n", result.stderr
    limits = "limit is 250,000", "limit of 32 MB", "limit is 2,000,000", "limit is 2,000,000"
    assert all(limit in line for limit, line in zip(limits, result.stderr.splitlines(), strict=True))
