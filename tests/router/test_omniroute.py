"""`ocrew router`, the doctor's check and the agents themselves, on the real OmniRoute."""

import json
import os
import pty
import shutil
import subprocess
import sys

import httpx
import pytest

from ocrew.router.health import check_router
from ocrew_guard.core import settings
from tests.router.editing import set_options, set_settings
from tests.router.upstream import Upstream
from tests.support.model import Fail, delegate, read
from tests.support.omniroute import PASSWORD, OmniRoute
from tests.support.opencode import OpenCode
from tests.support.projects import ocrew
from tests.support.tools import free_port

SUBAGENTS = ("frontend", "backend", "research", "qa", "writer", "blogger", "reviewer", "devops")
ROLES = ("orchestrator", *SUBAGENTS, "architect")
OFFERS = {
    "east": ("claude-opus-4", "claude-sonnet-4", "claude-haiku-4", *ROLES),
    "west": ("claude-sonnet-4", "gemini-2.5-pro", "gemini-2.5-flash", *ROLES),
    "mute": (),
}
TIERS = (
    *("--set", "reasoning=east/claude-opus-4"),
    *("--set", "standard=east/claude-sonnet-4,west/claude-sonnet-4"),
    *("--set", "fast=east/claude-haiku-4"),
    *("--set", "review=west/gemini-2.5-pro"),
)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with (
        Upstream(offers=OFFERS["east"]) as east,
        Upstream(offers=OFFERS["west"]) as west,
        Upstream() as mute,
        Upstream() as openai,
        OmniRoute(tmp_path_factory.mktemp("omniroute"), proxy=mute.url) as router,
    ):
        router.east, router.west, router.openai = east, west, openai
        for prefix, model in zip(OFFERS, (east, west, mute), strict=True):
            router.connect(prefix, model)
        yield router


@pytest.fixture
def router(running, monkeypatch):
    monkeypatch.setenv("OMNIROUTE_PASSWORD", PASSWORD)
    yield running
    for combo in running.combos().values():
        running.api("DELETE", f"/api/combos/{combo['id']}")
    running.api("PUT", "/api/settings/compression", {"enabled": False, "defaultMode": "off"})
    for upstream in (running.east, running.west, running.openai):
        upstream.reset()
        upstream.facts.clear()


@pytest.fixture
def project(router, pristine, tmp_path):
    copy = shutil.copytree(pristine, tmp_path / "project")
    set_settings(copy, router_url=router.url, fallback_model="openai/gpt-5")
    return copy


def report(project, *flags, status):
    done = ocrew("router", "--json", *flags, cwd=project)
    assert done.returncode == status, done.stdout + done.stderr
    value = json.loads(done.stdout)
    states = {profile["name"]: profile["state"] for profile in value["profiles"]}
    return states, {(finding["id"], finding["severity"]) for finding in value["findings"]}


def diagnose(project):
    return check_router(project, settings.load(str(project)))


def steps(combo):
    return [step["model"] for step in combo["models"]]


def test_a_first_time_user_is_led_to_working_profiles(router, project):
    path = project / ".ocrew/profiles.yml"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"# mine\r\n")
    first = ocrew("router", "--apply", cwd=project)
    assert first.returncode == 1 and router.combos() == {}
    assert ".ocrew/profiles.yml:8: error: the tier reasoning has no targets" in first.stdout
    assert "--set review=west/gemini-2.5-pro" in first.stdout
    assert "west/gemini-2.5-flash  gemini" in ocrew("router", "--models", cwd=project).stdout

    states, findings = report(project, "--fill", "--apply", status=0)

    assert states == {f"agent-{role}": "created" for role in ROLES}
    combos = router.combos()
    assert steps(combos["agent-architect"])[0] == "east/claude-opus-4"
    first_choice, failover = steps(combos["agent-reviewer"])
    assert first_choice == "west/gemini-2.5-pro" and failover.startswith("east/") and not findings
    assert {(combo["strategy"], combo["config"]["compressionMode"]) for combo in combos.values()} == {
        ("priority", "off")
    }
    saved = path.read_bytes()
    assert saved.startswith(b"\xef\xbb\xbf# Which") and saved.endswith(b"# mine\r\n")
    assert b"\n" not in saved.replace(b"\r\n", b"")

    assert set(report(project, "--fill", "--overwrite", status=0)[0].values()) == {"same"}
    assert (router.combos(), path.read_bytes()) == (combos, saved)


