"""The guard's choice of a model, given what OpenCode offers."""

import json

import pytest

from ocrew.router.model_health import check_models
from ocrew_guard.core import settings
from ocrew_guard.core.errors import GuardError, Refusal
from ocrew_guard.models import router
from ocrew_guard.models.choice import Question, choose
from ocrew_guard.models.fallback import fallback_model
from ocrew_guard.models.offer import Model, Offer
from ocrew_sync.permissions.layers import load
from ocrew_sync.permissions.sources import read_sources
from tests.guard.driver import put
from tests.support.model import Handler
from tests.support.model import Model as Server
from tests.support.projects import make_project, ocrew
from tests.support.released import project_from_0_1_0

PROFILE = "omniroute/agent-backend"
NO_LOGIN = (
    Model(PROFILE, login=True),
    Model("omniroute/agent-orchestrator", login=True),
    Model("opencode/free", login=False, released=9),
    Model("google/mentioned", login=False, released=9),
)
ACME = (Model("acme/one", login=True, released=1), Model("acme/two", login=True, released=2))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


@pytest.fixture
def shared(pristine):
    return settings.load(str(pristine))


def chosen(shared, models, wanted=PROFILE, configured="", own=None, **more):
    question = {"role": "backend", "routed": False, "agents_model": PROFILE} | more
    asked = Question(wanted=wanted, offer=Offer(NO_LOGIN + models, configured), **question)
    return choose(shared._replace(direct_models=own or shared.direct_models), shared, asked).model


def test_the_person_s_own_model_is_the_one_that_they_last_showed_they_want(shared, home):
    assert chosen(shared, ACME) == "acme/two"
    state = home / ".local/state/opencode"
    state.mkdir(parents=True)
    recent = [{"providerID": "opencode", "modelID": "free"}, 7, {"providerID": "acme", "modelID": "one"}]
    (state / "model.json").write_text(json.dumps({"recent": recent}))
    assert chosen(shared, ACME) == "acme/one"
    assert chosen(shared, ACME, configured="acme/two") == "acme/two"
    assert chosen(shared, ACME, configured="acme/two", parents_model="acme/one") == "acme/one"
    assert chosen(shared, ACME, configured="acme/two", wanted="acme/one") == "acme/one"


@pytest.mark.parametrize("wanted", [PROFILE, "opencode/free", "google/mentioned", "gone/model"])
def test_a_model_without_a_login_serves_only_if_a_config_names_it(shared, wanted):
    with pytest.raises(Refusal, match="opencode auth login"):
        chosen(shared, (), wanted)
    assert chosen(shared, ACME, wanted) == "acme/two"
    assert chosen(shared, (), wanted, configured="opencode/free") == "opencode/free"


def test_a_model_that_the_person_s_config_lists_needs_no_login(shared, home):
    put(
        home,
        {".config/opencode/opencode.jsonc": '{"provider": {"local": {"models": {"mine": {},},},},} // mine'},
    )
    assert (
        chosen(shared, (Model("local/other", login=False), Model("local/mine", login=False))) == "local/mine"
    )


def test_tiers_hand_edits_and_the_router_keep_their_places(shared):
    assert chosen(shared, ACME, routed=True, own={"review": "acme/one"}) == PROFILE
    assert chosen(shared, ACME, routed=True, own={"standard": "acme/one"}) == "acme/one"
    assert (
        chosen(shared, ACME, "acme/two", agents_model="acme/two", own={"standard": "acme/one"}) == "acme/two"
    )
    assert chosen(shared, (), "opencode/free", role="build", routed=True) == "omniroute/agent-orchestrator"

    direct = shared._replace(direct_models={"standard": "owners/model"})
    assert chosen(direct, ACME, "owners/model") == "acme/two"
    assert chosen(direct, ACME, "owners/model", own={"standard": "acme/one"}) == "acme/one"


