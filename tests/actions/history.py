"""Commits for CI to judge."""

import subprocess
import sys

from tests.support.projects import git


def stage(project, files):
    for name, content in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(content.encode() if isinstance(content, str) else content)
    git(project, "add", "--force", "--", *files)


def commit(project, files, message="A person's change"):
    stage(project, files)
    git(project, "commit", "-qm", message)
    return git(project, "rev-parse", "HEAD")


def crew_commit(project, files, **changed):
    """With the guard's trailers. None leaves one out."""
    stage(project, files)
    trailers = {"Authors": "backend", "Tests": "passed", "Review": "approved", "Committed-By": "devops"}
    trailers |= {"Tree": git(project, "write-tree"), "Parent": git(project, "rev-parse", "HEAD")} | changed
    block = "\n".join(f"Crew-{name}: {value}" for name, value in trailers.items() if value is not None)
    return commit(project, files, f"The crew's change\n\n{block}")


def step(project, *arguments, env=None):
    command = [sys.executable, "-I", ".ocrew/ci", *arguments]
    done = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done
