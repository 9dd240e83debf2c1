"""A lock for slow work in one worktree, which must not hold up the ledger."""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Iterator

from ..project import Project


def private_file(project: Project, name: str) -> str:
    folder = os.path.join(project.state_dir, "workflow")
    os.makedirs(folder, exist_ok=True)
    return os.path.join(folder, name if project.tree == "." else f"{project.tree}.{name}")


@contextlib.contextmanager
def locked(project: Project, purpose: str) -> Iterator[None]:
    with open(private_file(project, f"{purpose}.lock"), "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
