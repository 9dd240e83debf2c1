"""Find a repository's stacks and its test command."""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path

from ocrew_guard.ci.stacks import (
    Stack,
    has_sources,
    is_nested,
    own_files,
    package_at,
    package_folders,
    read_stacks,
)
from ocrew_sync.core.git import ask_git
from ocrew_sync.project.discovery import NOT_SEARCHED, NOT_SEARCHED_MARKS
from ocrew_sync.rendering.answers import Given
from ocrew_sync.rendering.source import builtin_source
from ocrew_sync.rendering.template import Template

STACKS_FILE = "template/stacks.yml"
OTHER = "other"
DEEPEST_PACKAGE = 2
# A manifest in one of these belongs to a test's sample or to a helper, and not to the product.
SIDE_FOLDERS = frozenset(
    {"bench", "benches", "benchmark", "benchmarks", "fuzz", "scripts", "tools", "website"}
)


def detect_answers(root: Path, template: Template) -> dict[str, Given]:
    if not (template.source.folder / STACKS_FILE).exists():
        template = Template(builtin_source())
    names, test_command = stacks_and_tests(root, read_stacks(template.crew()["stacks"]))
    return {"stack": Given(names), "test_command": Given(test_command)}


def stacks_and_tests(root: Path, stacks: dict[str, Stack]) -> tuple[list[str], str]:
    """The test command is empty if the repository shows none."""
    files = [path for path in own_files(_files(root)) if SIDE_FOLDERS.isdisjoint(path.split("/")[:-1])]
    near_the_top = [path for path in files if path.count("/") <= DEEPEST_PACKAGE]
    packages = {name: package_folders(near_the_top, stack) for name, stack in stacks.items() if name != OTHER}
    found = _with_own_sources([stacks[name] for name, folders in packages.items() if folders], files)
    names = [stack.name for stack in found]

    top, task_runners = package_at(str(root), ".", files), stacks[OTHER]
    owners_command = top.command(task_runners.test)
    # CI installs a task runner only for the stack that names it.
    if not names or (owners_command and top.command(task_runners.install)):
        names.append(OTHER)
    if owners_command:
        return names, owners_command
    commands = []
    for stack in found:
        commands += _test_commands(root, stack, packages[stack.name], files)
    return names, " && ".join(dict.fromkeys(commands))


def _files(root: Path) -> list[str]:
    listed = ask_git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if listed:
        deleted = ask_git(root, "ls-files", "-z", "--deleted") or ""
        return list(set(listed.split("\0")) - set(deleted.split("\0")))
    # Without git there are no ignore rules, so folders of dependencies are recognised by name.
    files = []
    for folder, below, names in os.walk(root):
        below[:] = [name for name in below if name not in NOT_SEARCHED and not name.startswith(".")]
        if NOT_SEARCHED_MARKS.isdisjoint(names):
            files += [os.path.relpath(os.path.join(folder, name), root) for name in names]
        else:
            below.clear()
    return files


def _with_own_sources(stacks: Iterable[Stack], files: list[str]) -> list[Stack]:
    """Where stacks share their manifests, as Java and Kotlin do, the source files decide."""
    by_manifests: dict[tuple[str, ...], list[Stack]] = {}
    for stack in stacks:
        by_manifests.setdefault(tuple(stack.manifests), []).append(stack)
    present = []
    for alike in by_manifests.values():
        with_sources = [stack for stack in alike if len(alike) == 1 or has_sources(stack, files)]
        present += with_sources or alike[:1]
    return present


def _test_commands(root: Path, stack: Stack, folders: list[str], files: list[str]) -> list[str]:
    """One for each package that has tests, unless a package around it has a command too."""
    commands: dict[str, str] = {}
    for folder in folders:
        command = package_at(str(root), folder, files).command(stack.test, stack.tool)
        if not command or is_nested(folder, commands):
            continue
        if folder.startswith("-"):
            command = f"(cd {shlex.quote('./' + folder)} && {command})"
        elif folder != ".":
            command = f"(cd {shlex.quote(folder)} && {command})"
        commands[folder] = command
    return list(commands.values())
