import json
import os
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from pathlib import Path

import httpx
import psutil
import pytest
import toys
from PIL import Image

from eigentilt import vision
from eigentilt.io.detectors import save_detector

TOKEN = "correct-horse-battery-staple"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """The real command in a process of its own, which must end well on SIGTERM with nothing in its log."""
    folder = tmp_path_factory.mktemp("served")
    model = vision.Classifier(toys.linear_network(), preprocessing=vision.Preprocessing((24, 24)))
    save_detector(vision.calibrate(model, toys.pictures(30)), folder / "d.json")
    (folder / "token").write_text(f"{TOKEN}\r\n", "utf-8-sig")
    options = ["--detector", folder / "d.json", "--model", "toys:linear_network", "--false-alarm-rate", "0.5"]
    own = ["--port", "0", "--scores", "--token-file", folder / "token"]
    paths = [Path(toys.__file__).parent, Path(vision.__file__).parents[2]]
    with subprocess.Popen(
        [sys.executable, "-m", "eigentilt", "serve", *options, *own],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
            headers = {"Authorization": f"Bearer {TOKEN}"}
            with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=60) as client:
                yield client, options, psutil.Process(process.pid)
            process.send_signal(signal.SIGTERM)
            _, log = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 0
    assert re.fullmatch(r"The 50% false-alarm rate holds .*\nPre-processing: .*\n", log)


def test_sixteen_clients_get_what_scan_gives(served, eigentilt, tmp_path):
    client, options, _ = served
    for number, image in enumerate(toys.pictures(48, size=40, seed=3)):
        picture = Image.fromarray((image * 255).byte().permute(1, 2, 0).numpy()[:30])
        exif = picture.getexif()
        exif[274] = 1 + number % 8  # the orientation
        suffix = ("png", "jpg", "webp", "tiff", "bmp")[number % 5]
        picture.save(tmp_path / f"{number}.{suffix}", exif=exif)
    records = list(map(json.loads, eigentilt("scan", tmp_path, "--json", *options).out.splitlines()))
    assert {record["verdict"] for record in records} == {"passed", "flagged"}

    files = [Path(record["file"]).read_bytes() for record in records]
    with ThreadPoolExecutor(16) as clients:
        answers = list(clients.map(lambda file: client.post("/scan", content=file).json(), files))
    assert answers == [
        {key: record[key] for key in record.keys() - {"file", "calibration", "reading"}} for record in records
    ]
    assert client.post("/scan", content=files[0], headers={"Authorization": ""}).status_code == 401


@pytest.mark.skipif(sys.platform != "linux", reason="it caps another process's memory")
def test_large_uploads_and_pictures_under_a_memory_cap(served):
    client, _, process = served

    def post(content):
        answer = client.post("/scan", content=content)
        return answer.status_code, answer.json().get("error")

    assert post(b"P5 24 24 255 " + bytes(24 * 24)) == (200, None)
    process.rlimit(psutil.RLIMIT_DATA, [process.memory_info().data + 250_000_000] * 2)
    megabyte = bytes(1_000_000)

    assert post(repeat(megabyte, 400)) == (413, "The upload is larger than the limit of 64,000,000 bytes.")
    assert post(b"P6 15900 15900 255 ")[0] == 413  # 1 GB, if it were decoded
    for _ in range(16):  # 36 MB each, which must be given back
        assert "truncated" in post(b"P6 3000 3000 255 ")[1]
    with ThreadPoolExecutor(6) as clients:
        uploads = ([b"P5 24 24 255 ", *repeat(megabyte, 60)] for _ in range(6))
        assert list(clients.map(post, uploads)) == [(200, None)] * 6


@pytest.fixture
def bound(monkeypatch):
    """The addresses that would have been bound. None is."""
    addresses = []

    def refuse(address, **_):
        addresses.append(address[0])
        raise OSError("not in a test")

    monkeypatch.setattr(socket, "create_server", refuse)
    monkeypatch.delenv("EIGENTILT_TOKEN", raising=False)
    return addresses


@pytest.mark.parametrize("host", ["0.0.0.0", "0", "::", "192.0.2.1"])
def test_it_does_not_listen_beyond_loopback_without_a_token(eigentilt, bound, monkeypatch, host):
    result = eigentilt("serve", "--host", host)
    assert (result.status, bound) == (2, [])
    assert "needs a token" in result.err

    for weak in ("", " ", "hunter2"):
        monkeypatch.setenv("EIGENTILT_TOKEN", weak)
        result = eigentilt("serve", "--host", host)
        assert (result.status, bound) == (2, [])
        assert "16 or more" in result.err

    monkeypatch.setenv("EIGENTILT_TOKEN", TOKEN)
    eigentilt("serve", "--host", host)
    assert len(bound) == 1


def test_it_listens_on_loopback_by_default(eigentilt, bound):
    assert "Can't listen" in eigentilt("serve").err
    assert bound == ["127.0.0.1"]


@pytest.mark.parametrize(
    "option", [("--queue-size", "0"), ("--timeout", "nan"), ("--port", "70000"), ("--token", TOKEN)]
)
def test_unusable_options_are_named(eigentilt, bound, option):
    result = eigentilt("serve", *option)
    assert (result.status, bound) == (2, [])
    assert option[0].lstrip("-") in result.err