def test_on_a_terminal_it_asks_for_the_password_and_the_tiers(router, project, monkeypatch):
    monkeypatch.delenv("OMNIROUTE_PASSWORD")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "ocrew", "router", "--fill", "--apply"]
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    screen = b""
    with subprocess.Popen(command, cwd=project, start_new_session=True, **streams) as process:
        os.close(theirs)
        replies = (
            (b"password", PASSWORD),
            (b"reasoning [", "999"),
            (b"not in the list", "2 1"),
            (b"standard [", "\n\n"),
        )
        for question, reply in replies:
            while question not in screen:
                screen += os.read(ours, 4096)
            os.write(ours, f"{reply}\n".encode())
        while b"agent-architect" not in screen:
            screen += os.read(ours, 4096)
    os.close(ours)
    assert process.returncode == 0 and PASSWORD.encode() not in screen
    assert steps(router.combos()["agent-architect"]) == ["east/backend", "east/architect"]


def test_a_differing_profile_is_shown_and_replaced_only_when_told(router, project):
    theirs = {"models": ["west/gemini-2.5-flash"], "strategy": "round-robin", "config": {"retryDelayMs": 700}}
    router.api("POST", "/api/combos", {"name": "agent-backend"} | theirs)
    router.api("POST", "/api/combos", {"name": "somebody-elses"} | theirs)
    before, compression = router.combos(), router.api("GET", "/api/settings/compression")

    assert ocrew("router", *TIERS, cwd=project).returncode == 1
    assert router.combos() == before

    applied = ocrew("router", "--apply", cwd=project)
    assert applied.returncode == 1 and "--overwrite" in applied.stdout
    assert "  - targets: west/gemini-2.5-flash\n  + targets: east/claude-sonnet-4, west/" in applied.stdout
    assert "  - compression: inherited\n  + compression: off" in applied.stdout
    assert router.combos()["agent-backend"] == before["agent-backend"] and "agent-qa" in router.combos()

    states, _ = report(project, "--overwrite", status=0)
    after = router.combos()
    assert (states["agent-backend"], states["agent-qa"]) == ("updated", "same")
    assert steps(after["agent-backend"]) == ["east/claude-sonnet-4", "west/claude-sonnet-4"]
    assert after["agent-backend"]["strategy"] == "priority"
    assert after["agent-backend"]["config"] == {"retryDelayMs": 700, "compressionMode": "off"}
    assert after["somebody-elses"] == before["somebody-elses"]
    assert router.api("GET", "/api/settings/compression") == compression


def test_bad_targets_change_neither_the_file_nor_the_router(router, project):
    before = (project / ".ocrew/profiles.yml").read_text()
    bad = ("--set", "fast=openai/gpt-5,cx/gpt-5-codex,east/claude-hayku-4")

    done = ocrew("router", *TIERS, *bad, "--apply", cwd=project)

    assert done.returncode == 1
    assert "openai/gpt-5 is on OpenAI" in done.stdout and "cx/gpt-5-codex is on OpenAI" in done.stdout
    assert "does not offer east/claude-hayku-4; did you mean east/claude-haiku-4?" in done.stdout
    assert (router.combos(), (project / ".ocrew/profiles.yml").read_text()) == ({}, before)


