"""The QA gate: the guard runs the project's tests itself and records how they ended."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import shlex
import signal
import subprocess
import tempfile

from ocrew_guard import ledger
from ocrew_guard.core import git
from ocrew_guard.core.errors import Refusal, listed, setting
from ocrew_guard.core.files import locked
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.ledger.events import TestResult, TestRun
from ocrew_guard.ledger.state import State
from ocrew_guard.policy import changes, scan, secrets, watch
from ocrew_guard.policy.paths import is_protected
from ocrew_guard.rules.wildcard import matches_path
from ocrew_guard.sandbox import hints, launch, reach

OUTPUT_KEPT = 6000
LEFTOVERS_KEPT = 100
TIMED_OUT = 124
# What test runners say when they have nothing to run. It counts only in a project without test files.
NOTHING_TO_RUN = re.compile(
    r"no tests ran|no tests found|no test files found|no test specified|missing script|matched no packages"
    r"|no module named '?pytest|pytest: (command )?not found|enoent.*package\.json"
    r"|could not find `cargo\.toml`|go\.mod file not found|does not contain main module"
    r"|no rule to make target .test\b|\bran 0 tests",
    re.IGNORECASE,
)
# Go, Cargo and Node say these of one package, also when another one fails.
EMPTY_PACKAGE = re.compile(r"\[no test files\]|\brunning 0 tests|^\W+tests 0$", re.MULTILINE)
VIRTUAL_ENVIRONMENTS = (".venv", "venv")


def has_tests(project: Project, folder: str = "") -> bool:
    """Whether the tree holds a test file. One that was deleted but not yet committed still counts."""
    options = ("-z", "--cached", "--others", "--exclude-standard")
    names = git.git(project, "ls-files", *options, cwd=folder).split("\0")
    patterns = project.settings.test_files
    tests = (name for name in names if matches_path(name, patterns) and not is_protected(project, name))
    if any(os.path.basename(name) not in ("__init__.py", ".gitkeep") for name in tests):
        return True
    inline = ("grep", "--untracked", "--quiet", "-E", r"#\[(\w+::)?test\]", "--", "*.rs")
    return git.run(project, *inline, env={"GIT_LITERAL_PATHSPECS": "0"}, cwd=folder).returncode == 0


def outcome(project: Project, exit_code: int, output: str, folder: str = "") -> TestResult:
    """A project that has no tests yet neither passes nor fails."""
    empty = NOTHING_TO_RUN.search(output) or (not exit_code and EMPTY_PACKAGE.search(output))
    if empty and not has_tests(project, folder):
        return "none"
    return "failed" if exit_code else "passed"


def fingerprint(project: Project, content: dict[str, str]) -> str:
    """Names the whole working tree and the command, since a test may depend on any of it."""
    facts = (git.head(project), project.settings.test_command, sorted(content.items()))
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]


def current(project: Project, state: State, status: dict[str, str]) -> TestRun | None:
    """The last run, if the tree is still what it tested."""
    last = state.worktree(project.worktree).tests
    if last and last.fingerprint == fingerprint(project, changes.digests(project, status)):
        return last
    return None


def run(project: Project, role: str) -> TestRun:
    with locked(project.cache("testing")):
        status = changes.dirty(project)
        before = changes.digests(project, status)
        started_from = fingerprint(project, before)
        head = git.head(project)
        exit_code, output = execute(project, project.root)

        # Reports and caches that the run leaves behind are part of the tree that it vouches for.
        # A change to anything else, by the tests or by an agent working beside them, is not.
        status_after = changes.dirty(project)
        after = changes.digests(project, status_after)
        here = ledger.read(project).worktree(project.worktree)
        authored, left_before = here.authors, here.left_by_tests
        steady = head == git.head(project) and all(
            before.get(path) == after.get(path)
            for path, code in {**status_after, **status}.items()
            if code != "??" or path in authored
        )
        left = [path for path in after if before.get(path) in (None, left_before.get(path))]
        record = TestRun(
            result=outcome(project, exit_code, output),
            exit=exit_code,
            command=project.settings.test_command.strip(),
            fingerprint=fingerprint(project, after) if steady else started_from,
            output=output[-OUTPUT_KEPT:],
            left={path: after[path] for path in left[:LEFTOVERS_KEPT]},
            role=role,
        )
        ledger.log(project, record)
    return record


def _activation(project: Project) -> str:
    """Agents install into the project's own environment, whether or not the person has activated it."""
    for folder in map(project.absolute, VIRTUAL_ENVIRONMENTS):
        if os.path.isfile(os.path.join(folder, "pyvenv.cfg")):
            return f'export VIRTUAL_ENV={shlex.quote(folder)}; export PATH="$VIRTUAL_ENV/bin:$PATH"; '
    return ""


def execute(
    project: Project, folder: str, env: dict[str, str] | None = None, also_writable: tuple[str, ...] = ()
) -> tuple[int, str]:
    """Run the test command in a folder, confined as the tester's is. Returns exit code and masked output."""
    command = project.settings.test_command.strip()
    if not command:
        raise Refusal(f"There is no test command. Ask the person to give one. {setting('test_command')}")
    command = _activation(project) + command
    found = scan.scan(project)
    tester = project.settings.tester
    seconds = project.settings.test_timeout
    confinement = reach.confinement(project, tester, found)
    confinement = confinement._replace(writable=(*confinement.writable, *also_writable))
    start = launch.prepare(project, confinement, os.getpid())
    before = watch.snapshot(project, found, start.sandboxed)
    # A file, not a pipe: a server that the tests leave running would keep a pipe open.
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            start.command("-c", command),
            cwd=folder,
            env={"CI": "true", "NO_COLOR": "1", **os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            exit_code, ending = process.wait(seconds), ""
        except subprocess.TimeoutExpired:
            exit_code, ending = TIMED_OUT, f"\nStopped after {seconds} s. {setting('test_timeout')}"
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        log.seek(max(0, os.fstat(log.fileno()).st_size - 10 * OUTPUT_KEPT))
        output = log.read().decode(errors="replace") + ending
    hidden = [path for path in found.secret if project.absolute(path) in confinement.hidden]
    hint = hints.after_command(project, Actor(tester, "", "", os.getpid()), command, output)
    if exit_code and hint:
        output += f"\n[ocrew] {hint}"
    if exit_code and start.sandboxed and hidden:
        output += (
            f"\n[ocrew] To the tests, {listed(hidden)} read as empty. {setting(f'needs.{tester}.files')}"
        )
    paused = watch.inspect(project, tester, before, [])
    if paused:
        raise Refusal(paused)
    return exit_code, secrets.mask(output, secrets.known(project), assignments=True)


def describe(record: TestRun) -> str:
    if record.result == "none":
        return f"The project has no tests yet (`{record.command}` found nothing to run)."
    return f"Tests {record.result}: `{record.command}` exited with {record.exit}."
