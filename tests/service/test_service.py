"""Every test talks to a real service on a loopback socket."""

import http.client
import io
import json
import re
import socket
import threading
import time
import urllib.error
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import prometheus_client
import pytest
import torch
from PIL import Image
from toys import linear_network, pictures

from eigentilt import vision
from eigentilt.errors import InputError
from eigentilt.service.access import listen
from eigentilt.service.server import Service
from eigentilt.service.settings import Settings

TOKEN = "correct-horse-battery-staple"
NAMES = ["ant", "bee", "<b>cat</b>", "dog", "émeu"]
IMAGES = pictures(20, seed=1)
LABELS = linear_network()(IMAGES).argmax(dim=1).tolist()


def png(image, **options):
    file = io.BytesIO()
    Image.fromarray((image * 255).round().byte().permute(1, 2, 0).numpy()).save(file, "PNG", **options)
    return file.getvalue()


FILES = [png(image) for image in IMAGES]


@pytest.fixture(scope="module")
def detector():
    model = vision.Classifier(
        linear_network(), preprocessing=vision.Preprocessing((24, 24)), class_names=NAMES
    )
    return vision.calibrate(model, pictures(30))


@pytest.fixture
def start(detector):
    """A service whose model notes its batches, waits while `gate` is shut, and fails on a black image."""
    running = []

    def start(token=None, **settings):
        gate, batches = threading.Event(), []
        gate.set()

        class Watched(vision.Detector):
            def scan_readings(self, files, false_alarm_rate):
                batches.append(len(files))
                gate.wait()
                if not all(file.images[None].any() for file in files):
                    raise RuntimeError("secret path")
                return super().scan_readings(files, false_alarm_rate)

        listener = listen("127.0.0.1", 0, token)
        service = Service(Watched(detector.model, detector.calibration), listener, Settings(**settings))
        thread = threading.Thread(target=service.run, daemon=True)
        thread.start()
        client = httpx.Client(base_url=listener.url, trust_env=False, verify=False, timeout=30)
        running.append(
            SimpleNamespace(
                client=client,
                post=lambda content=None, **options: client.post("/scan", content=content, **options),
                queued=lambda: client.get("/health").json()["queued"],
                address=listener.socket.getsockname(),
                url=listener.url,
                gate=gate,
                batches=batches,
                stop=service.stop,
                thread=thread,
            )
        )
        return running[-1]

    yield start
    for each in running:
        each.gate.set()
        each.client.close()
        each.stop()
        each.thread.join(30)
        assert not each.thread.is_alive()


def until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("it never happened")


def begin(service, body=b"", length=None, headers=""):
    """A request by hand, which may stop short of what it declares."""
    connection = socket.create_connection(service.address, timeout=30)
    headers = headers or f"Content-Length: {length or len(body)}"
    connection.sendall(f"POST /scan HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n".encode() + body)
    return connection


def answer_on(connection):
    with connection, http.client.HTTPResponse(connection) as response:
        response.begin()
        return response.status, json.loads(response.read())


def occupy(service):
    """Keep the model busy with one request."""
    service.gate.clear()
    connection = begin(service, FILES[0])
    until(lambda: service.batches)
    return connection


def test_an_image_is_taken_however_it_is_sent_and_scores_stay_secret(start):
    service, file = start(), FILES[0]
    answers = [
        service.post(file),
        service.post(file, headers={"Content-Type": "image/jpeg"}),
        service.post(file, headers={"Content-Type": "application/x-www-form-urlencoded"}),  # as curl does
        service.post(iter([file[:100], file[100:]])),
        service.post(files={"image": ("a.png", file)}),
        service.post(files={"file": ("../é.txt", file)}, data={"user": "7"}),
        service.post(file + bytes(2_000_000)),  # these two wait on disk
        service.post(files={"image": file + bytes(2_000_000)}),
    ]
    expected = {"verdict": "passed", "flagged": False, "label": LABELS[0], "label_name": NAMES[LABELS[0]]}
    expected |= {"suggested_label": None, "suggested_label_name": None}
    expected["probability"] = pytest.approx(
        linear_network()(IMAGES[:1]).softmax(dim=1).max().item(), abs=1e-5
    )
    assert [answer.json() for answer in answers] == [expected] * len(answers)
    assert "p_value" not in service.client.get("/openapi.json").text


