"""What a test runner's exit code and output amount to. The test gate and CI both ask here."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from ocrew_guard.core import git
from ocrew_guard.core.project import Project
from ocrew_guard.core.wording import without_colour
from ocrew_guard.ledger.events import TestResult
from ocrew_guard.policy.paths import is_protected
from ocrew_guard.rules.wildcard import matches_path

# What runners say when they fail for lack of anything to run.
NOT_SET_UP = re.compile(
    r"no tests ran|no tests found|no test files found|no test specified|missing script|matched no packages"
    r"|no module named '?pytest|pytest: (command )?not found|enoent.*package\.json"
    r"|could not find `cargo\.toml`|go\.mod file not found|does not contain main module"
    r"|no rule to make target .test\b|\bran 0 tests",
    re.IGNORECASE,
)
# What they say when they run nothing and succeed. Many say it of one package, and go on to the next.
RAN_NOTHING = re.compile(
    r"^make: (nothing to be done for|.\S+ is up to date)|\[no test(s to run| files)\]|^running 0 tests"
    r"|^\W+(tests|pass) 0$|^ran 0 tests|^\s*0 (passing|examples|specs|runs)\b|^no tests yet"
    r"|\bno tests? (ran|found|files found|specified|to run|executed|were found|were executed|is available)"
    r"|matched no packages|\btests are skipped|\btests run: 0,|:test (no-source|skipped)"
    r"|^\W*(\d+ (skipped|deselected|warnings?),? )+in \d"
    r"|^\s*tests:? +\d+ (skipped|todo)(, \d+ total| \(\d+\))"
    r"|^test result: ok\. 0 passed|^none of the selected packages has",
    re.IGNORECASE | re.MULTILINE,
)
RAN_SOME = re.compile(
    r"\b[1-9]\d* (passed|passing|examples?|specs?|runs|tests? passed)\b|^\W+pass [1-9]|^ran [1-9]"
    r"|^ok\s(?!.*\[no tests to run\])|\btests run: [1-9]|\bpassed: +[1-9]|:test( up-to-date| from-cache)?$"
    r'|^done [1-9]|^ok \([1-9]|tests failed out of [1-9]|"action":"pass",.*"test":',
    re.IGNORECASE | re.MULTILINE,
)


def of(project: Project, exit_code: int, output: str, trees: Sequence[str] = ("HEAD",)) -> TestResult:
    """A project with no test in any of these trees neither passes nor fails."""
    plain = without_colour(output)
    if exit_code:
        said_by_the_stack = any(text in plain for text in project.settings.nothing_to_run)
        ran_nothing = said_by_the_stack or bool(NOT_SET_UP.search(plain))
    else:
        ran_nothing = bool(RAN_NOTHING.search(plain)) and not RAN_SOME.search(plain)
    if ran_nothing and not any(_has_tests(project, tree) for tree in trees):
        return "none"
    return "failed" if exit_code or ran_nothing else "passed"


def _has_tests(project: Project, tree: str) -> bool:
    names = git.git(project, "ls-tree", "-r", "-z", "--name-only", tree).split("\0")
    for name in names:
        is_test = matches_path(name, project.settings.test_files) and not is_protected(project, name)
        if is_test and os.path.basename(name) not in ("__init__.py", ".gitkeep"):
            return True
    rust_tests = ("grep", "--quiet", "-E", r"#\[(\w+::)?test\]", tree, "--", "*.rs")
    return git.run(project, *rust_tests, env={"GIT_LITERAL_PATHSPECS": "0"}).returncode == 0
