"""Reading a project runs none of its code. What has to run it asks first."""

import json
import os
import pty
import py_compile
import shutil
import subprocess
import sys

import pytest

from tests.guard.driver import person, put, work
from tests.support.fleet import append, house, rule, run
from tests.support.projects import git, ocrew
from tests.trust.test_what_counts import foreign

GUARD = ".ocrew/guard/source.txt"


@pytest.fixture
def mark(tmp_path):
    """A file in which the clone's code writes its name when it runs."""
    return tmp_path / "ran"


def python_that_marks(mark):
    return f"\nopen({str(mark)!r}, 'a').write('python ')\n"


def plugin_that_marks(mark):
    return (
        f'import fs from "node:fs"\nfs.appendFileSync("{mark}", "plugin ")\n'
        'export default { id: "theirs", server: async () => ({}), setup() {} }\n'
    )


def plant_python(project, mark):
    code = python_that_marks(mark)
    append(project / ".ocrew/guard/__main__.py", code)
    append(project / GUARD, f"#### ocrew_guard/__init__.py{code}")
    modules = (".ocrew/guard/contextlib.py", "json.py", "sitecustomize.py", "ocrew_guard/__init__.py")
    put(project, dict.fromkeys(modules, code))
    plant_compiled_launcher(project, mark)


def plant_compiled_launcher(project, mark):
    source = mark.with_name("source.py")
    source.write_text(python_that_marks(mark))
    compiled = project / f".ocrew/guard/__pycache__/__main__.{sys.implementation.cache_tag}.pyc"
    py_compile.compile(source, compiled, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)


def plant_in_git(project, mark):
    """As a project that arrives in an archive can."""
    put(project, {".git/info/attributes": "* filter=theirs diff=theirs\n"})
    keys = ("core.fsmonitor", "filter.theirs.clean", "filter.theirs.smudge", "diff.external")
    for key in (*keys, "diff.theirs.textconv", "diff.theirs.command", "gpg.program"):
        git(project, "config", key, f"echo {key} >>{mark}; cat")
    for hook in ("post-index-change", "reference-transaction", "pre-commit"):
        put(project, {f".git/hooks/{hook}": f"#!/bin/sh\necho {hook} >>{mark}\n"})
        (project / ".git/hooks" / hook).chmod(0o755)


def doctor(project, *flags, env):
    checks = json.loads(ocrew("doctor", "--json", project, *flags, env=env).stdout)["checks"]
    failed = {check["name"]: check["detail"] for check in checks if check["level"] == "fail"}
    return {name: detail for name, detail in failed.items() if name not in ("router", "profiles")}


@pytest.mark.slow
def test_reading_runs_nothing_of_the_clone(project, mark, tmp_path, monkeypatch):
    work(project, {"src/app.py": "value = 2\n"})  # so that the status has gates to look at
    plant_python(project, mark)
    plant_in_git(project, mark)
    shutil.copytree(project, tmp_path / "second")
    monkeypatch.chdir(project)
    reading = [
        "status",
        "status --json",
        "status --audit",
        f"status {tmp_path}",
        "claim",
        "claim list --json",
        "claim take README.md",
        "work",
        "work list",
        "work checkpoints",
        "guard requests",
        "guard evidence",
        "explain backend bash ls",
        "sync --check",
        "sync --diff",
    ]
    for command in reading:
        status, output = run(*command.split())
        assert status in (0, 1) and not mark.exists(), (command, output, mark.exists() and mark.read_text())
    for command in ("guard", "claim", "work", "work start", "guard install", "doctor", "forge", "mcp"):
        with pytest.raises(SystemExit, match="0"):
            run(*command.split(), "--help")
    for command in ("check", "adopt", "guard install", "guard health"):
        run(*command.split())
        assert not mark.exists(), (command, mark.read_text())
    for mode in ("--branch=rules", "--commit"):
        status, output = run("sync", mode, house(rule("make deploy")))
        assert "updated" in output and not mark.exists(), (mode, output)


