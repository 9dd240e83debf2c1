import json
import threading
from types import SimpleNamespace

import pytest

from ocrew.forge.backends import github_api, http
from ocrew.forge.backends.forgejo import ForgejoApi
from ocrew.forge.backends.github_api import GitHubApi, api_url
from ocrew.forge.backends.http import HURRIED, PATIENT, Patience
from ocrew.forge.errors import ForgeDown, ForgeError
from ocrew.forge.keys import Token
from tests.support.gitea import running_proxy

TOKEN = Token("token-for-tests", "FORGEJO_TOKEN")
OK = (200, {}, b"{}")


@pytest.fixture
def server():
    with running_proxy("") as proxy:
        yield proxy


@pytest.fixture
def pauses(monkeypatch):
    """Time passes only by the pauses, which are recorded."""
    taken = []
    clock = SimpleNamespace(sleep=taken.append, monotonic=lambda: sum(taken), time=lambda: 1000 + sum(taken))
    monkeypatch.setattr(http, "time", clock)
    monkeypatch.setattr(github_api, "time", clock)
    return taken


def answer_with(server, *answers):
    remaining = list(answers)
    server.fault = lambda *_: remaining.pop(0)
    return ForgejoApi(server.url, TOKEN, PATIENT)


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
        ForgejoApi(server.url, TOKEN, Patience(0.05, 2, 60)).get("/x")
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


def test_a_login_page_and_an_echoed_token_give_clean_errors(server):
    forge = answer_with(server, (200, {}, b"<html>"), (403, {}, b'{"message": "bad: token-for-tests"}'))
    with pytest.raises(ForgeDown, match="does not answer like Forgejo"):
        forge.get("/x")
    with pytest.raises(ForgeError, match=r"403, bad: \[FORGEJO_TOKEN\]"):
        forge.get("/x")


def github_with(server, *answers, patience=PATIENT, sharers=1):
    """After the answers, every call succeeds."""
    remaining = [OK, *answers]
    server.fault = lambda *_: remaining.pop(0) if remaining else OK
    api = GitHubApi(server.url, TOKEN, patience, sharers)
    api.get("/meta")
    return api


@pytest.mark.parametrize(
    ("headers", "message", "seconds"),
    [
        ({"Retry-After": "120"}, "", 120),
        ({"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "4000"}, "", 3001),
        ({}, "You have exceeded a secondary rate limit", 60),
    ],
)
def test_a_limit_that_answers_403_is_waited_out(server, pauses, headers, message, seconds):
    api = github_with(server, (403, headers, json.dumps({"message": message}).encode()))
    assert api.send("POST", "/x", title="t") == {}
    assert pauses == [seconds]


def test_any_other_403_is_final_and_names_the_missing_right(server, pauses):
    headers = {"X-RateLimit-Remaining": "4999", "X-Accepted-GitHub-Permissions": "issues=write"}
    with pytest.raises(ForgeError, match="needs issues=write"):
        github_with(server, (403, headers, b'{"message": "No"}')).send("POST", "/x")
    assert pauses == []


def test_an_agent_is_not_kept_waiting_and_github_is_left_in_peace(server, pauses):
    api = github_with(server, (403, {"Retry-After": "600"}, b""), patience=HURRIED)
    for _ in range(2):
        with pytest.raises(ForgeDown, match="600 seconds"):
            api.get("/x")
    assert len(server.requests) == 2 and pauses == []


def test_shards_share_the_writes_of_a_second_and_of_an_hour(server, pauses):
    api = github_with(server, sharers=100)
    api.get("/x")
    for _ in range(6):
        api.send("POST", "/x")
    assert pauses[:5] == [100] * 5 and sum(pauses) == 3600


def test_an_enterprise_server_s_writes_are_not_slowed(server, pauses):
    server.fault = lambda *_: (200, {"X-GitHub-Enterprise-Version": "3.19.0"}, b"{}")
    api = GitHubApi(server.url, TOKEN, PATIENT, 1)
    for _ in range(3):
        api.send("POST", "/x")
    assert pauses == []


def test_a_link_to_the_next_page_cannot_lead_the_token_away(server):
    with running_proxy("") as elsewhere:
        api = github_with(
            server, (200, {"Link": f'<{elsewhere.url}/x>; rel="next"'}, b"[1]"), (200, {}, b"[2]")
        )
        assert list(api.each("/x")) == [1, 2] and elsewhere.requests == []


def test_each_edition_of_github_has_its_api_address():
    assert api_url("https://github.com") == "https://api.github.com"
    assert api_url("https://acme.ghe.com") == "https://api.acme.ghe.com"
    assert api_url("https://git.example.test") == "https://git.example.test/api/v3"
