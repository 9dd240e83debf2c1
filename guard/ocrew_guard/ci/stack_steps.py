"""Installing and linting each stack, wherever in the repository its code is."""

from __future__ import annotations

import importlib
import os
import tempfile

from ocrew_guard.ci.runner import add_to_path, execute
from ocrew_guard.ci.stacks import Stack, has_sources, own_files, package_at, package_folders
from ocrew_guard.core.git import git
from ocrew_guard.core.project import Project


def run(project: Project, step: str, stacks: list[Stack]) -> None:
    files = own_files(git(project, "ls-files", "-z").split("\0"))
    if step == "install":
        # Package managers that the runner lacks are installed here.
        os.environ["TOOLS"] = tempfile.mkdtemp()
        add_to_path(os.path.join(os.environ["TOOLS"], "bin"))
    done = set()  # Java and Kotlin share one build
    for stack in stacks:
        if not has_sources(stack, files):
            print(f"There is no {stack.name} code yet.")
            continue
        packages = [package_at(project.root, folder, files) for folder in package_folders(files, stack)]
        if stack.module:
            getattr(importlib.import_module(f"ocrew_guard.ci.{stack.module}"), step)(packages)
            continue
        ways = stack.install if step == "install" else stack.lint
        for package in packages:
            command = package.command(ways, stack.tool)
            if command and (package.folder, command) not in done:
                done.add((package.folder, command))
                execute("sh", "-c", command, cwd=package.folder)
