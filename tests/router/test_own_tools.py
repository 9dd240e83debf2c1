"""A person keeps their own tools beside the crew, and can have plain OpenCode. On real OpenCode."""

import json
import subprocess

import pytest

from tests.router.editing import edit_json
from tests.support.model import call, delegate, shell, write
from tests.support.opencode import wait_until
from tests.support.projects import git, ocrew

pytestmark = pytest.mark.slow
HELPER = "---\ndescription: Mine\nmode: primary\npermission:\n  webfetch: deny\n---\nHelp.\n"


@pytest.fixture
def project(teammate, pristine):
    teammate.configure(
        model="home/mine",
        mcp={"notes": teammate.notes_server()},
        permission={"notes_wipe": "deny"},
        agent={"build": {"permission": {"bash": {"rm *": "deny"}}}},
    )
    (teammate.folder / "agents").mkdir()
    (teammate.folder / "agents/helper.md").write_text(HELPER)
    return teammate.clone(pristine)


def guard(teammate, project, command):
    """As somebody without ocrew runs it."""
    words = ["python3", "-S", ".ocrew/guard", command]
    subprocess.run(words, cwd=project, env=teammate.env, check=True, capture_output=True)


def tools_of(teammate, project, agent):
    teammate.prompt(project, agent=agent)
    return teammate.model.requests[-1].tools


def test_build_and_the_person_s_agents_keep_their_mcp_tools_and_the_crew_gains_none(teammate, project):
    (project / ".opencode/agents/owners.md").write_text(
        "---\nmode: primary\npermission:\n  read: allow\n---\nHi.\n"
    )
    edit_json(project / "opencode.json", lambda config: config.update(mcp={"house": teammate.notes_server()}))
    wait_until(
        lambda: "notes_find" in tools_of(teammate, project, "build") or len(teammate.model.requests) > 5
    )

    for agent in ("build", "plan", "helper"):
        tools = tools_of(teammate, project, agent)
        assert {tool for tool in tools if tool.startswith(("notes_", "house_", "crew_"))} == {"notes_find"}, (
            agent
        )
        assert ("shell" in tools, "webfetch" in tools) == (agent != "plan", agent != "helper"), agent
    if teammate.major == 1:  # its interface starts with this call, which checks the changed config
        teammate.api(project, "GET", "/config")
    assert "notes_find" not in tools_of(teammate, project, "orchestrator")
    assert tools_of(teammate, project, "owners") - {"skill"} == {"read"}

    helper = teammate.model.script(
        "#try", call("notes_find"), delegate("backend", "#api"), write("AGENTS.md")
    )
    backend = teammate.model.script("#api")
    teammate.prompt(project, "#try", agent="helper")
    assert "from the notes server" in helper.results[0]
    assert backend.requests == [] and "ocrew guard off" in helper.results[2]


def test_a_house_deny_for_all_agents_holds_for_the_person_s_own(teammate, project):
    (teammate.folder / "agents/helper.md").write_text(HELPER.replace("---\nHelp", "  bash: allow\n---\nHelp"))
    rules = [
        {"tool": "bash", "pattern": "touch no*", "action": "deny"},
        {"tool": "grep", "action": "deny"},
    ]
    done = ocrew("sync", "-d", f"house_rules={json.dumps(rules)}", cwd=project, env=teammate.env)
    assert done.returncode == 0, done.stdout
    teammate.model.script("#try", shell("touch no.txt"), shell("touch yes.txt"))
    teammate.prompt(project, "#try", agent="helper")
    assert ((project / "no.txt").exists(), (project / "yes.txt").exists()) == (False, True)
    assert {"grep", "glob"} & teammate.model.requests[-1].tools == {"glob"}
    if teammate.major == 1:  # its interface starts with this call, which checks the changed config
        teammate.api(project, "GET", "/config")


def rules_of(teammate, folder):
    agents = teammate.api(folder, "GET", "/agent" if teammate.major == 1 else "/api/agent")
    rules = {}
    for agent in agents:
        if agent.get("hidden"):  # those for titles and summaries, which call no tools
            continue
        own = agent["permission" if teammate.major == 1 else "permissions"]
        texts = [json.dumps(rule).replace(str(folder), "") for rule in own]
        rules[agent["name"]] = [text for text in texts if "crew_*" not in text and "forge_*" not in text]
    return rules


def test_guard_off_gives_plain_opencode_until_guard_on(teammate, project):
    def try_as_build(*turns):
        teammate.reset()
        script = teammate.model.script("mine", *turns)
        teammate.prompt(project, agent="build")
        return script.results

    refusal, attempt = try_as_build(write("AGENTS.md"), shell("python3 .ocrew/guard off"))
    assert "`ocrew guard off`" in refusal and "Only a person" in attempt

    guard(teammate, project, "off")
    teammate.reset()
    plain = teammate.home / "plain"
    git(teammate.home, "init", "-q", plain)
    teammate.prompt(plain)
    wait_until(
        lambda: rules_of(teammate, project).keys() == rules_of(teammate, plain).keys(), "the crew to go"
    )
    assert rules_of(teammate, project) == rules_of(teammate, plain)
    teammate.model.script("mine", write("AGENTS.md"), shell("git commit -qam 'My way'"))
    teammate.prompt(project)
    assert git(project, "log", "-1", "--format=%s") == "My way"
    assert "off in this clone" in ocrew("status", cwd=project).stdout
    assert "off in this clone" in ocrew("guard", "health", cwd=project).stdout

    guard(teammate, project, "on")
    assert "[ocrew]" in try_as_build(write("AGENTS.md", "again"))[0]
    assert "off in this clone" not in ocrew("status", cwd=project).stdout
    events = json.loads(ocrew("guard", "status", "--audit", "--json", cwd=project).stdout)["events"]
    switches = [(event["kind"], event["by"]) for event in events if event["kind"].startswith("guard.")]
    assert switches == [("guard.off", "Test"), ("guard.on", "Test")]
