"""Real projects and repositories for tests."""

import functools
import json
import marshal
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
COMPILED_GUARD = f".ocrew/guard/__pycache__/source.{sys.implementation.cache_tag}"


def ocrew(*args, cwd=None, env=None, input=""):
    """Run the command line as a user would."""
    done = subprocess.run(
        [sys.executable, "-m", "ocrew", *map(str, args)],
        cwd=cwd,
        env=env,
        input=input,
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def git(repo, *args):
    done = subprocess.run(["git", "-C", repo, *map(str, args)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def copy_template(path):
    """A fork of the template as a plain folder."""
    for folder in ("template", "guard"):
        shutil.copytree(CHECKOUT / folder, path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(CHECKOUT / "copier.yml", path)
    return path


def make_project(path, **answers):
    """A git repository with a crew, its hooks and one commit."""
    done = ocrew("new", path, *(f"-d{name}={as_text(value)}" for name, value in answers.items()))
    assert done.returncode == 0, done.stderr
    return path


def make_original(path, **answers):
    """A project that many tests copy."""
    make_project(path, **answers)
    return path


def copy_project(original, path):
    """A copy whose guard is compiled already, which saves each test that starts it about a second."""
    modules = _compiled_guard(original)
    shutil.copytree(original, path, symlinks=True)
    status = (path / ".ocrew/guard/source.txt").stat()
    stamp = (status.st_ino, status.st_size, status.st_ctime_ns)
    (path / COMPILED_GUARD).write_bytes(marshal.dumps((stamp, modules)))
    return path


@functools.cache
def _compiled_guard(project):
    subprocess.run(
        [sys.executable, "-I", project / ".ocrew/guard", "--help"], capture_output=True, check=True
    )
    _, modules = marshal.loads((project / COMPILED_GUARD).read_bytes())
    return modules


def as_text(value):
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