def test_doubtful_choices_are_flagged_and_applied_but_none_that_cuts_code(router, project):
    path = project / ".ocrew/profiles.yml"
    original = path.read_text()

    def compress(mode):
        profile = "research: {tier: fast, compression: "
        path.write_text(original.replace(f'{profile}"off"', profile + mode))

    for mode in ("rtk", "lite"):
        compress(mode)
        assert report(project, *TIERS, "--apply", status=1)[1] == {("lossy-compression", "error")}
    assert router.combos() == {}

    compress("standard")
    _, findings = report(project, *TIERS, "--set", "review=east/claude-opus-4,mute/any", "--apply", status=0)

    assert findings == {
        (name, "warning") for name in ("same-family", "unchecked-target", "compression-inactive")
    }
    assert router.combos()["agent-research"]["config"]["compressionMode"] == "standard"


def test_the_doctor_finds_a_router_that_would_cut_code(router, project):
    report(project, *TIERS, "--apply", status=0)
    assert {check.level for check in diagnose(project)} == {"fail"}, "there is no inference key yet"

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMNIROUTE_API_KEY", router.key)
        assert {check.level for check in diagnose(project)} == {"ok"}
        router.api("PUT", "/api/settings/compression", {"enabled": True, "defaultMode": "off"})
        assert diagnose(project)[-1].level == "fail" and "switch it off" in diagnose(project)[-1].detail
    assert report(project, status=0)[1] == {("router-compresses", "warning")}


def test_opencode_s_limits_follow_the_targets(router, project):
    def limits(role):
        entry = json.loads((project / "opencode.json").read_text())["provider"]["omniroute"]["models"][role]
        return *entry["limit"].values(), "image" in entry["modalities"]["input"]

    router.east.facts["claude-sonnet-4"] = {"context_length": 200_000, "input_modalities": ["text", "image"]}
    router.west.facts["claude-sonnet-4"] = {"max_model_len": 100_000, "max_completion_tokens": 9000}
    router.east.facts["claude-haiku-4"] = {
        "context_window": 32_000,
        "architecture": {"input_modalities": ["text"]},
    }
    router.west.facts["gemini-2.5-pro"] = {"context_length": 1_000_000}

    report(project, *TIERS, "--apply", status=0)

    assert limits("agent-backend") == (100_000, 70_000, 9000, True)
    assert limits("agent-research") == (32_000, 22_400, 8000, False)
    assert limits("agent-reviewer") == (1_000_000, 700_000, 32_000, True)
    assert limits("agent-architect") == (128_000, 89_600, 32_000, True), "nothing is known of its target"

    report(project, "--set", "review=west/gemini-2.5-flash", "--apply", status=1)
    assert limits("agent-reviewer")[0] == 1_000_000, "the router still has the old target"
    report(project, "--overwrite", status=0)
    assert limits("agent-reviewer")[0] == 128_000
    fitted = (project / "opencode.json").read_text()
    assert ocrew("sync", cwd=project).returncode == 0 and (project / "opencode.json").read_text() == fitted


def test_logins(router, project, monkeypatch):
    def refusal(**variables):
        done = ocrew("router", "--models", cwd=project, env=os.environ | variables)
        assert not any(value in done.stdout + done.stderr for value in variables.values() if value)
        return done.stderr if done.returncode == 2 else None

    assert "Invalid password" in refusal(OMNIROUTE_PASSWORD="mistyped")
    assert "needs a management login" in refusal(OMNIROUTE_PASSWORD="", OMNIROUTE_API_KEY=router.key)
    assert "refused OMNIROUTE_MANAGEMENT_TOKEN" in refusal(
        OMNIROUTE_PASSWORD="", OMNIROUTE_MANAGEMENT_TOKEN="oma_x"
    )
    assert refusal(OMNIROUTE_MANAGEMENT_TOKEN="oma_x") is None, "3.7 takes no token, so the password is next"


