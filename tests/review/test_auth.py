"""The application in this process, with no socket."""

import pytest
from fastapi.testclient import TestClient

from crossward.review.web.app import create_app
from crossward.review.web.auth import review_access

GUARD = review_access(8123, "the-token")
BEARER = {"Authorization": "Bearer the-token"}
ACCEPT = {"version": 0, "action": {"do": "accept", "code": "M10.9"}}


@pytest.fixture
def client(opened):
    with opened(["Gout, says Mr Secret."]) as review:
        yield TestClient(create_app(review, GUARD), base_url="http://127.0.0.1:8123")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        ({"Authorization": "Bearer another"}, 401),
        ({"Authorization": "Bearer é".encode()}, 401),
        (BEARER | {"Origin": "http://127.0.0.1:8124"}, 403),
        (BEARER | {"Origin": "null"}, 403),
        (BEARER | {"Host": "elsewhere.invalid:8123"}, 403),
    ],
)
def test_without_the_token_or_from_elsewhere_nothing_is_read_or_changed(client, headers, status):
    for path in ("/", "/api/about", "/api/worklist", "/api/items/1", "/api/codes?find=gout"):
        response = client.get(path, headers=headers)
        assert (response.status_code, "Secret" in response.text) == (status, False)
    assert client.post("/api/items/1", json=ACCEPT, headers=headers).status_code == status
    assert client.get("/api/items/1", headers=BEARER).json()["version"] == 0


def test_the_page_may_load_nothing_from_elsewhere_and_is_not_cached(client):
    response = client.get("/?token=the-token")
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
    assert (response.status_code, response.headers["Cache-Control"]) == (200, "no-store")
    assert client.get("/docs", headers=BEARER).status_code == 404


@pytest.mark.parametrize(
    ("number", "body", "status"),
    [
        (1, ACCEPT, 200),
        (1, ACCEPT | {"version": 5}, 409),
        (2, ACCEPT, 404),
        (10**30, ACCEPT, 400),
        (1, ACCEPT | {"action": {"do": "dance"}}, 400),
        (1, ACCEPT | {"action": {"do": "finish"}}, 422),
        (1, ACCEPT | {"action": {"do": "query", "text": "x" * 70_000}}, 413),
    ],
)
def test_each_outcome_has_its_status(client, number, body, status):
    headers = BEARER | {"Origin": "http://127.0.0.1:8123"}
    assert client.post(f"/api/items/{number}", json=body, headers=headers).status_code == status


def test_a_fault_quotes_no_note(client, monkeypatch, caplog):
    monkeypatch.setattr("crossward.review.note_task.NoteTask.view", lambda self, item, *rest: {}[item.text])
    response = client.get("/api/items/1", headers=BEARER)
    assert (response.status_code, "KeyError" in caplog.text) == (500, True)
    assert "Secret" not in response.text + caplog.text
