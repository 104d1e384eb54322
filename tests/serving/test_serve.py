"""The application in this process with no socket, and then one real server on the loopback address."""

import json
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import pytest
from fastapi.testclient import TestClient

from crossward import Classifier, Coder
from crossward.serving.app import create_app
from crossward.serving.service import Service
from crossward.web.guard import Access

TOKEN = "the-token-of-this-test"
ACCESS = Access(("127.0.0.1:8123",), TOKEN, "Send the token.", ("/health",), max_body_bytes=10_000)
BEARER = {"Authorization": f"Bearer {TOKEN}"}
NOTE = {"id": "7", "text": "Mr Secret has pneumonia and AKI. Sepsis ruled out.", "setting": "inpatient"}


@pytest.fixture(scope="module")
def service():
    return Service(Coder.builtin(), Classifier.builtin())


@pytest.fixture
def connect(service):
    with ThreadPoolExecutor(1) as worker:
        yield lambda access=ACCESS: TestClient(
            create_app(service, access, worker), "http://127.0.0.1:8123", headers=BEARER
        )


def test_each_answer_is_the_command_lines(connect, run, tmp_path):
    stay = {"date": "2026-11-02", "age": 70, "sex": "F", "discharge_status": 1, "procedures": []}
    claim, note = NOTE | stay | {"codes": ["J189", "A41.9"]}, {"id": "7", "text": NOTE["text"]}
    client = connect()
    for command, body in (("code", NOTE), ("audit", claim), ("mentions", note)):
        (tmp_path / "row.jsonl").write_text(json.dumps(body))
        rows, answer = run(command, tmp_path / "row.jsonl").rows, client.post(f"/{command}", json=body).json()
        assert (answer if command == "mentions" else [answer]) == rows != []
    assert client.post("/audit", json=claim).json()["drg"]["billed"]["code"] == "193"
    assert client.post("/lookup", json={"query": "afib"}).json() == json.loads(run("lookup", "afib", "--json").out)


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("/code", {}, "text"),
        ("/code", {"text": 5}, "text"),
        ("/code", {"text": "\ud83d Secret"}, "text"),
        ("/code", NOTE | {"setting": "Secret"}, "setting"),
        ("/code", NOTE | {"date": "2026-13-45"}, "date"),
        ("/code", NOTE | {"threshold": float("nan")}, "threshold"),
        ("/code", NOTE | {"treshold": 0.5}, "treshold"),
        ("/code", ["Secret"], "body"),
        ("/code", b'{"text": "Secret', "body"),
        ("/code", b"\xff\xfe\xfa", "body"),
        ("/code", b"[" * 5000, "body"),
        ("/mentions", {"text": "Gout.", "terms": ["terms.txt"]}, "terms.0"),
        ("/audit", NOTE, "codes"),
        ("/audit", NOTE | {"codes": ["I10", "Secret"]}, "codes.1"),
        ("/audit", NOTE | {"codes": ["I10"], "poa": ["Y", "N"]}, "poa"),
        ("/lookup", {"query": ""}, "query"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_by_its_field_and_not_quoted(connect, path, body, field):
    content = body if isinstance(body, bytes) else json.dumps(body)
    response = connect().post(path, content=content, headers={"Content-Type": "application/json"})
    assert (response.status_code, response.json()["field"], "Secret" in response.text) == (422, field, False)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer another"}, 401),
        ({"Origin": "http://127.0.0.1:8124"}, 403),
        ({"Host": "elsewhere.invalid:8123"}, 403),
    ],
)
def test_without_the_token_or_from_elsewhere_nothing_is_answered(connect, headers, status):
    assert connect().post(f"/code?token={TOKEN}", json=NOTE, headers=headers).status_code == status


def test_the_health_check_needs_no_token_and_the_description_has_every_route(connect):
    assert connect().get("/health", headers={"Authorization": ""}).json()["status"] == "ok"
    description = connect().get("/openapi.json").json()
    assert list(description["paths"]) == ["/health", "/code", "/mentions", "/audit", "/lookup"]
    assert description["security"] == [{"token": []}]


@pytest.mark.parametrize(("length", "status"), [(100, 200), (20_000, 413)])
@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_body_has_a_limit_however_it_is_sent(connect, is_chunked, length, status):
    body = json.dumps({"text": "x" * length}).encode()
    response = connect().post(
        "/code", content=iter([body]) if is_chunked else body, headers={"Content-Type": "application/json"}
    )
    assert response.status_code == status


def test_a_request_beyond_the_limit_is_told_to_wait_and_health_still_answers(connect, service, monkeypatch):
    started, may_finish = threading.Event(), threading.Event()
    monkeypatch.setattr(service, "code", lambda request: [started.set(), may_finish.wait(30)])
    client = connect(replace(ACCESS, max_requests=1))
    with ThreadPoolExecutor(1) as other:
        first = other.submit(client.post, "/code", json=NOTE)
        started.wait(30)
        statuses = client.post("/code", json=NOTE).status_code, client.get("/health").status_code
        may_finish.set()
    assert (*statuses, first.result().status_code, client.post("/code", json=NOTE).status_code) == (429, 200, 200, 200)


def test_a_fault_quotes_no_note(connect, service, monkeypatch, caplog):
    monkeypatch.setattr(service, "code", lambda request: {}[request.text])
    response = connect().post("/code", json=NOTE)
    assert (response.status_code, "KeyError" in caplog.text, "Secret" in response.text + caplog.text) == (
        500,
        True,
        False,
    )


@pytest.mark.parametrize(
    ("arguments", "token", "cause"),
    [
        (["--host", "0.0.0.0"], TOKEN, "--certificate"),
        (["--key", __file__], TOKEN, "both"),
        (["--certificate", __file__, "--key", __file__], TOKEN, "could not be read as a certificate"),
        ([], "short", "16 or more"),
        (["--token-file", "missing"], TOKEN, "could not be read"),
    ],
)
def test_an_unsafe_start_is_refused_before_anything_listens(run, monkeypatch, arguments, token, cause):
    monkeypatch.setattr("socket.create_server", lambda *given, **named: pytest.fail("It listened."))
    monkeypatch.setenv("CROSSWARD_TOKEN", token)
    result = run("serve", *arguments)
    assert (result.status, cause in result.err) == (2, True)


def test_eight_clients_at_once_get_their_own_answers_and_nothing_is_logged(tmp_path):
    (tmp_path / "token").write_text(TOKEN + "\r\n")
    (tmp_path / "codes.csv").write_text("code,description\nM10.9,Gout\nJ18.9,Pneumonia\n")
    options = ["--port", "0", "--token-file", tmp_path / "token", "--code-system", tmp_path / "codes.csv"]
    command = [sys.executable, "-m", "crossward", "-q", "serve", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")

            def code(number):
                note = {"id": number, "text": ("Gout.", "Pneumonia.")[number % 2], "date": "1999-01-01"}
                answer = client.post("/code", json=note).json()
                return answer["id"], answer["codes"][0]["code"]

            with (
                httpx.Client(base_url=address, headers=BEARER, trust_env=False, timeout=60) as client,
                ThreadPoolExecutor(8) as clients,
            ):
                assert list(clients.map(code, range(32))) == [(str(n), ("M10.9", "J18.9")[n % 2]) for n in range(32)]
        finally:
            server.send_signal(signal.SIGINT)
        assert (*server.communicate(timeout=60), server.returncode) == ("", "", 0)
