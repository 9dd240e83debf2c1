"""Git trees of commits that have not been made."""

from __future__ import annotations

from collections.abc import Mapping

from ocrew_guard.core import git
from ocrew_guard.core.project import Project
from ocrew_guard.policy import changes

NO_REPLACEMENTS: Mapping[str, bytes] = {}


def of_commit(project: Project, paths: list[str], replaced: Mapping[str, bytes] = NO_REPLACEMENTS) -> str:
    """The tree that a commit of these paths would have. `replaced` gives other content for further files."""
    with changes.staged(project, paths, on_index=git.merging(project)) as env:
        for path, content in replaced.items():
            blob = git.git(project, "hash-object", "-w", "--stdin", stdin=content)
            entry = f"100644,{blob},{project.prefix}{path}"
            git.git(project, "update-index", "--add", "--cacheinfo", entry, env=env, cwd=project.top)
        return git.git(project, "write-tree", env=env)


def of_head(project: Project) -> str:
    """The last commit's tree, or the empty one before the first commit."""
    tree = git.git(project, "rev-parse", "--quiet", "--verify", "HEAD^{tree}", check=False)
    return tree or git.git(project, "mktree")


def differing(project: Project, one: str, other: str) -> list[str]:
    """The paths in which two trees differ, from the top of the worktree."""
    listing = git.git(project, "diff-tree", "-r", "-z", "--name-only", one, other, cwd=project.top)
    return listing.split("\0")[:-1]


def content(project: Project, tree: str, path: str) -> bytes:
    """A file's content in a tree or commit, or nothing if it has no such file."""
    return git.run(project, "cat-file", "blob", f"{tree}:./{path}").stdout
