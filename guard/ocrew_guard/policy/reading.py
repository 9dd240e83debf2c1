"""A deny of `read` holds for commands, for search results and in the sandbox too."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from ocrew_guard.core.errors import Refusal, setting
from ocrew_guard.core.generated import INSTALLED
from ocrew_guard.core.git import from_top, git
from ocrew_guard.core.project import Project
from ocrew_guard.policy.denials import abridged, denial, shown
from ocrew_guard.policy.paths import covers, is_secret
from ocrew_guard.policy.scan import ANYTHING_INSIDE
from ocrew_guard.policy.secrets import files
from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.invocations import Invocation
from ocrew_guard.rules.operands import files_in_code, files_named
from ocrew_guard.rules.rulebook import AgentRules
from ocrew_guard.rules.wildcard import matches_path

MAX_NAME = 1024
MAX_EXPANSIONS = 2000
# These put a file's variables in the environment, and print nothing.
LOADERS = ("source", ".")
LOADING_OPTIONS = ("--env-file", "--env-file-if-exists", "--envfile", "--dotenv")
# As in `curl --cacert ca.pem` and `uvicorn --ssl-keyfile=dev.key`.
LOADED_KEY = re.compile(r" --?[\w.-]{0,30}(?:cert|key|CA|-ca)[\w.-]{0,30}[ =](\S{1,500}\.(?:pem|key))(?!\S)")
# Every operand of these is a file, so `ocrew explain` can judge one that does not exist yet.
VIEWERS = ("cat", "head", "tail", "less", "more")
FILE_NAME = re.compile(r"(?!-|\d+$)[^$`]+")
WITHHELD = "[withheld by ocrew: you may not read this file]"
DO_WITHOUT = "Work without its content, or report what you need from it; programs may still load it."


class NamedFile(NamedTuple):
    name: str  # as the command spells it
    full: str


def secret_refusal(path: str) -> Refusal:
    way_on = "Work without it, or report what you need from it."
    if _is_dotenv(path):
        way_on = (
            "Use .env.example for the names, and ask the person to set a value; a command may `source` it."
        )
    return Refusal(
        f"{abridged(path)} holds secrets, which no agent reads or changes. {way_on} {setting('secrets')}"
    )


def denying_rule(project: Project, rules: AgentRules, path: str) -> Rule | None:
    """The read rule that closes a file or a whole folder, by this name or by the one that it links to."""
    full = project.absolute(path)
    for name in dict.fromkeys((full, os.path.realpath(full))):
        is_folder = os.path.isdir(name)
        rule = rules.decide_path(project, "read", name + ANYTHING_INSIDE if is_folder else name)
        # A list of readable paths says nothing about the folders above them, or about the system's files.
        if rule.action == "deny" and (rule.pattern != "*" or (covers(project.top, name) and not is_folder)):
            return rule
    return None


def is_closed_to_commands(project: Project, rules: AgentRules, path: str) -> bool:
    """Whether a command may not show this file. A role's `needs` open one."""
    if matches_path(path, project.settings.needs_of(rules.name).files):
        return False
    return is_secret(project, path) or denying_rule(project, rules, path) is not None


def require_nothing_closed_is_named(project: Project, rules: AgentRules, found: list[Invocation]) -> None:
    needed = project.settings.needs_of(rules.name).files
    for name, full in dict.fromkeys(chain.from_iterable(map(files_read_by, found))):
        path = project.relative(full)
        if matches_path(path, needed) or matches_path(name, needed):
            continue
        # A command has a /proc of its own, and a folder named .env is a virtual environment.
        is_exempt = covers("/proc", full) or (_is_dotenv(path) and os.path.isdir(full))
        spelt = os.path.relpath(full, project.root)
        if not is_exempt and (is_secret(project, path) or is_secret(project, spelt)):
            if files.holds_only_certificates(full):
                continue
            raise secret_refusal(name)
        rule = denying_rule(project, rules, full)
        if rule:
            raise denial(f"Reading {shown(name)}", rules, rule, DO_WITHOUT)


def files_read_by(invocation: Invocation) -> Iterator[NamedFile]:
    """The files that it names and may print. A .env file or a key that it only loads is left out."""
    options = {argument.partition("=")[0] for argument in invocation.arguments}
    loads = invocation.program in LOADERS or not options.isdisjoint(LOADING_OPTIONS)
    named = [name for name in files_named(invocation) if not (loads and _is_dotenv(name))]
    named += [name for name in files_in_code(invocation) if not _is_dotenv(name)]
    loaded_keys = LOADED_KEY.findall(invocation.text)
    for name in named:
        if not name or len(name) > MAX_NAME or "\0" in name or name in loaded_keys:
            continue
        full = invocation.path(name)
        if glob.has_magic(name) and not os.path.exists(full):
            pattern = os.path.join(glob.escape(invocation.folder), name)
            for match in islice(glob.iglob(pattern), MAX_EXPANSIONS):
                yield NamedFile(os.path.relpath(match, invocation.folder), os.path.normpath(match))
        elif os.path.exists(full) or (invocation.program in VIEWERS and FILE_NAME.fullmatch(name)):
            yield NamedFile(name, full)


def _is_dotenv(name: str) -> bool:
    return ".env" in os.path.basename(name)


def untracked_closed(project: Project, rules: AgentRules) -> list[str]:
    """The files and folders that the sandbox hides from this agent, besides the project's secrets.

    A tracked file stays, because git would see it as changed. Git is asked only if the owner added a deny.
    """
    secrets = project.settings.secrets.files
    read_rules = [rule for rule in rules.for_tool("read") if rule.tool != "*" and rule.pattern != "*"]
    if all(
        rule.action != "deny" or rule.pattern.removeprefix(project.prefix) in secrets for rule in read_rules
    ):
        return []
    skipped = [f"--exclude={name}/" for name in INSTALLED]
    listing = git(project, "ls-files", "-zt", "--cached", "--others", *skipped, cwd=project.top)
    needed = project.settings.needs_of(rules.name).files
    denied = [rule.pattern for rule in read_rules if rule.action == "deny"]
    closed, staying = [], set()
    for entry in filter(None, listing.split("\0")):
        path = from_top(project, entry[2:].rstrip("/"))
        is_candidate = entry.startswith("?") and (
            matches_path(path, denied) or matches_path(entry[2:], denied)
        )
        if is_candidate and _is_hidden(project, rules, path, needed):
            closed.append(path)
        else:
            staying.add(os.path.dirname(path))
    return _by_folder(project, rules, closed, staying)


def _is_hidden(project: Project, rules: AgentRules, path: str, needed: tuple[str, ...]) -> bool:
    if is_secret(project, path) or matches_path(path, needed):
        return False
    return denying_rule(project, rules, path) is not None


def _by_folder(project: Project, rules: AgentRules, closed: list[str], staying: set[str]) -> list[str]:
    """A denied folder in which nothing has to stay is hidden as one."""
    occupied = {folder for path in staying for folder in (*_folders_above(path), path)}
    hidden: dict[str, None] = {}
    for path in closed:
        whole = (folder for folder in _folders_above(path) if folder not in occupied)
        denied = (folder for folder in whole if folder in hidden or denying_rule(project, rules, folder))
        hidden[next(denied, path)] = None
    return list(hidden)


def _folders_above(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:length]) for length in range(1, len(parts))]
