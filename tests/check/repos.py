"""Small OpenCode projects, and the commands run in this process."""

import contextlib
import io
import json
import subprocess
from types import SimpleNamespace

from ocrew.cli import main

AGENT = ".opencode/agents/a.md"


def agent(header, body="Prompt.\n"):
    return f"---\n{header.strip(chr(10))}\n---\n{body}"


def put(root, files):
    """Values are bytes, text, or anything to be written as JSON."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=2)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def repo(root, files):
    subprocess.run(["git", "init", "-q", root], check=True)
    return put(root.resolve(), files)


def run(folder, *arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.chdir(folder), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main(list(map(str, arguments)))
    return SimpleNamespace(status=status, out=out.getvalue(), err=err.getvalue())


def report(folder, *arguments):
    result = run(folder, *arguments, "--json")
    assert result.out, result.err
    return json.loads(result.out)


def findings(folder, *arguments):
    return report(folder, "check", *arguments)["findings"]


def summary(folder, *arguments):
    return [(one["id"], one["severity"], one["line"]) for one in findings(folder, *arguments)]
