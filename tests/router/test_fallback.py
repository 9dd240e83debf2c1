"""The fallback on real OpenCode. "OpenAI" is OpenCode's own provider, pointed at a scripted model."""

import json
import shutil
import threading
import time

import pytest

from ocrew_guard import ledger
from ocrew_guard.core.project import Project
from tests.router.editing import set_options, set_settings
from tests.router.upstream import Upstream
from tests.support.model import Fail, Hang, delegate, read, shell, write
from tests.support.opencode import OpenCode, wait_until
from tests.support.projects import git, ocrew
from tests.support.tools import free_port

OPENAI_KEY = "openai-key-for-tests"
AT_ONCE = {"retry-after-ms": 1}
# Spares a minute of back-off: OpenCode 1 heeds the first header, and 2 the second.
HOPELESS = AT_ONCE | {"x-should-retry": "false"}


@pytest.fixture(scope="module", params=[1, 2], ids=["opencode1", "opencode2"])
def logged_in(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("logged-in")
    with (
        Upstream(request.param) as router,
        OpenCode(request.param, home, router, env={"OPENAI_API_KEY": OPENAI_KEY}) as opencode,
    ):
        yield opencode


class Crew:
    def __init__(self, opencode, openai, project):
        self.opencode, self.router, self.openai, self.project = opencode, opencode.model, openai, project
        self.set(router_url=self.router.url, fallback_model="openai/gpt-5")
        set_options(project, "openai", baseURL=f"{openai.url}/v1")

    def set(self, **settings):
        set_settings(self.project, **settings)

    def prompt(self):
        return self.opencode.prompt(self.project)

    def switches(self):
        events = ledger.entries(Project(str(self.project)))
        return [
            (event["to"], event["reason"], event["role"]) for event in events if event["kind"] == "fallback"
        ]


def crew_on(opencode, pristine, tmp_path):
    with Upstream(opencode.major) as openai:
        yield Crew(opencode, openai, shutil.copytree(pristine, tmp_path / "project"))
    opencode.reset()


@pytest.fixture
def crew(logged_in, pristine, tmp_path):
    yield from crew_on(logged_in, pristine, tmp_path)


@pytest.fixture
def crew_without_login(opencode, pristine, tmp_path):
    yield from crew_on(opencode, pristine, tmp_path)


def said(session):
    return json.dumps(session.messages())


def test_a_dead_router_falls_back_for_subagents_too_and_the_guard_still_holds(crew):
    crew.set(router_url=f"http://127.0.0.1:{free_port()}")
    crew.openai.script("gpt-5", delegate("backend", "#api"), "All finished.")
    commit = "python3 -c \"import os; os.system('git commit --allow-empty --no-verify -m sneaked')\""
    backend = crew.openai.script("#api", shell("touch made.txt"), shell(commit), read(".env"))
    (crew.project / ".env").write_text("TOKEN=not-for-models\n")

    # With no title given, the request that asks for one meets the dead router too.
    result = crew.opencode.cli(crew.project, "run", *["--standalone"] * (crew.opencode.major == 2), "Go.")

    assert (result.returncode, result.stdout.strip()) == (0, "All finished."), result.stderr
    assert (crew.project / "made.txt").exists()
    assert "sneaked" not in git(crew.project, "log", "--all", "--format=%s")
    assert "not-for-models" not in backend.results[2]
    assert [switch[:2] for switch in crew.switches()] == [("openai/gpt-5", "the router could not be reached")]
    assert "to openai/gpt-5: the router could not be reached" in ocrew("status", cwd=crew.project).stdout


def test_by_default_the_fallback_is_a_model_that_opencode_offers_now(crew):
    crew.set(fallback_model="auto")
    crew.router.script("orchestrator", Fail(503))
    crew.openai.script("*", "All finished.")

    assert "All finished." in said(crew.prompt())

    # The newest general model in the catalogue that these releases of OpenCode carry.
    assert crew.switches() == [("openai/gpt-6.1-terra", "the router answered 503", "orchestrator")]


def test_parallel_agents_make_one_switch(crew):
    together = threading.Barrier(2, timeout=120)
    crew.router.script("orchestrator", [delegate("backend", "#api"), delegate("frontend", "#page")])
    for mark in ("#api", "#page"):
        crew.router.script(mark, lambda _: (together.wait(), Fail(502))[1])
        crew.openai.script(mark, f"{mark} is done")
    orchestrator = crew.openai.script("gpt-5")

    crew.prompt()

    assert all(f"{mark} is done" in "".join(orchestrator.requests[0].results) for mark in ("#api", "#page"))
    assert len(crew.switches()) == 1


def test_a_subagent_fails_over_in_mid_turn_and_keys_stay_on_their_side(crew):
    crew.router.script("orchestrator", delegate("backend", "#api"))
    crew.router.script("backend", write("first.py"), Fail(429, headers={"retry-after": 3600}))
    backend = crew.openai.script("#api", shell("touch second.py"), "Both written.")
    orchestrator = crew.openai.script("gpt-5", delegate("writer", "#docs"), "All finished.")
    writer = crew.openai.script("#docs", "Written.")

    crew.prompt()

    assert (crew.project / "first.py").exists() and (crew.project / "second.py").exists()
    assert len(backend.requests[0].results) == 1, "the history goes along"
    assert "Both written." in orchestrator.requests[0].results[0] and writer.requests
    assert len(crew.router.requests) == 3, "nobody tries the router during the pause"
    assert crew.switches() == [("openai/gpt-5", "the router answered 429", "backend")]
    router_key = crew.opencode.env["OMNIROUTE_API_KEY"]
    for side, own, other in ((crew.router, router_key, OPENAI_KEY), (crew.openai, OPENAI_KEY, router_key)):
        assert {request.headers["authorization"] for request in side.requests} == {f"Bearer {own}"}
        assert other not in repr(side.requests)


def test_the_crew_returns_after_the_pause_and_leaves_again(crew):
    crew.set(fallback_pause_seconds=0.5)

    def outlast_the_pause(_):
        time.sleep(0.6)
        return read("README.md")

    router = crew.router.script("orchestrator", Fail(500), Fail(502), read("README.md"), "Back.")
    openai = crew.openai.script("gpt-5", outlast_the_pause, outlast_the_pause)

    assert "Back." in said(crew.prompt())

    assert (len(router.requests), len(openai.requests)) == (4, 2)
    assert [(to, reason) for to, reason, _ in crew.switches()] == [
        ("openai/gpt-5", "the router answered 500"),
        ("openai/gpt-5", "the router answered 502"),
        ("router", "the router answers again"),
    ]


@pytest.mark.parametrize(
    ("hang", "limit", "reason"),
    [
        (Hang(), "headerTimeout", "did not answer in time"),
        (Hang("I wi"), "chunkTimeout", "broke off its answer"),
    ],
    ids=["before-the-headers", "in-mid-stream"],
)
def test_a_hang_falls_back(crew, hang, limit, reason):
    set_options(crew.project, "omniroute", **{limit: 1000})
    crew.router.script("orchestrator", hang, hang, hang)
    crew.openai.script("gpt-5", "All finished.")

    assert "All finished." in said(crew.prompt())
    assert crew.switches() == [("openai/gpt-5", f"the router {reason}", "orchestrator")]


def test_a_session_resumed_after_a_restart_is_back_on_its_profile(crew):
    crew.router.script("orchestrator", Fail(503), "Back.")
    session = crew.prompt()
    assert len(crew.openai.requests) == 1

    crew.opencode.forget(crew.project)

    assert "Back." in said(session.prompt("Go on."))
    assert len(crew.openai.requests) == 1


def test_what_is_no_outage_never_reaches_openai(crew):
    missing = Fail(400, "No credentials for provider: openai")
    missing_on_3_8 = Fail(400, "Unable to determine provider for model 'agent-orchestrator'.")
    crew.router.script("orchestrator", Fail(401), missing, missing_on_3_8, Fail(400, "a bad request"))
    for expected in ("Set OMNIROUTE_API_KEY", "ocrew router", "ocrew router", "a bad request"):
        assert expected in said(crew.prompt())

    session = crew.opencode.session(crew.project)
    crew.router.script("orchestrator", lambda _: (session.abort(), Hang())[1])
    session.prompt()

    assert (crew.openai.requests, crew.switches()) == ([], [])


def test_turned_off_it_retries_and_then_names_the_router(crew):
    crew.set(fallback_model="")
    crew.router.script("orchestrator", Fail(429, headers=AT_ONCE), "Recovered.")
    assert "Recovered." in said(crew.prompt())

    for name, why in (
        ("", "fallback_model is off"),
        ("openai/unheard-of", "OpenCode does not offer"),
        ("omniroute/agent-qa", "fallback_model must look like"),
    ):
        crew.set(fallback_model=name)
        crew.router.script("orchestrator", *[Fail(503, "all targets failed", HOPELESS)] * 20)
        error = said(crew.prompt())
        assert f"OmniRoute at {crew.router.url} answered 503, and {why}" in error
        assert "all targets failed" in error

    assert (crew.openai.requests, crew.switches()) == ([], [])


def test_without_a_login_the_error_names_the_router(crew_without_login):
    crew, url = crew_without_login, f"http://127.0.0.1:{free_port()}"
    crew.set(router_url=url)

    result = crew.opencode.run(crew.project)

    assert result.returncode == 1, result.stdout + result.stderr
    assert f"OmniRoute at {url} could not be reached, and there is no login for openai/gpt-5" in result.stderr
    assert (crew.openai.requests, crew.switches()) == ([], [])


def test_a_key_stored_by_opencodes_login_serves(crew, tmp_path):
    crew.router.script("orchestrator", Fail(503))
    crew.openai.script("gpt-5", "All finished.")

    with OpenCode(crew.opencode.major, tmp_path / "home", crew.router) as fresh:
        if fresh.major == 1:
            fresh.api(crew.project, "PUT", "/auth/openai", {"type": "api", "key": "stored-key"})
        else:
            wait_until(lambda: "'openai'" in repr(fresh.api(crew.project, "GET", "/api/integration")))
            fresh.api(crew.project, "POST", "/api/integration/openai/connect/key", {"key": "stored-key"})
        assert "All finished." in said(fresh.prompt(crew.project))

    assert crew.openai.requests[0].headers["authorization"] == "Bearer stored-key"


def test_without_the_guard_there_is_no_way_round_through_openai(crew):
    (crew.project / ".opencode/plugins/ocrew.js").write_text("not JavaScript (")

    result = crew.opencode.run(crew.project)

    assert result.returncode == 1, result.stdout + result.stderr
    assert crew.openai.requests == crew.router.requests == []
