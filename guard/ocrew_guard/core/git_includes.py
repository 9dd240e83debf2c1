"""Git settings that must reach this clone alone."""

from __future__ import annotations

from ocrew_guard.core.project import Project


def conditional_includes(project: Project, *also: str) -> list[str]:
    """Keys that include a git config file in this clone's worktrees, and in no unrelated repository."""
    literal = project.common_dir
    for special in "\\*?[]":
        literal = literal.replace(special, "\\" + special)
    return [f"includeIf.gitdir:{literal}{below}.path" for below in ("", "/worktrees/", *also)]
