"""What commands and diffs would show of files that no scan reached, or that a rule closes."""

import pytest

from ocrew_guard.policy.reading import WITHHELD
from ocrew_guard.policy.secrets import MASK
from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.rulebook import Rulebook
from tests.gates.steps import gate, ignore, start_with
from tests.guard.driver import Agent, Refused, configure, put, work
from tests.support.projects import git

STRAY, TRACKED, NEW = (f"AKIA{letter}7ZP2LW6XC4VB5NM" for letter in "QRS")
PRIVATE = "-----BEGIN " + "PRIVATE KEY-----\n" + "q7Zp2Lw9" * 8 + "\n" + "Xc4Vb8Nm" * 8 + "\nKd6R=\n"
RULES = [Rule("*", "*", "allow"), Rule("read", "private/*", "deny")]
RULEBOOK = Rulebook(1, {"backend": RULES, "reviewer": RULES})


def test_keys_are_masked_by_their_shape_unless_the_source_holds_them(project):
    ignore(project, "*.log")
    start_with(project, {"tests/sample.log": TRACKED})
    put(project, {"node_modules/app.log": f"é {STRAY}\n{PRIVATE}-----END PRIVATE KEY-----\n"})
    work(project, {"tests/test_keys.py": NEW})
    command = "cat node_modules/app.log tests/sample.log tests/test_keys.py"
    configure(project, test_command=command)
    for said in (Agent(project, "backend").shell(command), gate(project)):
        assert f"é {MASK}" in said and f"KEY-----\n{MASK}\n-----END" in said and TRACKED + NEW in said


def test_git_shows_no_hunk_of_a_file_under_a_read_deny(project):
    start_with(
        project, {"private/é b.txt": "CLOSED\n" * 9, "private/gone": "CLOSED", "src/z.py": "open = 1\n"}
    )
    git(project, "mv", "private/é b.txt", "moved.txt")
    git(project, "rm", "-q", "private/gone")
    start_with(project, {"moved.txt": "CLOSED\n" * 9 + "more\n", "src/z.py": "open = 2\n"})
    backend = Agent(project, "backend")
    for options in ("", "--graph", "--color", "--oneline", "--no-prefix", "--word-diff"):
        command = f"git log -p -2 {options}"
        printed = git(project, *command.split()[1:])
        answer = backend.ask(
            "after", tool="shell", args={"command": command}, texts=[printed], rulebook=RULEBOOK
        )
        (said,) = answer["texts"]
        assert "CLOSED" not in said and said.count(WITHHELD) == 4, options
        assert said.count("open = ") == printed.count("open = ") and said.count("By a person") == 2


def test_the_reviewer_is_shown_none_either(project):
    start_with(project, {"private/a.txt": "CLOSED\n"})
    work(project, {"private/a.txt": "CLOSED\nmore\n", "src/z.py": "open = 1\n"})
    reviewer = Agent(project, "reviewer")
    reviewer.actor["rulebook"] = RULEBOOK
    shown = [reviewer.ask("prompt", text="Again.")["add"], reviewer.tool("crew_review")]
    work(project, {"src/y.py": ""})
    with pytest.raises(Refused) as refusal:
        reviewer.tool("crew_review", verdict="approve")
    for said in (*shown, str(refusal.value)):
        assert "CLOSED" not in said and WITHHELD in said and "+open = 1" in said
