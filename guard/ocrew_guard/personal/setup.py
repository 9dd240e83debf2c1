"""Reading OpenCode's config files. OpenCode shows a plugin only the merged result, and not who said what."""

from __future__ import annotations

import glob
import os
from typing import Any, NamedTuple

from ocrew_guard.core import jsonfile
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.files import read_text

CONFIG_NAMES = ("opencode.json", "opencode.jsonc")


class Setup(NamedTuple):
    """One side's OpenCode set-up: the person's, or the project's."""

    configs: list[dict[str, Any]]  # a later one overrides an earlier one
    agent_files: set[str]  # the names of the agents that are defined in Markdown
    complete: bool  # False if a config could not be read

    def value(self, *path: str) -> Any:
        for config in reversed(self.configs):
            found = _at(config, path)
            if found is not None:
                return found
        return None

    def keys(self, *path: str) -> set[str]:
        keys: set[str] = set()
        for config in self.configs:
            section = _at(config, path)
            if isinstance(section, dict):
                keys.update(section)
        return keys

    def agents(self) -> set[str]:
        return self.agent_files | self.keys("agent") | self.keys("agents")

    def catch_all(self) -> str:
        """The action for every tool that no rule names. Empty if there is none."""
        for action in (self.value("permission"), self.value("permission", "*")):
            if isinstance(action, str):
                return action
        return ""


def of_person() -> Setup:
    folders = [_xdg_folder("XDG_CONFIG_HOME", "~/.config"), os.path.expanduser("~/.opencode")]
    if os.environ.get("OPENCODE_CONFIG_DIR"):
        folders.append(os.environ["OPENCODE_CONFIG_DIR"])
    files = [os.path.join(folders[0], "config.json"), *_configs_in(folders)]
    return _read([*files, os.environ.get("OPENCODE_CONFIG", "")], folders)


def of_project(root: str) -> Setup:
    folder = os.path.join(root, ".opencode")
    return _read(_configs_in([root, folder]), [folder])


def configured_model() -> str:
    return str(of_person().value("model") or "")


def listed_models() -> list[str]:
    """Those that the person's config lists under a provider."""
    person = of_person()
    names = []
    for section in ("provider", "providers"):
        for provider in person.keys(section):
            names += [f"{provider}/{model}" for model in person.keys(section, provider, "models")]
    return names


def recent_models() -> list[str]:
    """Those that the person last chose in OpenCode's interface, the latest first."""
    state = _read([os.path.join(_xdg_folder("XDG_STATE_HOME", "~/.local/state"), "model.json")], [])
    entries = state.value("recent")
    if not isinstance(entries, list):
        return []
    return [f"{_at(entry, ('providerID',))}/{_at(entry, ('modelID',))}" for entry in entries]


def _xdg_folder(variable: str, default: str) -> str:
    return os.path.join(os.environ.get(variable) or os.path.expanduser(default), "opencode")


def _configs_in(folders: list[str]) -> list[str]:
    return [os.path.join(folder, name) for folder in folders for name in CONFIG_NAMES]


def _read(files: list[str], folders: list[str]) -> Setup:
    configs = []
    complete = True
    for path in files:
        try:
            configs.append(jsonfile.parse(path, read_text(path)).value)
        except (GuardError, OSError):  # OpenCode accepts more, such as a bare {env:NAME}
            complete = False
    names = set()
    for folder in folders:
        for agents in (os.path.join(folder, "agent"), os.path.join(folder, "agents")):
            for path in glob.glob(os.path.join(glob.escape(agents), "**", "*.md"), recursive=True):
                names.add(os.path.relpath(path, agents).removesuffix(".md"))
    return Setup(configs, names, complete)


def _at(value: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value
