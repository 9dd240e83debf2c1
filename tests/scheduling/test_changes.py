"""crew_change: a request that code takes from its authors through the gates to the commit."""

import pytest

from tests.guard import driver
from tests.guard.driver import Refused, put
from tests.rules.crew import Crew as Rules
from tests.scheduling.conftest import approve, ask_for_changes, commit, in_turn, writes
from tests.support.fleet import replace
from tests.support.projects import git

KEY = "correct-horse-battery-staple-91"


def part(owner, *paths, **more):
    return {"owner": owner, "brief": f"The part of {owner}", "paths": list(paths), **more}


def change(plugin, *parts, request="Add b", until="commit"):
    rulebook = Rules(plugin.crew.root).rulebook(2)
    return plugin.tool("crew_change", rulebook=rulebook, request=request, until=until, tasks=list(parts))


@pytest.mark.slow
def test_a_failed_test_and_a_rejected_review_go_back_to_their_authors(plugin):
    plugin.does = {
        "backend": in_turn(writes("result", "1 failed in result\n"), writes("result", "")),
        "frontend": in_turn(writes("b.py"), writes("b.py", "mended\n")),
        "reviewer": in_turn(ask_for_changes, approve),
        "devops": commit,
    }
    told = change(plugin, part("backend", "result"), part("frontend", "b.py", waits=True))
    assert told.startswith("The request is carried out")
    assert plugin.roles == ["backend", "frontend", "backend", "reviewer", "frontend", "reviewer", "devops"]
    assert plugin.most_at_once == 1
    assert "Sent back for the tests, backend" in told and "Sent back for the review, frontend" in told
    assert "1 failed" in plugin.briefs[2][1] and "divides by zero" in plugin.briefs[4][1]
    assert git(plugin.crew.root, "status", "--short") == ""


def test_a_failure_that_no_author_mends_is_shown_with_the_way_on(plugin):
    padded = "1 failed in result" + " " * 3000 + "\n"
    plugin.does["backend"] = writes("result", padded)
    told = change(plugin, part("backend", "result"))
    assert told.startswith("The run stopped") and "1 failed in result\n" in told and "accept-red" in told


def test_a_part_that_is_not_done_stops_the_run_and_the_same_request_goes_on(plugin):
    plugin.does["backend"] = lambda agent: agent.write("b.py") and "PARTIAL: Half of it."
    told = change(plugin, part("backend", "b.py"), part("qa", waits=True))
    assert told.startswith("The run stopped") and "Half of it." in told
    assert plugin.roles == ["backend"]
    assert "left uncommitted" in change(plugin, part("qa"), until="review")
    assert plugin.roles == ["backend", "qa", "reviewer"]


def test_the_state_holds_all_of_a_stopped_request_for_the_next_conversation(plugin):
    state_file, request = plugin.crew.root / "WORKFLOW_STATE.md", "Add b. " * 30 + "Keep c as it is."
    plugin.does["backend"] = lambda agent: agent.write("b.py") and "PARTIAL: Half of it."
    change(plugin, part("backend", "b.py"), request=request, until="review")
    assert f"Request: {request} (until the review)" in state_file.read_text()
    change(plugin, request=request, until="review")
    assert "Keep c" not in state_file.read_text()


def test_the_work_of_an_earlier_request_is_not_committed_unasked(plugin):
    plugin.lead.delegate("backend").write("a.py").end("done")
    plugin.does["backend"] = writes("b.py")
    assert "earlier work, in a.py" in change(plugin, part("backend", "b.py"))
    assert change(plugin, request="Add a and b").startswith("The request is carried out")
    assert plugin.roles == ["backend", "reviewer", "devops"]


def test_a_commit_that_waits_for_the_person_names_their_choices(plugin):
    def be_refused(agent):
        with pytest.raises(Refused):
            commit(agent)

    put(plugin.crew.root, {"b.py": "mine = 1\n"})
    plugin.lead.hear()
    plugin.does |= {"backend": writes("b.py", "mine = 1\nb = 2\n"), "devops": be_refused}
    assert "ocrew guard override shared" in change(plugin, part("backend", "b.py"))


def test_a_push_that_was_refused_is_not_called_done(plugin):
    def commit_and_push(agent):
        with pytest.raises(Refused, match="no remote"):
            agent.tool("crew_git", action="commit", message="Add b", push=True)

    plugin.does |= {"backend": writes("b.py"), "devops": commit_and_push}
    assert "committed, but not pushed" in change(plugin, part("backend", "b.py"), until="push")


def test_no_task_starts_if_one_has_the_wrong_owner(plugin):
    parts = [part("backend", "b.py"), part("writer", "a.py"), part("reviewer"), part("nobody")]
    with pytest.raises(
        Refused, match=r"(?s)2: writer may not edit a.py.*3: .*review itself.*4: .*no subagent"
    ):
        change(plugin, *parts)
    assert plugin.briefs == []


def test_an_owner_is_sent_only_the_files_that_its_own_read_would_show(plugin):
    root = plugin.crew.root
    replace(
        root / ".opencode/agents/backend.md",
        '  read:\n    "*": allow\n',
        '  read:\n    "*": allow\n    closed.py: deny\n',
    )
    left_out = {
        "closed.py": "unseen",
        "long.py": "unseen\n" * 2000,
        "blob.py": "unseen\0",
        "web/a.py": "unseen",
    }
    put(root, {".env": f"API_KEY={KEY}\n", "web/AGENTS.md": "Use tabs.\n", **left_out})
    put(root, {"a.py": f'\ufeffone\r\nkey = "{KEY}"\r\n'})
    (root / "link.py").symlink_to("closed.py")
    plugin.lead.hear()  # the guard looks for secrets at each prompt
    change(plugin, part("backend", "a.py", "link.py", "new.py", *left_out))
    brief = plugin.briefs[0][1]
    assert "<file a.py>\n1: one\n2: key = " in brief and brief.count("<file ") == 1
    assert "unseen" not in brief and KEY not in brief


def test_a_subagent_that_was_cut_off_goes_on_in_its_session_and_its_slot(plugin):
    def be_cut_off(agent):
        agent.end()
        raise KeyboardInterrupt

    sessions = []
    driver.configure(plugin.crew.root, budgets={"standard": {"subagents": 4, "fix_rounds": 1}})
    plugin.does["backend"] = lambda agent: sessions.append(agent.session) or be_cut_off(agent)
    with pytest.raises(KeyboardInterrupt):
        change(plugin, part("backend", "b.py"))
    plugin.does["backend"] = lambda agent: sessions.append(agent.session)
    change(plugin, part("backend", "b.py"))
    assert sessions[0] == sessions[1] and "was cut off" in plugin.briefs[1][1]
    assert plugin.crew.used == 1
    assert "budget allows 4" in change(plugin, part("backend", "b.py"))
