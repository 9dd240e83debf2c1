"""Sync in this process, against a fork of the template that a test can change."""

import contextlib
import io
import json
import os

from ocrew.cli import main
from ocrew_guard.rules.evaluation import decide
from ocrew_sync.core.text import read_text
from ocrew_sync.documents.files import parse_file
from ocrew_sync.permissions.rules import flatten
from tests.support.projects import copy_template, git

BACKEND = ".opencode/agents/backend.md"


def run(*args):
    """The exit status and everything printed."""
    output = io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
        status = main(list(map(str, args)))
    return status, output.getvalue()


def sync(*args):
    """The exit status and the JSON report of the one project."""
    status, output = run("sync", *args, "--json")
    [project] = json.loads(output)["projects"]
    return status, project


def replace(path, old, new):
    data = path.read_bytes()
    assert old.encode() in data, f"{old!r} is not in {path}"
    path.write_bytes(data.replace(old.encode(), new.encode(), 1))


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def commit_all(repo, tag=None):
    git(repo, "add", "-A")
    git(repo, "-c", "core.hooksPath=/dev/null", "commit", "-qm", "Change")
    if tag:
        git(repo, "tag", tag)


def make_fork(path):
    copy_template(path)
    git(path, "init", "-q")
    commit_all(path, "v1.0.0")
    return path


def snapshot(root):
    """Every file's bytes, apart from git's and the undo record."""
    files = {}
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in (".git", "local", "__pycache__")]
        for name in names:
            with open(os.path.join(folder, name), "rb") as file:
                files[os.path.relpath(file.name, root)] = file.read()
    return files


def header(path):
    return parse_file(path.name, read_text(path)).value


def action(path, tool, text):
    return decide(flatten(header(path)["permission"]), tool, text).action


def rule(pattern, action="deny", tool="bash", **more):
    return {"tool": tool, "pattern": pattern, "action": action, **more}


def house(*rules):
    return f"-dhouse_rules={json.dumps(rules, ensure_ascii=False)}"