def test_the_doctor_needs_only_the_inference_key(router, project, monkeypatch):
    report(project, *TIERS, "--apply", status=0)
    monkeypatch.delenv("OMNIROUTE_PASSWORD")
    assert "needs a key in OMNIROUTE_API_KEY" in diagnose(project)[0][2]

    monkeypatch.setenv("OMNIROUTE_API_KEY", router.key)
    assert [row[:2] for row in diagnose(project)] == [
        ("router", "ok"),
        ("profiles", "ok"),
        ("router", "warn"),
    ]

    router.api("DELETE", f"/api/combos/{router.combos()['agent-qa']['id']}")
    _, level, detail = diagnose(project)[1]
    assert level == "fail" and detail.startswith("agent-qa missing")

    (project / ".ocrew/local").mkdir(exist_ok=True)
    elsewhere = f"http://127.0.0.1:{free_port()}"
    (project / ".ocrew/local/settings.json").write_text(json.dumps({"router_url": f"{elsewhere}/v1/"}))
    ((_, level, detail),) = diagnose(project)
    assert level == "fail" and f"no answer from OmniRoute at {elsewhere} " in detail


def test_off_keeps_a_file_whole_while_the_router_compresses_for_others(router, project):
    report(project, *TIERS, "--apply", status=0)
    router.api("POST", "/api/combos", {"name": "no-mode", "models": ["east/claude-sonnet-4"]})
    router.api("PUT", "/api/settings/compression", {"enabled": True, "defaultMode": "lite"})
    code = "".join(f"value_{number} = {number}\n" for number in range(900))
    call = {"id": "c1", "type": "function", "function": {"name": "read", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "Read it."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": code},
    ]
    for model in ("agent-backend", "no-mode"):
        body = {"model": model, "messages": messages, "stream": True}
        headers = {"authorization": f"Bearer {router.key}"}
        httpx.post(
            f"{router.url}/v1/chat/completions", json=body, headers=headers, timeout=120
        ).raise_for_status()

    ours, others = (request.results[0] for request in router.east.requests)
    assert ours == code and len(others) < len(code) / 2


@pytest.mark.parametrize("major", [1, 2], ids=["opencode1", "opencode2"])
def test_each_agent_reaches_its_own_profile_and_fails_over(router, project, tmp_path, major):
    east, west = router.east, router.west
    east.major = west.major = major
    profiles = {f"agent-{role}": {"models": [f"east/{role}", f"west/{role}"]} for role in ROLES}
    (project / ".ocrew/profiles.yml").write_text(json.dumps({"tiers": {}, "profiles": profiles}))
    report(project, "--apply", status=0)
    turns = [delegate(role, f"You are asked, {role}.") for role in SUBAGENTS]
    boss = east.script("orchestrator", *turns)
    for role in SUBAGENTS:
        east.script(role, f"east answers {role}")
    east.script("devops", *[Fail(500)] * 9)
    spare = west.script("devops", read("README.md"), "west answers devops")
    west.script("orchestrator", "Over.")
    set_options(project, "openai", baseURL=f"{router.openai.url}/v1")
    keys = {"OMNIROUTE_API_KEY": router.key, "OPENAI_API_KEY": "openai-key"}

    with OpenCode(major, tmp_path / "home", east, env=keys) as opencode:
        planning = opencode.session(project).command("plan-epic", "A small epic.")
        assert [request.model for request in east.requests] == ["architect"], planning.messages()
        opencode.prompt(project)
        answers = "".join(east.requests[-1].results + west.requests[-1].results)

        router.api("DELETE", f"/api/combos/{router.combos()['agent-architect']['id']}")
        assert "`ocrew router`" in repr(opencode.session(project).command("plan-epic", "More.").messages())
        assert router.openai.requests == []

        for upstream in (east, west):
            upstream.script("orchestrator", *[Fail(500)] * 9)
        router.openai.script("gpt-5", f"OpenAI answers on OpenCode {major}")
        assert f"OpenAI answers on OpenCode {major}" in repr(opencode.prompt(project).messages())

    for role in SUBAGENTS:
        asked = {request.model for request in east.requests if f"You are asked, {role}." in request.prompt}
        assert asked == {role}
    assert all(
        f"east answers {role}" in result for role, result in zip(SUBAGENTS[:-1], boss.results, strict=False)
    )
    assert "west answers devops" in answers
    assert "project" in spare.results[0]
    assert {request.headers["authorization"] for request in west.requests} == {"Bearer west-upstream-key"}
