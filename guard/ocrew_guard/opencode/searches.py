"""What searches and commands show: not the crew's own files, and no line of a file that is closed."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice, product

from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.project import Project
from ocrew_guard.opencode import diffs, permissions
from ocrew_guard.opencode.calls import KINDS, Call
from ocrew_guard.opencode.protocol import ToolCall
from ocrew_guard.policy import closed_lines, old_versions
from ocrew_guard.policy.denials import abridged
from ocrew_guard.policy.paths import is_secret
from ocrew_guard.policy.reading import MAX_NAME, WITHHELD, denying_rule
from ocrew_guard.policy.secrets import files, inventory
from ocrew_guard.rules.git_commands import git_command
from ocrew_guard.rules.invocations import Invocation, invocations
from ocrew_guard.rules.operands import SEARCHERS
from ocrew_guard.rules.rulebook import Rulebook
from ocrew_guard.rules.wildcard import matches_path

CREWS_FOLDERS = (".ocrew", ".opencode")
# The argument that each search tool gives to ripgrep as a glob.
GLOB_ARGUMENTS = {"grep": "include", "glob": "pattern"}
SPECIAL_IN_A_GLOB = re.compile(r"[][*?{},\\! ]")
ONE_CHOICE = re.compile(r"([^{},]*)\{([^{}]*)\}([^{},]*)")


def skip_the_crews_files(project: Project, role: str, call: Call) -> None:
    """Narrow a call of the grep or glob tool to what the agent means."""
    path = project.absolute(str(call.args.get("path") or "."))
    argument = GLOB_ARGUMENTS[call.tool]
    # Given anything but a folder, OpenCode 1 would search the whole folder above it.
    if not os.path.exists(path):
        raise Refusal(f"{abridged(path)} does not exist. Search another path.")
    if call.tool == "grep" and not os.path.isdir(path):
        call.args[argument] = "/" + _escaped(os.path.basename(path))
    elif project.relative(path) == "." and role in project.settings.roles:
        # A search shows 100 results, and the crew's files hold most common words.
        call.args[argument] = _outside_the_crews_folders(project, str(call.args.get(argument) or ""))


def _outside_the_crews_folders(project: Project, glob: str) -> str:
    """The tools take one glob, so an exclusion cannot be added to it. It has to name the other folders."""
    if not glob:
        return "!**/{" + ",".join(CREWS_FOLDERS) + "}/**"
    name = glob.removeprefix("**/")
    is_anchored = "/" in glob and name == glob
    if is_anchored or glob.startswith("!") or any(folder in glob for folder in CREWS_FOLDERS):
        return glob
    # Ripgrep allows no braces inside braces.
    if choice := ONE_CHOICE.fullmatch(name):
        names = [choice[1] + one + choice[3] for one in choice[2].split(",")]
    elif re.search(r"[{},]", name):
        return glob
    else:
        names = [name]
    folders = ["", "[!.]*/**/"]
    for entry in sorted(os.listdir(project.root)):
        is_other = entry.startswith(".") and entry not in (".git", *CREWS_FOLDERS)
        if is_other and os.path.isdir(project.absolute(entry)):
            folders.append(f"{_escaped(entry)}/**/")
    return "{" + ",".join(folder + name for folder, name in product(folders, names)) + "}"


def _escaped(name: str) -> str:
    return SPECIAL_IN_A_GLOB.sub(r"\\\g<0>", name)


def without_closed_files(
    project: Project, request: ToolCall, role: str, texts: Sequence[str]
) -> Sequence[str]:
    tool, rulebook = KINDS.get(request.tool, request.tool), request.rulebook
    if tool == "grep":
        is_closed = _closed_from(project, request, role, [request.directory or project.root])
        texts = [_filter_listing(text, is_closed) for text in texts]
    if not rulebook:
        return texts
    _heed_read_denies(project, rulebook)
    if tool == "shell":
        return _filter_commands_output(project, request, role, texts)
    path = str(request.args.get("filePath") or request.args.get("path") or "")
    if tool in ("read", "grep") and not files.SOURCE_FILE.fullmatch(path):
        # The file may hold a command's output.
        return [closed_lines.withhold(project, rulebook.of(role), text) for text in texts]
    return texts


def invocations_of(project: Project, request: ToolCall) -> list[Invocation]:
    folder = project.absolute(str(request.args.get("workdir") or "."))
    return invocations(str(request.args.get("command", "")), folder)


def file_in_listing(line: str) -> str:
    """The grep tool names a file on a line of its own, and then indents the matches."""
    if line.endswith(":") and not line.startswith("  Line ") and "\0" not in line:
        return line.removesuffix(":")
    return ""


def _heed_read_denies(project: Project, rulebook: Rulebook) -> None:
    """Programs may load a tracked file that an owner has closed, so the inventory has to list it."""
    denied = {pattern.removeprefix(project.prefix) for pattern in rulebook.denied_reads}
    patterns = sorted(denied.difference(project.settings.secrets.files))
    if patterns != inventory.current(project).denied:
        inventory.take(project, denied=patterns)


def _filter_commands_output(
    project: Project, request: ToolCall, role: str, texts: Sequence[str]
) -> list[str]:
    searched_folders = []
    for invocation in invocations_of(project, request):
        git = git_command(invocation)
        if invocation.program in SEARCHERS or (git and git.verb == "grep"):
            searched_folders.append(invocation.folder)
        if git and git.may_print_files:
            old_versions.update(project, inventory.current(project).denied)
    if searched_folders:
        is_closed = _closed_from(project, request, role, list(dict.fromkeys(searched_folders)))
        texts = [_filter_search_output(text, is_closed) for text in texts]
    command = str(request.args.get("command", ""))
    return [diffs.without_closed_hunks(project, request.rulebook, role, text, command) for text in texts]


def _closed_from(project: Project, request: ToolCall, role: str, folders: list[str]) -> Callable[[str], bool]:
    """A test for the file names that a search in one of these folders prints."""

    def is_closed_file(full: str) -> bool:
        spelt, real = os.path.relpath(full, project.root), project.relative(full)
        if request.tool != "grep" and matches_path(real, project.settings.needs_of(role).files):
            return False
        if is_secret(project, spelt) or is_secret(project, real):
            return True
        if not request.rulebook:
            return False
        rules = request.rulebook.of(role)
        # The folder that was searched is within reach, so only a link can have led out of it.
        if real != spelt:
            return permissions.is_closed(project, rules, full)
        return denying_rule(project, rules, full) is not None

    @cache
    def is_closed(name: str) -> bool:
        paths = (os.path.normpath(os.path.join(folder, name)) for folder in folders)
        return any(os.path.isfile(full) and is_closed_file(full) for full in paths)

    return is_closed


def _filter_listing(listing: str, is_closed: Callable[[str], bool]) -> str:
    """The grep tool's output without the matches in closed files."""
    kept = []
    hiding = False
    for line in listing.split("\n"):
        if name := file_in_listing(line):
            hiding = is_closed(name)
            kept.append(line)
            if hiding:
                kept.append(f"  {WITHHELD}")
        elif not (hiding and line):
            kept.append(line)
    return "\n".join(kept)


def _filter_search_output(output: str, is_closed: Callable[[str], bool]) -> str:
    """The same for a command such as `grep -r`, which begins each line with the file's name."""
    kept = []
    for line in output.split("\n"):
        for name in _leading_names(line):
            if is_closed(name):
                line = f"{name}: {WITHHELD}"
        kept.append(line)
    return "\n".join(kept)


def _leading_names(line: str) -> set[str]:
    """A name ends at `:` before a match, or at `-12-` before a line of context. It may hold one itself."""
    start = line[:MAX_NAME]
    names = {start[: found.start()] for found in islice(re.finditer(r":|-\d+-", start), 2)}
    return {name for name in names if name and "\0" not in name}
