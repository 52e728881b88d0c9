import json
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
from plants import NAMES, biased, frame, readings

import eigentilt as et

NEW = frame(biased(readings(300, 1), 2, 8, slice(100, 150)))


@pytest.fixture
def files(tmp_path, eigentilt, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame(readings(600)).to_csv("normal.csv")
    NEW.to_csv("new.csv")
    assert eigentilt("monitor", "fit", "normal.csv", "--out", "m.json").status == 0
    return tmp_path


def rows_of(eigentilt, *arguments):
    result = eigentilt("monitor", "run", *arguments, "--monitor", "m.json", "--json")
    assert result.status == 0, result.err
    return list(map(json.loads, result.out.splitlines())), result.err


def test_a_run_gives_events_a_report_and_a_gate(files, eigentilt):
    result = eigentilt(
        "monitor", "run", "new.csv", "--monitor", "m.json", "--report", "r.html", "--fail-on-alarm"
    )
    assert result.status == 1
    assert "2026-03-01 01:40:00 alarm pressure" in result.words
    assert "2026-03-01 01:40:00" in (files / "r.html").read_text()
    events = eigentilt("monitor", "run", "new.csv", "--monitor", "m.json", "--events")
    assert events.status == 0
    assert "2026-03-01 01:40:00" in [json.loads(line)["start"] for line in events.out.splitlines()]
    NEW[:10].to_csv("quiet.csv")
    assert eigentilt("monitor", "run", "quiet.csv", "--monitor", "m.json", "--fail-on-alarm").status == 0


SAVED = {
    "new.csv": lambda path: None,
    "german.csv": lambda path: NEW.to_csv(
        path, sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n"
    ),
    "quoted.csv.gz": lambda path: NEW[NAMES[::-1]].assign(note="a, b").to_csv(path, quoting=1),
    "titled.tsv": lambda path: path.write_text("Export of 1 March\n\n" + NEW.to_csv(sep="\t") + "\n\t\t\n"),
    "capitals.csv": lambda path: NEW.rename(columns=str.upper).to_csv(path),
    "new.parquet": lambda path: NEW.reset_index().to_parquet(path),
    "new.xlsx": lambda path: NEW.to_excel(path),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_gives_what_python_gives_however_it_was_saved(files, eigentilt, name):
    SAVED[name](files / name)
    rows, err = rows_of(eigentilt, name)
    expected = et.Monitor().fit(frame(readings(600))).scan(NEW)
    assert [row["score"] for row in rows] == pytest.approx(expected.score, rel=1e-7)
    assert [tuple(row["sensors"]) for row in rows] == expected.sensors
    assert rows[100]["time"].startswith("2026-03-01 01:40:00")
    assert not err


def test_a_pipe_is_answered_line_by_line_and_outlives_bad_lines(files, eigentilt):
    header, *lines = (files / "new.csv").read_text().splitlines(keepends=True)
    command = [sys.executable, "-m", "eigentilt", "monitor", "run", "-", "--monitor", "m.json", "--json"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    bad, answers = {0: "1,2\n", 5: 'a 5" pipe\n', 9: header, 20: lines[20].strip() + ",7,8\n"}, []
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as process:
        process.stdin.write(header)
        for at, line in enumerate(lines[:120]):
            process.stdin.write(bad.get(at, "") + line)
            answers.append(json.loads(process.stdout.readline()))
        faults = process.communicate()[1].splitlines()
    assert process.returncode == 0
    assert [fault.split()[1] for fault in faults] == ["2", "8", "13", "25"]
    expected = rows_of(eigentilt, "new.csv")[0][:120]
    assert [row["score"] for row in answers] == pytest.approx([row["score"] for row in expected])
    assert [row["time"] for row in answers] == [row["time"] for row in expected]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_quiet_pipe_with_a_report(files, stop):
    # A shell's background jobs inherit an ignored Ctrl-C.
    start = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); import eigentilt.__main__"
    command = [sys.executable, "-c", start, "monitor", "run", "-", "--monitor", "m.json", "--json"]
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([*command, "--report", "r.html"], text=True, bufsize=1, **pipes) as process:
        process.stdin.write(NEW[:1].to_csv())
        process.stdout.readline()
        time.sleep(0.5)
        process.send_signal(stop)
        assert process.wait(30) == 128 + stop
    assert "of 1 row" in (files / "r.html").read_text()


HEADER, *LINES = NEW.to_csv().splitlines(keepends=True)
TITLED = "Pump 3\n" + HEADER + "UTC,l/s,m,bar,K,%,A\n"
LOGS = {
    "numbers in a title": "Pump 3 export\nInterval,60\n" + NEW.to_csv(),
    "columns that move": NEW[:90].to_csv()
    + NEW[90:200][NAMES[::-1]].assign(spare=1).to_csv()
    + NEW[200:].to_csv(),
    "joined with marks": "\ufeff"
    + NEW[:90].to_csv()
    + "\ufeff"
    + NEW[90:].rename(columns=str.upper).to_csv(),
    "joined with units": "".join([TITLED, *LINES[:90], TITLED, *LINES[90:]]),
    "spare separators in the header": "".join([HEADER.replace("\n", ",,\n"), *LINES]),
    "time stamps and no header": "".join(LINES),
}


@pytest.mark.parametrize("name", LOGS)
@pytest.mark.parametrize("source", ["log.csv", "-"])
def test_a_log_gives_the_same_scores_whole_and_line_by_line(files, monkeypatch, name, source):
    (files / "log.csv").write_bytes(LOGS[name].encode())
    lines = iter(LOGS[name].encode().splitlines(keepends=True))
    monkeypatch.setattr(
        sys, "stdin", SimpleNamespace(buffer=SimpleNamespace(read1=lambda _: next(lines, b"")))
    )
    monitor = et.load_monitor("m.json")
    scan = monitor.scan(source)
    assert scan.score == pytest.approx(monitor.scan(NEW).score)
    assert [row.time for row in scan] == list(map(str, NEW.index))


def test_a_later_header_without_a_sensor_stops_the_run(files, eigentilt):
    (files / "log.csv").write_text(NEW[:90].to_csv() + NEW[90:].rename(columns={"valve": "speed"}).to_csv())
    result = eigentilt("monitor", "run", "log.csv", "--monitor", "m.json", "--json")
    assert (result.status, len(result.out.splitlines())) == (2, 90)
    assert 'line 92 is a new header. There is no column of numbers for "valve"' in result.err


def test_a_row_may_name_a_sensor(files):
    monitor = et.fit_monitor(NEW[["flow"]])
    NEW[["flow"]].assign(tag="flow").to_csv("tagged.csv")
    assert monitor.scan("tagged.csv").score == pytest.approx(monitor.scan(NEW).score)


def test_an_outage_without_time_stamps_is_reported(files, eigentilt):
    NEW[:5].where(NEW[:5] != NEW.iloc[2]).to_csv("outage.csv", index=False)
    assert "Line 4 has no readings" in rows_of(eigentilt, "outage.csv")[1]


@pytest.mark.parametrize("valve", [np.nan, np.arange(len(NEW))], ids=["dead", "like a counter"])
def test_a_sensor_stays_one_in_parquet(files, valve):
    monitor, table = et.load_monitor("m.json"), NEW.assign(valve=valve)
    table.reset_index().to_parquet("new.parquet")
    assert monitor.scan("new.parquet").score == pytest.approx(monitor.scan(table).score)


def test_a_row_may_hold_a_gap_from_pandas(files):
    row = NEW.assign(valve=np.nan).astype("Float64").iloc[0]
    assert et.load_monitor("m.json").start().update(row).missing == ("valve",)


def test_the_audit_is_of_the_stored_monitor_or_says_why_not(files, eigentilt):
    def audited(*arguments):
        options = "--monitor", "m.json", "--forged-rows", 0, "--json"
        return json.loads(eigentilt("monitor", "audit", *arguments, *options).out)["monitor"]

    frame(readings(600)).assign(anomaly=np.arange(600) % 2).to_csv("labelled.csv")
    found = audited("labelled.csv")
    assert (found["sensors"], found["limits"]) == (NAMES, pytest.approx(et.load_monitor("m.json").limits))
    assert "another monitor" not in " ".join(found["notes"])
    assert "another monitor" in audited("new.csv")["notes"][0]
    (files / "torn.csv").write_text("".join([HEADER, *LINES[:9], "1,2\n", *LINES[9:]]))
    assert "torn.csv: 1 line could not be read" in audited("normal.csv", "--normal", "torn.csv")["notes"][0]


def test_gaps_words_and_codes_are_reported_as_missing(files, eigentilt):
    damaged = NEW.astype(object)
    damaged.iloc[10, 0], damaged.iloc[20, 1], damaged.iloc[30, 4] = np.nan, "Bad", -200
    damaged.to_csv("gaps.csv")
    rows, err = rows_of(eigentilt, "gaps.csv", "--na", "-200")
    assert {row["row"]: row["missing"] for row in rows if row["missing"]} == {
        10: ["flow"],
        20: ["level"],
        30: ["valve"],
    }
    assert 'Line 22, column "level" holds "Bad"' in err
    assert '"flow" has no reading at 2026-03-01 00:10:00' in err


def test_a_total_is_no_reading(files, eigentilt):
    (files / "summed.csv").write_text(NEW.to_csv() + "Total," + ",".join(map(str, NEW.sum())))
    rows, err = rows_of(eigentilt, "summed.csv")
    assert len(rows) == len(NEW)
    assert "Line 302 is a summary" in err


def test_unusable_input_has_status_2_and_names_the_cause(files, eigentilt):
    NEW.drop(columns="valve").to_csv("short.csv")
    (files / "empty.csv").write_text("")
    before = (files / "normal.csv").read_bytes()
    for arguments, cause in (
        (("run", "short.csv", "--monitor", "m.json"), '"valve"'),
        (("run", "empty.csv", "--monitor", "m.json"), "empty"),
        (("run", "new.csv", "--monitor", "new.csv"), "not a monitor file"),
        (("run", "new.csv", "--monitor", "m.json", "--time", "clock"), '"clock"'),
        (("run", "new.csv", "--monitor", "m.json", "--encoding", "utf-16"), "not utf-16 text"),
        (("fit", "normal.csv", "--out", "normal.csv"), ".json"),
        (("audit", "normal.csv", "--sensors", "flow,speed"), '"speed"'),
    ):
        result = eigentilt("monitor", *arguments)
        assert (result.status, cause in result.err) == (2, True), result.err
    assert (files / "normal.csv").read_bytes() == before


def test_the_audit_takes_sets_faults_and_a_monitor_file(files, eigentilt):
    eigentilt("monitor", "fit", "normal.csv", "-k", 2, "--out", "pca.json")
    options = "--monitor", "pca.json", "--sensors", "flow,level", "--fault", "new.csv", "--trials", 8
    found = json.loads(
        eigentilt("monitor", "audit", "normal.csv", *options, "--json", "--report", "a.html").out
    )
    expected = et.audit_monitor(
        "normal.csv", n_components=2, sets=[["flow", "level"]], faults=["new.csv"], trials=8
    )
    assert found == json.loads(json.dumps(expected.to_dict()))
    assert found["faults"][0]["after"] < found["faults"][0]["before"]
    assert "flow with level" in (files / "a.html").read_text()
