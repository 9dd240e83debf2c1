"""What a crew's guard refuses behind the rules. It is read from the settings; no code of the project runs."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ocrew_guard.rules.shell import split
from ocrew_guard.rules.wildcard import matches
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import read_text
from ocrew_sync.documents.jsonc import parse_jsonc
from ocrew_sync.permissions.defaults import tool_on
from ocrew_sync.permissions.layers import longest_word

SETTINGS = ".ocrew/settings.json"
PARTS = (".opencode/plugins/ocrew.js", ".ocrew/guard/__main__.py")
GIT_WRITES = (
    *("commit", "push", "merge", "rebase", "reset", "revert", "cherry-pick", "stash"),
    *("add", "rm", "mv", "checkout", "switch", "restore", "clean"),
)
PERSONAL_CONFIG = (
    *("~/.gitconfig", "~/.config/git"),
    *("~/.config/opencode", "~/.opencode", "~/.cache/opencode", "~/.local/state/opencode"),
)


class Guard(NamedTuple):
    root: Path
    missing: list[str]
    roles: list[str]
    committer: str
    reviewer: str
    read_only: list[str]
    protected: list[str]
    secrets: list[str]
    not_secrets: list[str]
    home_secrets: list[str]
    needed_files: dict[str, list[str]]
    # The symlinks in the top folder, by the file that each leads to.
    links: dict[str, str]

    def is_protected(self, path: str) -> bool:
        named = _named(path, self.protected) or ".git" in path.lower().split("/")
        return named or self._lies_in(path, PERSONAL_CONFIG)

    def is_secret(self, path: str) -> bool:
        named = _named(path, self.secrets) and not _named(path, self.not_secrets)
        return named or self._lies_in(path, self.home_secrets)

    def _lies_in(self, path: str, places: Iterable[str]) -> bool:
        return path.startswith("../") and any(
            f"{path}/".startswith(f"{self.real_path(place)}/") for place in places
        )

    def _names(self, paths: Iterable[str]) -> Iterator[str]:
        """A file is as secret or protected as any name that it goes by."""
        for path in paths:
            real = self.real_path(path)
            yield from {os.path.normpath(path), real, self.links.get(real, real)}

    def real_path(self, path: str) -> str:
        """The guard follows symlinks before OpenCode applies its rules."""
        return os.path.relpath(os.path.realpath(self.root / os.path.expanduser(path)), self.root)

    def refusal(self, agent: str, tool: str, text: str) -> str | None:
        """Claims, budgets and escalations change from minute to minute, and are left out."""
        tool = tool_on(1, tool)
        if self.missing:
            return None
        if tool in ("read", "edit"):
            paths = list(self._names([text]))
            if any(map(self.is_secret, paths)):
                return "the file is a secret"
            if tool == "edit" and any(map(self.is_protected, paths)):
                return "the file is protected"
        if tool == "edit" and agent in self.read_only:
            return f"{agent} is read-only"
        if tool == "bash":
            return self._shell_refusal(agent, text)
        if tool == "task" and text in ("build", "plan"):
            return f"nothing is delegated to {text}"
        holder = {"crew_git": self.committer, "crew_review": self.reviewer}.get(tool, agent)
        return f"only {holder} may use {tool}" if holder != agent else None

    def _shell_refusal(self, agent: str, text: str) -> str | None:
        for command in split(text, 2):
            words = [word.strip("\"'") for word in command.words]
            if writes_git(words):
                return f"no agent's shell may write git; {self.committer} uses crew_git"
            shown = words[1:] if words[:1] in (["cat"], ["head"], ["tail"]) else []
            needed = self.needed_files.get(agent, [])
            if any(map(self.is_secret, self._names(path for path in shown if not _named(path, needed)))):
                return "its sandbox hides secret files"
            if agent in self.read_only and any(not path.startswith("/") for path in command.written):
                return f"the shell of {agent} is read-only"
            if any(map(self.is_protected, self._names(command.written))):
                return "the file is protected"
        return None


def writes_git(words: list[str]) -> bool:
    names = [os.path.basename(word) for word in words]
    if "git" not in names or names[0] not in ("git", "env", "command", "time", "timeout", "xargs"):
        return False
    rest = iter(words[names.index("git") + 1 :])
    for word in rest:
        if word in ("-C", "-c"):
            next(rest, None)
        elif not word.startswith("-"):
            if word == "branch":
                return not next(rest, "-l").startswith("-")
            return word in GIT_WRITES or (word == "tag" and not next(rest, "-l").startswith(("-l", "--")))
    return False


def _named(path: str, patterns: list[str]) -> bool:
    path = path.lower()
    return any(longest_word(one) in path and matches(one, path) for one in map(str.lower, patterns))


def read_guard(root: Path) -> Guard | None:
    """None where there is no crew."""
    if not (root / SETTINGS).is_file() and not any((root / part).is_file() for part in PARTS):
        return None
    missing = [part for part in (*PARTS, SETTINGS) if not (root / part).is_file()]
    document = parse_jsonc("{}" if SETTINGS in missing else read_text(root / SETTINGS), str(root / SETTINGS))

    def get(empty: Any, *path: str) -> Any:
        entry = document.find(path)
        value = entry.node.value if entry else empty
        if type(value) is not type(empty) or not all(isinstance(item, str) for item in value):
            raise document.error(
                f"`{path[-1]}` must be {'text' if empty == '' else 'a list of texts'}", *path
            )
        return value

    if not isinstance(document.value, dict):
        raise OcrewError("the file must hold an object", document.file, 1)
    needs = document.value.get("needs")
    return Guard(
        root,
        missing,
        get([], "roles"),
        get("", "committer") or "devops",
        get("", "reviewer") or "reviewer",
        get([], "read_only"),
        get([], "protected"),
        get([], "secrets", "files"),
        get([], "secrets", "except"),
        get([], "secrets", "home"),
        {role: get([], "needs", role, "files") for role in needs} if isinstance(needs, dict) else {},
        {
            os.path.relpath(os.path.realpath(entry), root): entry.name
            for entry in os.scandir(root)
            if entry.is_symlink()
        },
    )