def test_a_bad_upload_is_told_why(start, caplog):
    service, file = start(queue_size=1, max_pixels=24 * 24), FILES[0]
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    animation = png(IMAGES[0], save_all=True, append_images=[Image.new("RGB", (24, 24))])
    for request, status, cause in [
        ({"content": b""}, 400, "empty"),
        ({"files": {"image": ("a.png", b"")}}, 400, "empty"),
        ({"files": {"image": (None, "photo.jpg")}}, 400, "no file"),
        ({"files": {"a": file, "b": file}}, 400, "Send one image"),
        ({"content": file, "headers": form}, 400, "form can't be used"),
        ({"content": file, "headers": {"Content-Type": "multipart/form-data"}}, 400, "boundary"),
        ({"content": file, "params": {"false_alarm_rate": 0.5}}, 400, "operator"),
        ({"json": {"image": "photo.jpg"}}, 422, "not an image"),
        ({"content": file[:500]}, 422, "truncated"),
        ({"content": animation}, 422, "frames"),
        ({"content": b"P5 60000 60000 255 "}, 413, "pixels"),
        ({"content": png(pictures(1, 25)[0])}, 413, "more than 576 pixels"),
    ]:
        answer = service.post(**request)
        assert (answer.status_code, answer.json()["verdict"]) == (status, "error"), cause
        assert cause in answer.json()["error"]
    assert service.post(file).status_code == 200  # none of them kept the only place
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_an_oversized_upload_is_refused_before_it_ends(start):
    service = start(max_upload_mb=0.01)
    refusal = (413, {"verdict": "error", "error": "The upload is larger than the limit of 10,000 bytes."})
    assert answer_on(begin(service, length=10_001)) == refusal
    chunked = "Transfer-Encoding: chunked"
    form = f"{chunked}\r\nContent-Type: multipart/form-data; boundary=x"
    for headers in (chunked, form):
        assert answer_on(begin(service, b"ffffff\r\n" + bytes(10_001), headers=headers)) == refusal
    assert service.post(FILES[0].ljust(10_000, b"\0")).status_code == 200


def test_a_client_that_sends_everything_before_it_reads_hears_the_refusal(start):
    service = start(max_upload_mb=1)
    with pytest.raises(urllib.error.HTTPError, match="413"):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"{service.url}/scan", bytes(30_000_000)
        )


def test_concurrent_requests_share_batches_and_each_gets_its_own_answer(start):
    service = start()
    first = occupy(service)
    with ThreadPoolExecutor(len(FILES)) as clients:
        answers = clients.map(service.post, FILES)
        until(lambda: service.queued() == 1 + len(FILES))
        service.gate.set()
        assert [answer.json()["label"] for answer in answers] == LABELS
    assert answer_on(first)[0] == 200
    assert sum(service.batches) == 1 + len(FILES)
    assert 1 < max(service.batches) <= 16


def test_a_full_queue_answers_503_and_counts_uploads_too(start):
    service = start(queue_size=3)
    held = [occupy(service), begin(service, FILES[1]), begin(service, length=len(FILES[2]))]
    until(lambda: service.queued() == 3)
    refused = service.post(FILES[3])
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert "queue is full" in refused.json()["error"]

    held[2].sendall(FILES[2])
    service.gate.set()
    assert [answer_on(connection)[1]["label"] for connection in held] == LABELS[:3]
    assert service.post(FILES[3]).status_code == 200


def test_an_image_that_breaks_the_model_fails_alone(start, caplog):
    service = start()
    held = [occupy(service), *(begin(service, file) for file in (png(torch.zeros(3, 24, 24)), *FILES[:4]))]
    until(lambda: service.queued() == 6)
    service.gate.set()
    answers = list(map(answer_on, held))
    assert [status for status, _ in answers] == [200, 500, 200, 200, 200, 200]
    assert "secret" not in str(answers)
    assert "secret path" in caplog.text


def test_clients_that_hang_up_free_their_places_and_cost_the_model_nothing(start, caplog):
    service = start()
    first, leaving = occupy(service), [begin(service, FILES[1]), begin(service, b"half", length=100)]
    until(lambda: service.queued() == 3)
    for connection in leaving:
        connection.close()
    until(lambda: service.queued() == 1)
    service.gate.set()
    assert answer_on(first)[0] == service.post(FILES[2]).status_code == 200
    assert service.batches == [1, 1]
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_stalled_clients_are_dropped_but_one_that_waits_for_the_model_is_not(start):
    service = start(timeout=0.4)
    waiting = occupy(service)
    silent, half_header = (socket.create_connection(service.address, timeout=30) for _ in range(2))
    half_header.sendall(b"POST /scan HTTP/1.1\r\nHo")
    with silent, half_header, begin(service, b"half", length=100) as half_body:
        assert silent.recv(1) == half_header.recv(1) == b""
        assert re.fullmatch(rb"HTTP/1.1 408 .*more than 0.4 seconds.*", half_body.makefile("rb").read(), re.S)
    service.gate.set()
    assert answer_on(waiting)[0] == 200