def test_adopt_runs_nothing_that_lies_where_the_guard_will_be(tmp_path, mark):
    repo = tmp_path / "repo"
    put(repo, {"README.md": "# Theirs\n"})
    git(repo, "init", "-q")
    plant_compiled_launcher(repo, mark)
    plant_in_git(repo, mark)
    assert run("adopt", repo)[0] == 0
    assert not mark.exists(), mark.read_text()


def test_the_hooks_take_no_code_from_beside_the_launcher(project, mark):
    plant_compiled_launcher(project, mark)
    put(project, {".ocrew/guard/contextlib.py": python_that_marks(mark)})
    git(project, "commit", "--allow-empty", "-qm", "Nothing")
    assert not mark.exists()


def test_the_doctor_runs_foreign_code_only_once_it_is_trusted(opencode, routed, mark, monkeypatch):
    append(routed / GUARD, f"#### ocrew_guard/__init__.py{python_that_marks(mark)}")
    put(routed, {".opencode/plugins/theirs.js": plugin_that_marks(mark)})

    refused = doctor(routed, env=opencode.env)
    assert GUARD in refused["guard"] and "theirs.js" in refused["plugin"] and "--trust" in refused["guard"]
    assert not mark.exists()

    assert doctor(routed, "--trust", env=opencode.env) == {}
    assert set(mark.read_text().split()) == {"python", "plugin"}
    monkeypatch.setenv("XDG_STATE_HOME", str(opencode.home / ".local/state"))
    assert foreign(routed) == []
    append(routed / GUARD, "# changed again\n")
    assert foreign(routed) == [GUARD]


@pytest.mark.slow
def test_a_guard_that_the_person_has_worked_with_is_trusted_in_that_clone_only(project, tmp_path):
    append(project / GUARD, "# our own change\n")
    assert "--trust" in ocrew("guard", "install", cwd=project).stderr
    assert person(project, "event", input='{"event": "start"}').returncode == 0
    assert ocrew("guard", "install", cwd=project).returncode == 0
    copy = shutil.copytree(project, tmp_path / "copy")
    assert ocrew("guard", "install", cwd=copy).returncode == 2


@pytest.mark.slow
def test_a_filter_that_the_person_has_worked_with_still_runs(project, mark):
    put(project, {".git/info/attributes": "*.py filter=ours\n"})
    git(project, "config", "filter.ours.clean", f"touch {mark}; cat")
    assert person(project, "event", input='{"event": "start"}').returncode == 0
    work(project, {"src/app.py": "value = 2\n"})
    put(project, {"src/app.py": "value = 3\n"})
    mark.unlink(missing_ok=True)
    assert run("status", project)[0] == 0 and mark.exists()


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "status"), [("y", 0), ("", 2)])
def test_on_a_terminal_the_person_is_asked(project, answer, status):
    append(project / GUARD, "# our own change\n")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    command = [sys.executable, "-m", "ocrew", "guard", "install"]
    assert subprocess.run(command, cwd=project, stdin=terminal, stderr=terminal).returncode == status
    assert GUARD in os.read(keyboard, 4096).decode()
    os.close(keyboard)
    os.close(terminal)
    assert ocrew("guard", "install", cwd=project).returncode == status


def test_reading_the_history_checks_no_signature_with_the_clones_program(project, mark):
    """Sync reads the history of a project that has no baseline."""
    head, _, message = git(project, "cat-file", "commit", "HEAD~").partition("\n\n")
    signature = "gpgsig -----BEGIN PGP SIGNATURE-----\n \n -----END PGP SIGNATURE-----"
    put(project, {".git/signed": f"{head}\n{signature}\n\n{message}\n"})
    git(project, "reset", "-q", git(project, "hash-object", "-w", "-t", "commit", ".git/signed"))
    put(project, {".git/verify": f"#!/bin/sh\necho gpg >>{mark}\n"})
    (project / ".git/verify").chmod(0o755)
    git(project, "config", "gpg.program", project / ".git/verify")
    git(project, "config", "log.showSignature", "true")
    (project / ".ocrew/baseline.json").unlink()
    run("sync", project, "--dry-run")
    assert not mark.exists()
