"""The profiles file, the suggestions, and routers that the real 3.7.9 cannot play."""

import json
import shutil
import threading
from http.server import ThreadingHTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocrew.router.catalog import Model, read_catalog
from ocrew.router.client import Router, plain_url
from ocrew.router.health import check_router
from ocrew.router.login import manage
from ocrew.router.profiles import read_profiles
from ocrew.router.suggestions import family, suggest
from ocrew_guard.core import settings
from ocrew_sync.core.errors import OcrewError
from tests.router.editing import set_settings
from tests.support.model import Handler
from tests.support.projects import make_project, ocrew

GOOD = (
    "tiers:\n  fast:\n    - a/one\n    - b/two\nprofiles:\n  agent-x:\n    tier: fast\n    compression: off\n"
)
EMPTY = {tier: [] for tier in ("reasoning", "standard", "fast", "review")}
FAMILIES = {
    "cc/claude-opus-4-5": "claude",
    "bedrock/us.anthropic.claude-sonnet-4": "claude",
    "kr/haiku-4.5": "claude",
    "openrouter/google/gemini-2.5-pro": "gemini",
    "gemini/gemini-2.5-flash": "gemini",
    "gh/o3-mini": "gpt",
    "groq/deepseek-r1-distill-llama-70b": "deepseek",
    "mistral/devstral-small": "mistral",
    "local/phi4:14b": "phi",
}


def profiles_in(folder, text):
    (folder / ".ocrew").mkdir(exist_ok=True)
    (folder / ".ocrew/profiles.yml").write_bytes(text.encode())
    return read_profiles(folder).profiles


def test_the_models_answer_fills_the_tiers(tmp_path):
    project = make_project(tmp_path / "p", models={"standard": ["a/one", "b/two"], "review": "c/three"})
    profiles = read_profiles(project).profiles
    agents = {f"agent-{path.stem}" for path in (project / ".opencode/agents").glob("*.md")}
    assert set(profiles) == agents | {"agent-architect"}
    assert profiles["agent-backend"].target_names == ["a/one", "b/two"]
    assert profiles["agent-reviewer"].target_names == ["c/three"]
    assert {profile.compression for profile in profiles.values()} == {"off"}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + GOOD.replace("\n", "\r\n"),
        GOOD.replace("off", "false"),
        GOOD.replace("a/one", "'a/one' # mine"),
    ],
)
def test_spelling_does_not_matter(tmp_path, text):
    assert profiles_in(tmp_path, text) == profiles_in(tmp_path, GOOD)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "the file must be a map"),
        (GOOD.replace("b/two", "two"), 4, "'two' is not of the form provider/model"),
        (GOOD.replace("b/two", "{b: 2}"), 4, "not of the form"),
        (GOOD.replace("tier: fast", "tier: quick"), 7, "one of the tiers fast"),
        (GOOD.replace("tier: fast", "tier: [fast]"), 7, "one of the tiers fast"),
        (GOOD.replace("tier: fast", "teir: fast"), 7, "unknown key teir"),
        (GOOD.replace("off", "zip"), 8, "compression is one of off,"),
        (GOOD.replace("agent-x", "agent x"), 6, "a profile's name"),
        (GOOD + "  agent-y: fast\n", 9, "agent-y must be a map"),
        (GOOD + "format: 2\n", 9, "reads format 1"),
        (GOOD + "tiers: {}\n", 9, "tiers"),
    ],
)
def test_a_slip_is_named_with_its_line(tmp_path, text, line, cause):
    with pytest.raises(OcrewError) as raised:
        profiles_in(tmp_path, text)
    assert raised.value.line == line and cause in raised.value.cause
    assert raised.value.file.endswith("profiles.yml")


def test_addresses():
    for tail in ("", "/", "/v1", "/v1/"):
        assert plain_url(f"http://localhost:20128{tail}") == "http://localhost:20128"
        assert plain_url(f"https://[::1]/llm{tail}") == "https://[::1]/llm"
    for wrong in ("localhost:20128", "http://me:word@localhost", "http://localhost:port", ""):
        with pytest.raises(OcrewError, match="must look like"):
            plain_url(wrong)


def test_families_are_read_from_the_model_and_not_the_provider():
    assert {target: family(target) for target in FAMILIES} == FAMILIES


@given(st.lists(st.sampled_from(sorted(FAMILIES)), min_size=1, unique=True))
def test_suggestions_fill_every_tier_and_keep_the_reviewer_apart(targets):
    tiers = suggest({target: Model(vendor=target.split("/")[0]) for target in targets}, EMPTY)
    assert all(tiers[tier] and set(tiers[tier]) <= set(targets) for tier in EMPTY)
    if len(set(map(family, targets))) > 1:
        assert set(map(family, tiers["review"])).isdisjoint(map(family, tiers["standard"]))


def test_a_management_login_goes_to_another_machine_only_when_the_person_names_it(monkeypatch):
    monkeypatch.setenv("OMNIROUTE_PASSWORD", "a-password")
    monkeypatch.setattr("ocrew.router.login.Router", None)  # nothing may be sent
    with pytest.raises(OcrewError, match=r"add --url https://router\.invalid"):
        manage("https://router.invalid", chosen_by_person=False)


def test_direct_models_need_no_router(pristine, tmp_path):
    project = shutil.copytree(pristine, tmp_path / "project")
    set_settings(project, direct_models={"standard": "local/coder"})
    assert "direct_models" in ocrew("router", cwd=project).stderr
    assert "no crew here" in ocrew("router", "-C", tmp_path).stderr


