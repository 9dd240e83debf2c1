import json
import threading

import pytest

from ocrew.forge import client
from ocrew.forge.client import Forge, ForgeDown, ForgeError
from tests.support.gitea import running_proxy


@pytest.fixture
def server():
    with running_proxy("") as proxy:
        yield proxy


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(client.time, "sleep", lambda seconds: seconds and taken.append(seconds))
    return taken


def answer_with(server, *answers):
    remaining = list(answers)
    server.fault = lambda *_: remaining.pop(0)
    return Forge(server.url, "token-for-tests")


def test_a_rate_limit_is_waited_out_even_for_a_post(server, pauses):
    forge = answer_with(server, (429, {"Retry-After": "30"}, b""), (201, {}, b'{"number": 1}'))
    assert forge.send("POST", "/x", title="t") == {"number": 1}
    assert 1 < pauses[0] <= 30


def test_a_get_is_repeated_but_a_post_that_may_have_arrived_is_not(server, pauses):
    forge = answer_with(server, (502, {}, b""), (200, {}, b"[]"), (504, {}, b""))
    assert forge.get("/x") == []
    with pytest.raises(ForgeDown, match="504"):
        forge.send("POST", "/x")
    assert [method for method, *_ in server.requests] == ["GET", "GET", "POST"]


def test_a_server_that_hangs_is_given_up(server, pauses):
    release = threading.Event()
    server.fault = lambda *_: release.wait(60) and (200, {}, b"")
    server.handle_error = lambda *_: None
    with pytest.raises(ForgeDown, match="timed out"):
        Forge(server.url, "token-for-tests", timeout=0.05, attempts=2).get("/x")
    release.set()


def test_paging_goes_past_a_lower_cap_and_a_missing_total(server):
    pages = [[1, 2], [2, 3], [4], []]
    forge = answer_with(server, *((200, {}, json.dumps([{"id": n} for n in p]).encode()) for p in pages))
    assert [item["id"] for item in forge.each("/x")] == [1, 2, 3, 4]


def test_a_redirect_is_reported_and_not_followed(server):
    with running_proxy("") as elsewhere:
        forge = answer_with(server, (307, {"Location": f"{elsewhere.url}/x"}, b""))
        with pytest.raises(ForgeError, match="moved to"):
            forge.get("/x")
        assert elsewhere.requests == []


def test_a_login_page_and_an_echoed_token_give_clean_errors(server, monkeypatch):
    monkeypatch.setenv("FORGEJO_TOKEN", "token-for-tests")
    forge = answer_with(server, (200, {}, b"<html>"), (403, {}, b'{"message": "bad: token-for-tests"}'))
    with pytest.raises(ForgeDown, match="does not answer like Forgejo"):
        forge.get("/x")
    with pytest.raises(ForgeError, match=r"403, bad: \[FORGEJO_TOKEN\]"):
        forge.get("/x")