def test_the_automatic_fallback_is_a_new_general_model_at_an_everyday_price(shared):
    offered = [
        Model("openai/m-1", True, released=1, price=10),
        Model("openai/m-2-fast", True, released=2, price=20),
        Model("openai/m-2", True, released=2, price=10),
        Model("openai/m-3-mini", True, released=3, price=1),
        Model("openai/m-3-deluxe", True, released=3, price=200),
        Model("openai/m-3-realtime", True, released=3, price=10),
        Model("openai/m-4", True, tools=False, released=4, price=10),
    ]
    assert fallback_model(shared, Offer((*NO_LOGIN, *ACME, *offered))) == "openai/m-2"
    assert fallback_model(shared, Offer((*ACME, *offered), configured="acme/one")) == "acme/one"
    with pytest.raises(Refusal, match="no model of your own"):
        fallback_model(shared, Offer(NO_LOGIN))
    with pytest.raises(Refusal, match="requires it"):
        fallback_model(shared._replace(require_router=True), Offer(ACME))


def test_the_doctor_says_when_a_named_model_is_gone_and_warns_of_no_fallback_that_is_not_there(
    shared, tmp_path
):
    def faults(routed, **changes):
        setup = load(read_sources(tmp_path), 1)
        checks = check_models(shared._replace(**changes), Offer(ACME), routed, setup)
        return " ".join(check.detail for check in checks if check.level != "ok")

    assert faults(True) == faults(False) == faults(True, fallback_model="") == ""
    assert "does not offer acme/old" in faults(True, fallback_model="acme/old")
    assert "does not offer acme/old" in faults(False, direct_models={"standard": "acme/old"})
    assert faults(False, direct_models={"standard": "acme/one"}, fallback_model="other/model") == ""
    put(tmp_path, {".opencode/agents/qa.md": "---\nmodel: acme/old\n---\n"})
    assert "does not offer acme/old, which qa.md names" in faults(True)


@pytest.mark.parametrize(("status", "used"), [(200, True), (401, True), (404, False), (502, False)])
def test_without_a_key_the_router_is_used_if_it_answers(shared, monkeypatch, status, used):
    monkeypatch.setattr(Handler, "do_GET", lambda handler: handler.send_json(status, {}))
    with Server() as server:
        assert router.in_use(shared._replace(router_url=server.url)) == used
    assert not router.in_use(shared) and router.in_use(shared._replace(require_router=True))
    monkeypatch.setenv("OMNIROUTE_API_KEY", "a-key")
    assert router.in_use(shared)


@pytest.mark.parametrize(
    ("personal", "cause"),
    [
        ({"require_router": False}, "requires the router"),
        ({"direct_models": {"standard": "acme/one"}}, "requires the router"),
        ({"fallback_model": "acme/one"}, "requires the router"),
        ({"router_url": "localhost:1"}, "must look like http"),
    ],
)
def test_a_person_cannot_lift_a_required_router(pristine, personal, cause):
    required = json.loads((pristine / settings.SHARED).read_text()) | {"require_router": True}
    with pytest.raises(GuardError, match=f"local/settings.json:1: .*{cause}"):
        settings.parse(json.dumps(required), json.dumps(personal))


@pytest.mark.parametrize("models", [{"standart": "acme/one"}, {"standard": "one"}])
def test_a_slip_in_a_person_s_models_is_named(pristine, models):
    with pytest.raises(GuardError, match=r'local/settings\.json:1: "direct_models\.'):
        settings.parse((pristine / settings.SHARED).read_text(), json.dumps({"direct_models": models}))


@pytest.mark.slow
def test_a_plain_sync_replaces_the_old_default_and_keeps_a_choice(tmp_path, own_home, monkeypatch):
    monkeypatch.setenv("HOME", str(own_home))
    old = project_from_0_1_0(tmp_path)
    named = make_project(tmp_path / "named", fallback_model="openai/gpt-5")

    for project, expected in ((old, "auto"), (named, "openai/gpt-5")):
        assert ocrew("sync", cwd=project).returncode == 0
        assert settings.load(str(project)).fallback_model == expected
        assert f"fallback_model: {expected}\n" in (project / ".copier-answers.yml").read_text()
