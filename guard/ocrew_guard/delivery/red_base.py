"""Accepting failing tests, once the guard has seen that they fail without the uncommitted changes too."""

from __future__ import annotations

import os
import tempfile

from ocrew_guard import ledger
from ocrew_guard.core import git, people
from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.project import Project
from ocrew_guard.delivery import testing
from ocrew_guard.ledger.events import OverrideGranted, RedBaseAccepted
from ocrew_guard.policy import overrides, scan

# Installed packages are lent to the copy. Build output is not, since the base's would replace the tree's.
LENT = ("node_modules", "vendor", *testing.VIRTUAL_ENVIRONMENTS)
OUTPUT_SHOWN = 1500


def accept(project: Project, reason: str) -> str:
    base, name = git.head(project), people.name(project)
    result, output = _test_copy(project, base) if base else ("none", "")
    if result != "failed":
        found = f"The tests pass on {base[:12]}" if result == "passed" else "The last commit has no tests"
        raise Refusal(f"{found}, so the failures come from uncommitted changes.\n{overrides.hint('tests')}")
    with ledger.transaction(project) as tx:
        tx.append(OverrideGranted("red-base", reason, by=name))
        overrides.spend(tx, "red-base")
        tx.append(RedBaseAccepted(base, reason, name, output))
    return (
        f"{output}\n\nThe tests fail on {base[:12]} too, so they pass the gate there. The reviewer is told."
    )


def _test_copy(project: Project, base: str) -> tuple[str, str]:
    """Test a commit in a clone of its own, which leaves the working tree as it is."""
    with tempfile.TemporaryDirectory() as scratch:
        top = os.path.join(os.path.realpath(scratch), os.path.basename(project.top))
        root = os.path.join(top, project.prefix)
        git.git(project, "clone", "--quiet", "--shared", "--no-checkout", project.common_dir, top)
        git.git(project, "-c", f"core.hooksPath={os.devnull}", "checkout", "--quiet", base, cwd=top)
        os.makedirs(root, exist_ok=True)
        _lend(project, root)
        # An editable install leads to the working tree, so the copy has to come first, and stay uninstalled.
        sources = filter(None, [os.path.join(root, "src"), root, os.environ.get("PYTHONPATH")])
        env = {"PYTHONPATH": os.pathsep.join(sources), "UV_NO_SYNC": "1"}
        exit_code, output = testing.execute(project, root, env, also_writable=(top,))
        return testing.outcome(project, exit_code, output, root), output[-OUTPUT_SHOWN:].strip()


def _lend(project: Project, root: str) -> None:
    options = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
    names = git.git(project, "ls-files", *options, cwd=project.top).split("\0")
    ignored = [git.from_top(project, name.rstrip("/")) for name in names if name]
    secret = scan.scan(project).secret
    for path in (path for path in ignored if os.path.basename(path) in LENT or path in secret):
        link = os.path.normpath(os.path.join(root, path))
        if os.path.isdir(os.path.dirname(link)) and not os.path.lexists(link):
            os.symlink(project.absolute(path), link)
