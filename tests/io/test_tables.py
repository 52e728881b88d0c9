"""Tables as people save them give the clean file's numbers, or a message that names the cause."""

import numpy as np
import pytest

from eigentilt import InputError
from eigentilt.io.tables import read_table

VALUES = [[1.5, 20, -0.25], [2.25, 17, 0.5], [0.75, 23, 1e-3], [3, 19, 4.5]]
CLEAN = "flow,temp,level\n1.5,20,-0.25\n2.25,17,0.5\n0.75,23,1e-3\n3,19,4.5\n"
HEADER, *ROWS = CLEAN.splitlines()


def labelled(header, label):
    return "\n".join([header, *(label.format(at=at + 1, row=row) for at, row in enumerate(ROWS))])


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "blanks": CLEAN.replace(",", "   ").replace("\n", "\n  "),
    "a blank after each comma": CLEAN.replace(",", ", "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and blanks": CLEAN.replace(",", " ").replace(".", ","),
    "quoted decimal commas": "\n".join(f'"{row}"' for row in CLEAN.split())
    .replace(",", '","')
    .replace(".", ","),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "a real minus sign": CLEAN.replace("-0", "−0"),
    "title rows": "Plant 4 export\nRun:,12\n\n" + CLEAN,
    "padded title rows": "Plant 4 export,,\n,,\n" + CLEAN,
    "a row of units": "\n".join([HEADER, "l/s,°C,m", *ROWS]),
    "empty rows and columns": CLEAN.replace("\n", ",,\n,,,,\n\n"),
    "dates": labelled("when," + HEADER, "2024-05-0{at} 10:00,{row}"),
    "labels with blanks and commas": labelled("site," + HEADER, '"Pump {at}, east",{row}'),
    "labels with blanks among tabs": labelled("site," + HEADER, "Pump {at},{row}").replace(",", "\t"),
    "a row counter": labelled("id," + HEADER, "{at},{row}"),
    "R's short header": labelled(HEADER, '"{at}",{row}'),
    "R's write.table": labelled(HEADER, '"row {at}",{row}').replace(",", " "),
    "bars in labels": labelled("gene," + HEADER, "gi|700{at}|ref,{row}"),
    "a tab after each comma": CLEAN.replace(",", ",\t"),
    "a header aligned with double tabs": "\n".join([HEADER.replace(",", ",,"), *ROWS]).replace(",", "\t"),
    "an aligned header above labels": labelled("site,," + HEADER, "p{at},{row}").replace(",", "\t"),
    "tabs mixed with blanks": CLEAN.replace(",", " ").replace(" 2", "\t2").replace(" 1", "\t1"),
    "a long preamble": "Instrument setting\n" * 90 + CLEAN,
    "a preamble with a number": "4\n" + CLEAN,
    "NumPy's header": "# " + CLEAN.replace(",", " "),
    "a source line": labelled("run," + HEADER, "r{at},{row}") + "\nSource: the plant",
    "a source line under numbers": CLEAN + "\nSource: the plant",
    "pandas' index": labelled("," + HEADER, "{at},{row}"),
}


@pytest.fixture
def read(tmp_path):
    def read(text, saved_as="utf-8", **options):
        path = tmp_path / "table [1].csv"
        path.write_bytes(text.encode(saved_as))
        return read_table(path, **options)

    return read


@pytest.mark.parametrize("text", SAME.values(), ids=SAME.keys())
def test_the_same_table_saved_another_way(read, text):
    table = read(text)
    assert table.values.tolist() == VALUES
    assert table.columns == ["flow", "temp", "level"]


def test_other_encodings(read):
    text = CLEAN.replace("temp", "température")
    assert read(text, "cp1252").values.tolist() == VALUES
    assert read(text, "cp1252", encoding="cp1252").columns[1] == "température"
    assert read(text, "utf-16", encoding="utf-16").values.tolist() == VALUES
    with pytest.raises(InputError, match="--encoding utf-16"):
        read(text, "utf-16")
    with pytest.raises(InputError, match="utf-16-le"):
        read(text, "utf-16-le", encoding="utf-16")


def test_without_a_header_no_row_is_lost(read):
    assert read("\n".join(ROWS)).values.tolist() == VALUES
    assert read("1,2,3\n4,5,7\n7,9,8").values.tolist() == [[1, 2, 3], [4, 5, 7], [7, 9, 8]]
    assert read("10001,10000\n10000,10001").values.shape == (2, 2)


def test_numbers_as_a_header_are_never_taken_for_a_sample(read):
    assert read("\n".join(["0,1,2", *ROWS])).values.tolist() == VALUES
    assert read(labelled(",1,2,5", "{at},{row}")).values.tolist() == VALUES
    assert read("x,y,z\n0,1,2\n" + "\n".join(ROWS)).values.tolist() == [[0, 1, 2], *VALUES]
    wavelengths = "\n".join(["900,902,904", *ROWS])
    with pytest.raises(InputError, match="--header or --no-header"):
        read(wavelengths)
    assert read(wavelengths, header=True).values.tolist() == VALUES
    assert read(wavelengths, header=False).values.tolist() == [[900, 902, 904], *VALUES]


