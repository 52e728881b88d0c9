"""Ctrl-C keeps finished work, and leaves no half-written file."""

import json
import shutil
import signal

import pytest
from PIL import Image

from eigentilt.cli import run
from eigentilt.io import manifests

MODEL = ["--model", "own_models:interrupted", "--size", "24"]


@pytest.fixture
def interrupted(clean, capsys):
    """Runs a command on the clean images and then on the one that brings Ctrl-C."""
    Image.new("RGB", (24, 24)).save(black := clean.parent / "black.png")

    def call(command, *options, images=(clean,)):
        with pytest.raises(SystemExit, match="130"):
            run([command, *map(str, (*images, black, *options)), *MODEL])
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    yield call
    signal.signal(signal.SIGINT, inherited)


def listed_and_present(folder):
    entries = json.loads((folder / "manifest.json").read_text())["images"]
    present = {path.name for path in folder.iterdir()} - {"manifest.json"}
    return {entry["file"] for entry in entries if entry["success"]}, present


def test_scan_has_printed_its_verdicts(eigentilt, interrupted, clean, tmp_path):
    eigentilt("calibrate", clean, "--out", tmp_path / "d.json", *MODEL)
    options = ("--detector", tmp_path / "d.json", "--report", tmp_path / "scan.html", "--json")
    assert len(interrupted("scan", *options, images=[clean, shutil.copytree(clean, tmp_path / "more")])) == 32
    assert "stopped with 29 still to do" in (tmp_path / "scan.html").read_text()


def test_kp_reports_what_it_finished(interrupted, clean, tmp_path):
    assert len(interrupted("kp", "--report", tmp_path / "kp.html", "--json", images=[clean / "7.png"])) == 1
    page = (tmp_path / "kp.html").read_text()
    assert "7.png" in page
    assert "1 of 2 files, since the run was stopped" in page


def test_attack_lists_what_it_finished(interrupted, tmp_path):
    assert len(interrupted("attack", "--out", tmp_path / "out", "--json")) == 24
    listed, present = listed_and_present(tmp_path / "out")
    assert listed == present != set()


@pytest.mark.parametrize("written", [False, True])
def test_the_manifest_matches_the_folder_wherever_a_write_is_cut(interrupted, tmp_path, monkeypatch, written):
    def write_whole(path, contents):
        second = path.parent.exists() and path.suffix == ".png"
        if written or not second:
            original(path, contents)
        if second:
            raise KeyboardInterrupt

    original = manifests.write_whole
    monkeypatch.setattr(manifests, "write_whole", write_whole)
    interrupted("attack", "--out", tmp_path / "out", "--json")
    listed, present = listed_and_present(tmp_path / "out")
    assert (listed, len(present)) == (present, 1 + written)


def test_calibrate_leaves_the_earlier_detector(eigentilt, interrupted, clean, tmp_path):
    eigentilt("calibrate", clean, "--out", tmp_path / "d.json", *MODEL)
    earlier = (tmp_path / "d.json").read_bytes()
    interrupted("calibrate", "--out", tmp_path / "d.json")
    assert (tmp_path / "d.json").read_bytes() == earlier