class NewerRouter(Handler):
    """What OmniRoute 3.8 documents: management by token, and lists in pages."""

    def do_GET(self):
        if self.headers["authorization"] != "Bearer oma_token":
            self.send_json(401, {"error": {"message": "Authentication required"}})
        else:
            self.send_json(200, self.server.answers.get(self.path, "<html>"))


@pytest.fixture
def newer(monkeypatch):
    monkeypatch.setenv("OMNIROUTE_MANAGEMENT_TOKEN", "oma_token\n")
    with ThreadingHTTPServer(("127.0.0.1", 0), NewerRouter) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        server.url, server.answers = f"http://127.0.0.1:{server.server_port}", {}
        yield server
        server.shutdown()


def test_a_token_manages_a_newer_router(newer):
    own = {"id": "1", "providerSpecificData": {"prefix": "mine", "baseUrl": "https://api.openai.com/v1"}}
    models = [
        {"id": "cc/claude-opus-4", "owned_by": "claude"},
        {"id": "chatgpt/gpt-5", "owned_by": "codex"},
        {"id": "mine/gpt-5", "owned_by": "openai-compatible-1"},
        {"id": "gemini/text-embedding-004", "owned_by": "gemini", "type": "embedding"},
        {"id": "team/combo", "owned_by": "combo"},
    ]
    newer.answers |= {
        "/api/combos": {"combos": [{"id": "1", "name": "first"}], "total": 2},
        "/api/combos?offset=1": {"combos": [{"id": "2", "name": "second"}], "total": 2},
        "/api/providers": {"connections": [own, {"id": "2", "provider": "claude"}]},
        "/v1/models": {"data": models},
    }
    router = manage(newer.url, chosen_by_person=False)
    catalog = read_catalog(router)
    assert list(router.combos()) == ["first", "second"]
    assert list(catalog.choices) == ["cc/claude-opus-4"]
    assert {catalog.vendor_of(target) for target in ("chatgpt/gpt-5", "mine/gpt-5", "mine/any")} == {"openai"}


def test_suggestions_are_of_connected_providers_and_fail_over_to_another_vendor(newer):
    relay = {"prefix": "direct", "baseUrl": "https://api.anthropic.com/v1"}
    connections = [
        {"id": "1", "provider": "claude"},
        {"id": "2", "provider": "anthropic"},
        {"id": "3", "provider": "anthropic-compatible-3", "providerSpecificData": relay},
        {"id": "4", "provider": "kiro"},
        {"id": "5", "provider": "mistral", "isActive": False},
    ]
    models = [
        {"id": "cc/claude-sonnet-4-6", "owned_by": "claude"},
        {"id": "claude/claude-sonnet-4-6", "owned_by": "claude", "parent": "cc/claude-sonnet-4-6"},
        {"id": "anthropic/claude-sonnet-4-5", "owned_by": "anthropic"},
        {"id": "kr/claude-sonnet-4", "owned_by": "kiro"},
        {"id": "kr/titan-embed-9", "owned_by": "kiro"},
        {"id": "anthropic-compatible-3/claude-sonnet-4-5", "owned_by": "anthropic-compatible-3"},
        {"id": "mistral/mistral-large-9", "owned_by": "mistral"},
        {"id": "oc/deepseek-v9-pro", "owned_by": "opencode"},
        {"id": "ddgw/llama-9", "owned_by": "duckduckgo-web"},
    ]
    newer.answers |= {
        "/api/providers": {"connections": connections},
        "/api/providers/3/models?refresh=true": {"models": [{"id": "claude-sonnet-4-5"}]},
        "/v1/models": {"data": models},
    }

    catalog = read_catalog(Router(newer.url, "oma_token"))

    assert {target.split("/")[0] for target in catalog.choices} == {"cc", "anthropic", "direct", "kr"}
    assert "claude/claude-sonnet-4-6" in catalog.models, "a person may still write the second name"
    assert suggest(catalog.choices, EMPTY) == {
        tier: ["cc/claude-sonnet-4-6", "kr/claude-sonnet-4"] for tier in EMPTY
    }


def test_the_doctor_names_a_target_that_is_gone_and_limits_that_do_not_fit(
    newer, pristine, tmp_path, monkeypatch
):
    project = shutil.copytree(pristine, tmp_path / "project")
    set_settings(project, router_url=newer.url)
    monkeypatch.setenv("OMNIROUTE_API_KEY", "oma_token")
    profiles_in(project, "tiers: {}\nprofiles:\n  agent-qa: {models: [a/small, a/retired, hidden/one]}\n")
    listing = [{"id": "agent-qa", "owned_by": "combo"}, {"id": "a/small", "context_length": 32_000}]
    newer.answers["/v1/models"] = {"data": listing}

    checks = check_router(project, settings.load(str(project)))

    gone, misfit = (check.detail for check in checks if check[:2] == ("profiles", "warn"))
    assert "no longer offers a/retired;" in gone and "limits for agent-qa do not fit" in misfit


@pytest.mark.parametrize("answer", ["<html>", {}, {"data": [1]}], ids=json.dumps)
def test_another_service_at_that_address_gives_a_clear_error(newer, answer):
    newer.answers["/v1/models"] = answer
    with pytest.raises(OcrewError, match="does not answer as OmniRoute does"):
        Router(newer.url, "oma_token").models()
