"""What in a diff could make the tests pass without the code being right. The reviewer sees this first."""

from __future__ import annotations

import os
import re
from collections import Counter
from typing import NamedTuple

from ocrew_guard.core.files import read_text
from ocrew_guard.core.project import Project
from ocrew_guard.rules.wildcard import matches_path

LINES_SHOWN = 6
LONGEST_LINE = 160
SKIP = re.compile(
    r"\bmark\.(skip|xfail)|\bpytest\.(skip|xfail|importorskip)|\bunittest\.(skip|expectedFailure)|@skip"
    r"|\bskipTest\b|\b(it|test|describe|suite)\.(skip|only|todo|fixme)|\b[xf](it|test|describe)\s*\(?['\"`]"
    r"|\bskip:\s*true|\bt\.Skip|#\[ignore|@(Disabled|Ignore)\b|collect_ignore|--deselect|--passWithNoTests"
    r"|go:build ignore|markTestSkipped|\(Skip ?=|__test__ = False|\bt\.(skip|todo)\("
)
TEST_START = re.compile(
    r"\s*((async\s+)?def test\w*|func Test\w+|(it|test)\s*\(?\s*(['\"`]).*?\4|#\[(\w+::)?test\]"
    r"|@Test\b|\[(Fact|Theory|Test)\])"
)
EXCUSES_FAILURE = re.compile(
    r"\|\| *(true|:|echo|exit 0)|; *(true|exit 0)|continue-on-error|allow_failure|set \+e|^\t@?-\w"
    r"|[sS]kipTests|testFailureIgnore|ignoreFailures|--passWithNoTests|--if-present"
)
CI_FILES = (
    *(".github/workflows/*", ".github/actions/*", ".forgejo/workflows/*", ".gitea/workflows/*", ".ci/*"),
    *(".circleci/*", ".gitlab-ci.yml", ".woodpecker*", "Jenkinsfile", "azure-pipelines.yml", ".travis.yml"),
)
# By their name in any folder.
TEST_SETTINGS = (
    *("conftest.py", "pytest.ini", "pytest.toml", "tox.ini", "noxfile.py", ".coveragerc", "sitecustomize.py"),
    *("jest.config.*", "jest.setup.*", "vitest.*", "playwright.config.*", "cypress.config.*", "karma.conf.*"),
    *(".mocharc*", ".nycrc*", "phpunit.xml*", ".rspec", "nextest.toml", "maven.config", "*.runsettings"),
    *("Makefile", "GNUmakefile", "*.mk", "justfile", "Taskfile.y*ml", "Rakefile", ".npmrc"),
)
# These are mostly about something else, so a change counts only near the words below.
MANIFESTS = (
    *("package.json", "pyproject.toml", "setup.cfg", "Cargo.toml", "config.toml", "pom.xml", "build.gradle*"),
    *("composer.json", "deno.json*", "vite.config.*", "turbo.json", "pnpm-workspace.yaml", "CMakeLists.txt"),
)
ABOUT_TESTS = re.compile(
    r"(?i)(?<!la)test|jest|mocha|coverage|surefire|failsafe|addopts|scripts|runner|harness|workspace|members"
    r"|ignore|exclude|norecursedirs|python_(files|classes|functions)"
)


class FileDiff(NamedTuple):
    path: str  # from the project's root
    text: str

    @property
    def changed_lines(self) -> list[str]:
        _, _, hunks = self.text.partition("\n@@")
        return [line for line in hunks.split("\n") if line.startswith(("+", "-"))]

    @property
    def added_lines(self) -> list[str]:
        return [line[1:] for line in self.changed_lines if line.startswith("+")]

    @property
    def is_deleted(self) -> bool:
        return "\ndeleted file mode" in self.text.partition("\n@@")[0]


def changes_how_tests_run(project: Project, diff: FileDiff) -> bool:
    name = os.path.basename(diff.path)
    # A project in a subfolder reaches the repository's CI files through "../".
    if matches_path(diff.path.replace("../", ""), CI_FILES) or matches_path(name, TEST_SETTINGS):
        return True
    if matches_path(name, MANIFESTS):
        return bool(ABOUT_TESTS.search(diff.text.partition("\n@@")[2]) or _excuses_failure(diff))
    return not matches_path(diff.path, project.settings.doc_files) and name in _words_of_commands(project)


def findings(project: Project, diffs: list[FileDiff]) -> list[str]:
    found = []
    for diff in diffs:
        if changes_how_tests_run(project, diff):
            found.append(_about_settings(diff))
        if diff.is_deleted and matches_path(diff.path, project.settings.test_files):
            found.append(f"{diff.path}: test file deleted")
    found += _removed_tests(diffs)
    for diff in diffs:
        for line in filter(SKIP.search, diff.added_lines):
            found.append(f"{diff.path}: adds {line.strip()[:LONGEST_LINE]}")
    return found


def _about_settings(diff: FileDiff) -> str:
    what = "lets failing tests pass" if _excuses_failure(diff) else "changes how tests or CI run"
    excuses_first = sorted(diff.changed_lines, key=lambda line: not EXCUSES_FAILURE.search(line[1:]))
    quoted = [line[:LONGEST_LINE] for line in excuses_first[:LINES_SHOWN]]
    return "\n    ".join([f"{diff.path}: {what}", *quoted])


def _excuses_failure(diff: FileDiff) -> bool:
    return any(map(EXCUSES_FAILURE.search, diff.added_lines))


def _words_of_commands(project: Project) -> set[str]:
    """Among them are the names of the scripts that the test command runs, itself or through npm or make."""
    npm = re.findall(r'"(?:pre|post)?test[\w:-]*"\s*:.*', read_text(project.absolute("package.json")))
    make = re.findall(r"(?m)^(?:test|check)[\w-]*:.*(?:\n\t.*)*", read_text(project.absolute("Makefile")))
    return set(re.findall(r"[\w.-]+", " ".join([project.settings.test_command, *npm, *make])))


def _removed_tests(diffs: list[FileDiff]) -> list[str]:
    added: Counter[str] = Counter()
    removed = []
    for diff in diffs:
        for line in diff.changed_lines:
            start = TEST_START.match(line[1:200])
            if start and line[0] == "+":
                added[start[1]] += 1
            elif start:
                removed.append((diff.path, start[1]))
    gone = []
    for path, test in removed:
        added[test] -= 1
        if added[test] < 0:  # otherwise it was moved, or edited in place
            gone.append(f"{path}: removes {test}")
    return gone
