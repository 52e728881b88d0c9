import json
import os
import signal
from collections import Counter

import pytest
from distributed import Client
from PIL import Image
from toys import pictures, residual_network

from eigentilt import InputError, vision
from eigentilt.cluster.connection import ClusterError, connected
from eigentilt.cluster.images import _on_worker
from eigentilt.io.folders import image_files
from eigentilt.io.images import write_png

LINEAR = ["--model", "own_models:linear", "--size", 24]


def records(result):
    return [json.loads(line) for line in result.out.splitlines()]


def same(first, second):
    return records(first) == [pytest.approx(record, abs=1e-4) for record in records(second)]


def test_scan_gives_what_one_machine_gives(eigentilt, scheduler, clean, monkeypatch):
    monkeypatch.chdir(clean.parent)  # the workers have a folder of their own
    for number, image in enumerate(pictures(30, seed=1)):  # an image would tie with its own stored score
        write_png(clean.parent / "others" / f"{number}.png", image)
    eigentilt("calibrate", "others", "--out", "d.json", *LINEAR)
    (clean / "15-broken.png").write_text("no picture")
    command = ["scan", "clean", "--detector", "d.json", "--model", "own_models:linear", "--json"]
    here, there = eigentilt(*command), eigentilt(*command, "--scheduler", scheduler)
    assert (there.status, len(records(there))) == (2, 31)
    assert same(here, there)


def test_a_detector_made_in_python_is_sent_to_the_workers_whole(scheduler, clean):
    model = vision.Classifier(residual_network(5), preprocessing=vision.Preprocessing((32, 32)))
    detector = vision.calibrate(
        model, pictures(30, 32, seed=1), score=lambda images: images.std(dim=(1, 2, 3))
    )
    here, there = (
        [each.to_dict() for each in detector.scan_files(clean, scheduler=at)] for at in (None, scheduler)
    )
    assert len(here) == 30
    assert there == [pytest.approx(record, abs=1e-4) for record in here]
    with pytest.raises(InputError, match="pass paths"):
        list(detector.scan_files(b"an upload", scheduler=scheduler))


def test_attack_writes_the_same_files(eigentilt, scheduler, clean, tmp_path):
    eigentilt("attack", clean, *LINEAR, "--out", tmp_path / "here")
    assert (
        eigentilt("attack", clean, *LINEAR, "--out", tmp_path / "there", "--scheduler", scheduler).status == 0
    )
    here, there = (
        {path.name: path.read_bytes() for path in (tmp_path / name).glob("*.png")}
        for name in ("here", "there")
    )
    assert len(here) > 10
    assert here == there


def test_the_kp_report_is_drawn_on_the_workers(eigentilt, scheduler, clean, tmp_path):
    command = ["kp", clean / "3.png", *LINEAR, "--json", "--report"]
    here = eigentilt(*command, tmp_path / "here.html")
    assert same(here, eigentilt(*command, tmp_path / "there.html", "--scheduler", scheduler))
    assert str(clean / "3.png") in (tmp_path / "there.html").read_text()


def test_a_worker_with_other_weights_is_refused(eigentilt, scheduler, clean):
    result = eigentilt(
        "kp", clean, "--model", "own_models:different_everywhere", "--size", 24, "--scheduler", scheduler
    )
    assert (result.status, result.out) == (2, "")
    assert "has other weights" in result.err


def test_a_workers_witness_and_stand_in_must_be_the_commands(eigentilt, scheduler, clean, monkeypatch):
    monkeypatch.chdir(clean.parent)
    same_one, varying = "own_models:witness", "own_models:slightly_different_everywhere"

    def attack(out, witness, stand_in, *where):
        networks = [*LINEAR, "--witness", witness]
        eigentilt("calibrate", "clean", "--out", "d.json", *networks)
        options = ["--method", "adaptive", "--steps", 3, "--detector", "d.json", "--stand-in", stand_in]
        return eigentilt("attack", "clean/0.png", "--out", out, "--json", *networks, *options, *where)

    there = attack("there", same_one, same_one, "--scheduler", scheduler)
    assert there.status == 0
    assert same(attack("here", same_one, same_one), there)
    for networks in ((varying, same_one), (same_one, varying)):
        assert "has other weights" in attack("refused", *networks, "--scheduler", scheduler).err


def test_a_worker_that_sees_another_file_is_refused(scheduler, clean):
    with connected(scheduler) as client, pytest.raises(ClusterError, match="same paths"):
        client.submit(_on_worker, "run", b"", image_files(clean / "0.png"), [1]).result()


def test_a_killed_worker_loses_no_image_and_repeats_none(eigentilt, scheduler, clean, tmp_path, monkeypatch):
    monkeypatch.setenv("TRACE_FOLDER", str(tmp_path))
    with Client(scheduler) as client:
        client.run(lambda folder: os.environ.update(TRACE_FOLDER=folder), str(tmp_path))
    Image.new("RGB", (24, 24)).save(clean / "22-black.png")
    command = ["kp", clean, "--model", "own_models:Traced", "--size", 24, "--json"]
    here = eigentilt(*command)
    (tmp_path / "armed").touch()
    there = eigentilt(*command, "--scheduler", scheduler)

    assert Counter(worker.poll() for worker in scheduler.workers) == {-signal.SIGKILL: 1, None: 1}
    assert there.status == 0
    assert [record["file"] for record in records(there)] == sorted(map(str, clean.iterdir()))
    assert same(here, there)
    loads = Counter(map(int, (tmp_path / "loads").read_text().split()))
    assert [loads[worker.pid] for worker in scheduler.workers] == [1, 1]
