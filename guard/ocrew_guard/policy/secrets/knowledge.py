"""The values of the person's secrets. A worker keeps them in memory until one of their sources changes."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from ocrew_guard.core.files import change_time
from ocrew_guard.core.project import Project
from ocrew_guard.policy import mirrors, repository_text
from ocrew_guard.policy.paths import expand, named_secret
from ocrew_guard.policy.secrets import candidates, files, inventory, texts, values, variables
from ocrew_guard.policy.secrets.inventory import Inventory
from ocrew_guard.policy.secrets.texts import Form, Secret

LOGIN_FIELD = re.compile(r'"(?:key|access|refresh|token)"\s*:\s*"([^"]+)"')


class Known(NamedTuple):
    values: list[str]  # masked wherever they appear, the longest first
    private: list[str]  # those that are in no tracked file, and so must not be committed or sent away
    assignments: list[Secret]  # values so short or plain that they are masked only after their name
    environment: variables.Variables
    # Whether the project's own source repeats a value, as it does a password for development.
    is_published: Callable[[str], bool] = lambda value: False


class Memory(NamedTuple):
    known: Known
    inventory: Inventory
    environment: dict[bytes, bytes]
    stamps: dict[str, int]  # of the files that it came from


_memories: dict[str, Memory] = {}


def known(project: Project) -> Known:
    listed, environment = inventory.current(project), dict(os.environb)
    memory = _memories.get(project.root)
    if memory is None or not _is_current(memory, listed, environment):
        stamps = {path: change_time(path) for path in _sources(project, listed)}
        memory = _memories[project.root] = Memory(_gather(project, listed), listed, environment, stamps)
    return memory.known


def _is_current(memory: Memory, listed: Inventory, environment: dict[bytes, bytes]) -> bool:
    if memory.inventory.made != listed.made or memory.environment != environment:
        return False
    return all(change_time(path) == seen for path, seen in memory.stamps.items())


def _sources(project: Project, listed: Inventory) -> list[str]:
    own = map(project.absolute, (*listed.private, *_tracked(listed), ".npmrc"))
    return [*own, *_git_files(project), *_opencode_files(project), *mirrors.configured().files]


def _tracked(listed: Inventory) -> list[str]:
    """A read deny may close a whole data set, so only its likeliest files are searched for secrets."""
    named = set(listed.named).intersection(listed.tracked)
    return [*named.union(candidates.chosen(listed.tracked, inventory.MOST_WATCHED))]


def _git_files(project: Project) -> list[str]:
    return [os.path.join(project.common_dir, "config"), *expand(project, "~/.git-credentials")]


def _opencode_files(project: Project) -> list[str]:
    return expand(project, "~/.local/share/opencode/auth.json")


def _gather(project: Project, listed: Inventory) -> Known:
    environment = variables.examine(os.environ, project.settings.secrets.env)
    logs = list(filter(files.is_log, listed.private))
    others = [path for path in listed.private if not files.is_log(path)]
    tracked = _in_files(project, _tracked(listed))
    configured = [*environment.secrets, *_in_files(project, others), *_logins(project), *tracked]
    found = [*configured, *_in_files(project, logs)]
    # A key that somebody has committed by mistake is still a key.
    keys = set(filter(_looks_generated, _maskable(configured)))

    def is_closed(path: str) -> bool:
        return path in listed.tracked or named_secret(project, path)

    @cache
    def is_published(value: str) -> bool:
        return value not in keys and repository_text.is_in_the_index(project, value, is_closed)

    everywhere, in_git = _maskable(found), set(_maskable(tracked))
    private = [value for value in everywhere if value not in in_git]
    return Known(everywhere, private, list(filter(_needs_its_name, found)), environment, is_published)


def _looks_generated(value: str) -> bool:
    return values.looks_random(value) or not values.reads_as_words(value)


def _needs_its_name(secret: Secret) -> bool:
    return bool(secret.lead) and values.is_literal(secret.value) and not texts.maskable(secret)


def _in_files(project: Project, paths: list[str]) -> list[Secret]:
    return [secret for path in paths for secret in files.examine(project.absolute(path)).secrets]


def _logins(project: Project) -> list[Secret]:
    # Commands can read the package managers' files, because installs need their logins.
    logins = [*mirrors.configured().logins, *mirrors.logins_in(files.text_of(project.absolute(".npmrc")))]
    for path in _opencode_files(project):
        logins += LOGIN_FIELD.findall(files.text_of(path))
    found = [Secret(0, len(login), login, "PASSWORD") for login in logins]
    for path in _git_files(project):
        found += texts.find(files.text_of(path), Form.DATA)
    return found


def _maskable(found: Iterable[Secret]) -> list[str]:
    return sorted({text for secret in found for text in texts.maskable(secret)}, key=len, reverse=True)