def test_a_client_that_never_reads_does_not_hold_up_the_end(start):
    service = start(timeout=0.2)
    script = re.search(r'src="([^"]*)"', service.client.get("/docs").text)[1]
    with socket.create_connection(service.address, timeout=30) as deaf:
        deaf.sendall(f"GET {script} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode() * 50)
        deaf.recv(1)
        service.stop()
        service.thread.join(30)
        assert not service.thread.is_alive()


def test_stopping_answers_the_requests_under_way(start):
    service = start()
    held = [occupy(service), begin(service, length=len(FILES[1]))]
    until(lambda: service.queued() == 2)
    with socket.create_connection(service.address, timeout=30) as idle:
        idle.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
        idle.recv(1)
        service.stop()
        idle.makefile("rb").read()  # it is closed when the shutdown begins
    held[1].sendall(FILES[1])
    service.gate.set()
    assert [answer_on(connection)[1]["label"] for connection in held] == LABELS[:2]


def test_without_a_token_other_sites_pages_are_refused(start):
    service = start()
    for headers, status in [
        ({"Host": "localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Origin": service.url}, 200),  # the documentation page
        ({"Origin": "https://site.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "site.example", "Origin": "http://site.example"}, 403),
        ({"Host": "127.0.0.1.site.example"}, 403),
        ({"Host": "[oops"}, 403),
    ]:
        assert service.post(FILES[0], headers=headers).status_code == status, headers


def test_a_token_is_needed_for_scanning_once_it_is_set(start):
    service = start(TOKEN)
    for wrong in ("", "Bearer", f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", "Bearer é"):
        answer = service.post(FILES[0], headers={"Authorization": wrong.encode()})
        assert (answer.status_code, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert answer_on(begin(service, length=1000))[0] == 401  # before any of the body is read
    assert not service.batches
    proxied = {"Authorization": f"Bearer {TOKEN}", "Host": "screen.example"}
    assert service.post(FILES[0], headers=proxied).json()["label"] == LABELS[0]
    assert service.client.get("/health").json() == {"status": "ok", "queued": 0, "queue_size": 64}


def test_metrics_count_verdicts_and_refusals_behind_the_same_access_rule(start):
    service, allowed = start(TOKEN, false_alarm_rate=0.5), {"Authorization": f"Bearer {TOKEN}"}
    verdicts = Counter(service.post(file, headers=allowed).json()["verdict"] for file in FILES)
    service.post(b"no image", headers=allowed)
    assert service.client.get("/metrics").status_code == 401
    assert start().client.get("/metrics", headers={"Host": "site.example"}).status_code == 403

    lines = service.client.get("/metrics", headers=allowed).text.splitlines()
    found = {name: float(value) for name, value in (line.split() for line in lines if line[0] != "#")}
    assert len(verdicts) == 2
    assert {each: found[f'eigentilt_verdicts_total{{verdict="{each}"}}'] for each in verdicts} == verdicts
    assert [name for name in found if "errors_total" in name] == ['eigentilt_errors_total{status="422"}']
    assert (found["eigentilt_scan_seconds_count"], found["eigentilt_queued"]) == (len(FILES), 0)
    assert b"eigentilt" not in prometheus_client.generate_latest()


def test_the_documentation_loads_nothing_from_other_sites(start):
    service = start(TOKEN, scores=True)
    page = service.client.get("/docs").text
    links = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert "://" not in page
    assert len(links) >= 2
    assert all(re.match(r"/\w", link) and service.client.get(link).is_success for link in links)

    schema = service.client.get("/openapi.json").json()
    operation = schema["paths"]["/scan"]["post"]
    assert {"200", "401", "413", "422", "503"} <= set(operation["responses"])
    assert "multipart/form-data" in operation["requestBody"]["content"]
    assert operation["security"]
    assert "p_value" in schema["components"]["schemas"]["ScoredAnswer"]["required"]


def test_a_rate_that_the_calibration_cannot_give_is_refused_at_the_start(detector):
    listener = listen("127.0.0.1", 0, None)
    with listener.socket, pytest.raises(InputError, match="at least 148"):
        Service(detector, listener, Settings(false_alarm_rate=0.01))
