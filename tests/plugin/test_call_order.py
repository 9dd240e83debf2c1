"""OpenCode runs the calls of one message together, but the tools that act on the change keep their place."""

from concurrent.futures import ThreadPoolExecutor

from tests.guard.driver import approve, configure, need_sandbox, put, trail, work
from tests.support.model import call, read, shell, write
from tests.support.opencode import wait_until
from tests.support.projects import git

ANOTHER_PLUGIN = """
const refuse = (tool) => { if (tool === "write") throw new Error("Another plugin objects.") }
export default {
  id: "another",
  server: async () => ({ "tool.execute.before": async ({ tool }) => refuse(tool) }),
  setup: async (ctx) => { await ctx.tool?.hook?.("execute.before", async ({ tool }) => refuse(tool)) },
}
"""


def results_of(opencode, project, role, *turns):
    script = opencode.model.script(role, *turns)
    opencode.prompt(project, agent=role)
    return script.results


def test_the_tests_see_what_earlier_calls_wrote(opencode, routed):
    need_sandbox()
    configure(routed, test_command="test -f a.py -a -f b.py")
    message = [write("a.py"), shell("sleep 1; echo 1 > b.py"), call("crew_test")]
    assert "Tests passed" in results_of(opencode, routed, "backend", message)[2]


def test_an_undo_takes_back_the_earlier_write_and_leaves_the_later(opencode, routed):
    need_sandbox()
    message = [
        shell("sleep 1; echo 1 > a.py; echo 1 > b.py"),
        call("crew_claim", paths=["a.py", "b.py"], undo=True),
        write("b.py", "later\n"),
    ]
    results_of(opencode, routed, "backend", message)
    assert not (routed / "a.py").exists()
    assert (routed / "b.py").read_text() == "later\n"


def test_a_later_call_sees_the_commit(opencode, routed):
    need_sandbox()
    configure(routed, test_command="sleep 1")
    work(routed, {"a.py": "A = 1\n"})
    approve(routed)
    message = [call("crew_git", action="commit", message="Add A"), shell("git log -1 --format=%s")]
    assert "Add A" in results_of(opencode, routed, "devops", message)[1]


def test_no_commit_lands_on_the_old_branch_when_its_new_one_is_refused(opencode, routed):
    need_sandbox()
    work(routed, {"a.py": "A = 1\n"})
    approve(routed)
    head = git(routed, "rev-parse", "HEAD")
    message = [
        call("crew_git", action="branch", name="not a name"),
        call("crew_git", action="commit", message="Add A"),
    ]
    results = results_of(opencode, routed, "devops", message, call("crew_git", action="status"))
    assert git(routed, "rev-parse", "HEAD") == head
    assert "Not run, because crew_git failed" in results[1]
    assert "a.py" in results[2]


def test_earlier_calls_that_fail_do_not_hold_up_the_tests(opencode, routed):
    need_sandbox()
    put(routed, {".opencode/plugins/zz.js": ANOTHER_PLUGIN})
    message = [read("absent.py"), shell("git push"), call("shell"), write("a.py"), call("crew_test")]
    results = results_of(opencode, routed, "backend", message)
    assert "Another plugin objects" in results[3]
    assert "Tests passed" in results[4]


def test_calls_that_still_wait_when_the_person_stops_the_turn_never_run(opencode, routed):
    need_sandbox()
    opencode.model.script("backend", [shell("touch began; sleep 100"), call("crew_test"), write("late.py")])
    session = opencode.session(routed, "backend")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(session.prompt)
        wait_until((routed / "began").exists)
        session.abort()
    opencode.model.script("backend", write("next.py"))
    session.prompt()
    assert (routed / "next.py").exists()
    assert not (routed / "late.py").exists()
    assert not trail(routed, "tests")
