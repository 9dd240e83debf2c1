"""What the reviewer is shown of the tests."""

import re

import pytest

from tests.gates.steps import gate, start_with
from tests.guard.driver import Agent, Refused, approve, commit, configure, person, put, work
from tests.support.projects import git

PACKAGE = '{\n  "name": "shop",\n  "scripts": {\n    "test": "sh check.sh"\n  }\n}\n'
PYPROJECT = '[project]\nversion = "1.0"\n'


def test_changes_to_how_tests_run_come_first(project):
    start_with(project, {"package.json": PACKAGE, "check.sh": "jest\n", "pyproject.toml": PYPROJECT})
    files = {
        "a.py": "a = 1\n",
        "package.json": PACKAGE.replace("check.sh", "check.sh || true"),
        "check.sh": "jest one\n",
        "pyproject.toml": PYPROJECT.replace("1.0", "1.1"),
        "api/setup.cfg": "[tool:pytest]\naddopts = -k fast\n",
        ".github/workflows/ci.yml": "continue-on-error: true\n",
    }
    work(project, files)
    shown = Agent(project, "reviewer").tool("crew_review")
    first, _, rest = shown.partition("The change under review")

    assert 'package.json: lets failing tests pass\n    +    "test": "sh check.sh || true"' in first
    assert "ci.yml: lets failing" in first and "check.sh: changes how" in first and "+addopts" in first
    assert "pyproject" not in first and "a.py" not in first
    assert rest.index("diff --git package.json") < rest.index("diff --git a.py")


def test_a_persons_lines_in_a_file_of_the_crews_are_named_as_theirs(project):
    put(project, {"src/app.py": "draft = 1\n"})
    work(project, {"src/app.py": "draft = 1\ncrew = 2\n", "src/b.py": "draft = 1\n"})
    told = Agent(project, "reviewer").told
    assert "src/app.py also holds a person's own edit" in told and "src/b.py also" not in told
    assert "edit:\n    -value = 1\n    +draft = 1\n" in told and "    +crew" not in told


@pytest.mark.slow
def test_new_tests_run_on_the_old_code_and_the_reviewer_sees_how(project):
    configure(project, test_command="sh tests/test_value.sh")
    work(project, {"src/app.py": "value = 2\n"})
    with pytest.raises(Refused, match="no new or edited test file"):
        gate(project, old_code=True)
    work(project, {"tests/test_value.sh": "cat src/app.py; grep -q 2 src/app.py\n"}, "qa")
    assert "fail on the old code" in gate(project, old_code=True)
    assert "right reason:\nvalue = 1" in approve(project)
    assert "Tests passed" in gate(project)

    work(project, {"tests/test_value.sh": "grep -q value src/app.py\n"}, "qa")
    reviewer = Agent(project, "reviewer")
    assert "have not run on the old code" in reviewer.told
    assert "PASS on the old code too" in reviewer.tool("crew_review", old_code=True)
    assert (project / "src/app.py").read_text() == "value = 2\n"


@pytest.mark.slow
def test_on_a_red_base_no_verdict_counts_without_both_results(project):
    configure(project, test_command="cat failures; false")
    start_with(project, {"failures": "FAILED old (1.5s)\n"})
    work(project, {"src/b.py": ""})
    approve(project)
    person(project, "accept-red", "--reason", "Known")
    with pytest.raises(Refused, match="no verdict"):
        commit(project)

    work(project, {"failures": "FAILED old (2.5s)\nFAILED new\n"})
    with Agent(project, "reviewer") as reviewer:
        with pytest.raises(Refused, match=r"(?s)Before the change:\nFAILED old.*Only with it:\nFAILED new\n"):
            reviewer.tool("crew_review", verdict="approve")
        reviewer.tool("crew_review", verdict="approve")
    assert "Committed" in commit(project)


OLD_RUST = "pub fn one() -> u8 {\n    0\n}\n"
RUST_TESTS = (
    '\n#[cfg(test)]\nmod tests {\n    const JSON: &str = r"{\n}";\n    #[test]\n    fn is_one() {}\n}\n'
)


@pytest.mark.slow
def test_rusts_inline_tests_run_on_the_old_code_or_are_named_as_left_out(project):
    configure(project, test_command="cat src/lib.rs; false")
    start_with(project, {"src/lib.rs": OLD_RUST})
    work(project, {"src/new.rs": RUST_TESTS})
    assert "inside src/new.rs cannot run without the change" in gate(project, old_code=True)

    work(project, {"src/lib.rs": OLD_RUST.replace("0", "1") + RUST_TESTS})
    assert (OLD_RUST + RUST_TESTS).strip() in gate(project, old_code=True)
    configure(project, test_command="true")
    assert re.search(r"in src/lib\.rs PASS.*inside src/new\.rs cannot", gate(project, old_code=True))


def test_no_trial_is_asked_for_without_both_a_test_and_code(project):
    start_with(project, {"tests/test_old.py": ""})
    with Agent(project, "backend") as backend:
        backend.shell("rm tests/test_old.py && echo 'value = 2' > src/app.py")
    assert "old code" not in Agent(project, "reviewer").told

    git(project, "commit", "-qam", "By a person")
    work(project, {"tests/test_new.py": "", "README.md": "More\n"})
    assert "old code" not in Agent(project, "reviewer").told