@pytest.mark.parametrize("late", ["0.4", '"0,4"'])
def test_a_fraction_after_many_integers_is_not_rounded(read, late):
    assert read("a,b\n" + "1,7\n5,2\n" * 2000 + f"{late},3\n").values[-1].tolist() == [0.4, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("17", "broken"), 'line 3, column "temp" holds "broken"'),
        (CLEAN + "1,2,3\n" * 100 + "1,?,3", 'line 106, column "temp" holds "\\?"'),
        (
            CLEAN.replace("17", "Bad Input").replace("0.75", "I/O Timeout"),
            'line 3, .* --na "Bad Input" --na "I/O Timeout" --missing drop-rows',
        ),
        (CLEAN + "off,off,off", 'line 6, column "flow" holds "off"'),
        (CLEAN.replace("17", "inf"), 'line 3, column "temp" holds "inf"'),
        ("a;b\n1,234;5\n2,500;7\n", "decimals or thousands"),
        (CLEAN.replace("17", ""), 'column "temp" has 1 empty or missing cells of 4, the first in line 3'),
        (CLEAN.replace("17", "17,8"), "line 3 has more cells"),
        (CLEAN.replace("17", "17,8,,,9"), "line 3 has more cells"),
        (CLEAN.replace(",17", "").replace(",", " "), "line 3 has 2 blank-separated cells"),
        ("a,b,c\n<0.1,<0.1,1\n2,3,1\n4,1,7", 'line 2, column "a" holds "<0.1"'),
        (CLEAN + '1,"2,3\n4,5,6\n', "quot"),
        ("a;b\n0,125;987\n2,250;12,500\n3,500;7,100", 'line 3, column "b" holds "12,500", whose mark'),
        ("a\t\tb\t\tc\n1\t2\t3\t4\n5\t1\t2\t7", "does not line up"),
        (HEADER, "no numbers"),
        ("", "no numbers"),
    ],
)
def test_unusable_files_name_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_three_decimals_after_a_comma_are_read_where_the_file_shows_that_they_are_decimals(read):
    assert read("a;b\n0,125;1,234\n2,250;12,500").values.tolist() == [[0.125, 1.234], [2.25, 12.5]]
    assert read("a;b\n1,5;1,234\n2;12,500", decimal="comma").values.tolist() == [[1.5, 1.234], [2, 12.5]]


def test_missing_cells_go_the_way_that_was_chosen(read):
    text = CLEAN.replace("17", "-200.0")
    assert read(text, na=["-200"], missing="drop-rows").values.tolist() == [VALUES[0], *VALUES[2:]]
    assert read(text, na=["-200"], missing="drop-columns").columns == ["flow", "level"]
    assert read(text, na=["-200"], missing="mean").values[1, 1] == pytest.approx((20 + 23 + 19) / 3)


def test_names_alone_do_not_turn_data_into_labels(read):
    assert read(CLEAN.replace("flow", "Id")).values.tolist() == VALUES
    assert read("state,a,b\nND,1,5\nNE,4,2\nSD,2,9").values.shape == (3, 2)
    assert read("id,a,b\n70,1,5\n12,4,2\n31,2,9").columns == ["a", "b"]


def test_excluding_and_transposing(read):
    assert read(CLEAN.replace("17", "broken"), exclude=["temp"]).columns == ["flow", "level"]
    with pytest.raises(InputError, match='no column "tmep"'):
        read(CLEAN, exclude=["tmep"])
    table = read(labelled("sensor," + HEADER, "s{at},{row}"), transpose=True, exclude=["s2"])
    assert table.columns == ["s1", "s3", "s4"]
    assert table.values.T.tolist() == [VALUES[0], *VALUES[2:]]


def test_the_real_tables(shared_data):
    tables = shared_data / "tables"
    assert np.array_equal(
        read_table(tables / "d00.dat", transpose=True).values, np.loadtxt(tables / "d00.dat").T
    )
    gasoline = read_table(tables / "gasoline.csv", exclude=["octane"]).values
    values = np.linalg.svd(gasoline - gasoline.mean(axis=0), compute_uv=False)
    assert values[:3] == pytest.approx([1.61406, 0.63801, 0.49967], abs=1e-5)
    air = read_table(tables / "AirQualityUCI.csv")
    assert (air.values.shape, air.values[0, -1], list(air.left_out)) == ((9357, 13), 0.7578, ["Date", "Time"])
    with pytest.raises(InputError, match=r'"1\.5 Mo" has 148 empty'):
        read_table(tables / "daily-treasury-rates.csv")
