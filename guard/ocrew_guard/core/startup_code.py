"""The files of a clone that OpenCode runs as it starts, and the settings that name programs or addresses."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ocrew_guard.core import jsonfile
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.files import read_text
from ocrew_guard.core.project import Project
from ocrew_guard.core.settings import LOOPBACK

CODE_FOLDERS = (".opencode/plugin", ".opencode/plugins", ".opencode/tool", ".opencode/tools")
NPM_SETTINGS = ".opencode/.npmrc"
PACKAGES = ".opencode/package.json"
CONFIGS = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
OWN_SERVER = ["ocrew", "mcp"]
# OpenCode 1 writes this dependency into the package file by itself, with its own version.
OPENCODES_PACKAGE = "@opencode-ai/plugin"
PLAIN_VERSION = re.compile(r"\d[\w.-]*")
# An address, or a text that OpenCode completes and that may be an address then.
MAYBE_ADDRESS = re.compile(r"://|(https?|wss?):|\{(env|file):", re.IGNORECASE)
ONE_VARIABLE = re.compile(r"\{env:\w+\}")

MODULE_ENDINGS = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
SCRIPT_ENDINGS = (*MODULE_ENDINGS, ".py", ".sh", ".rb", ".php", ".pl")
RELATIVE_IMPORT = re.compile(r"""\b(?:from|import|require)\s*\(?\s*["'`](\.\.?(?:/[^"'`\n\0]*)?)["'`]""")


def settings_files(project: Project) -> list[str]:
    return [os.path.join(folder, name) for folder in _folders(project) for name in (*CONFIGS, PACKAGES)]


def code_files(project: Project) -> list[str]:
    """Plugins, tools and the scripts of MCP servers, with the files that they import by a relative path."""
    paths = []
    for folder in _folders(project):
        paths.append(os.path.join(folder, NPM_SETTINGS))
        for name in CODE_FOLDERS:
            paths += files_under(os.path.join(folder, name))
        for name in CONFIGS:
            paths += _named_by(project, os.path.join(folder, name))
    return _with_imports(paths)


def programs_in(path: str) -> dict[str, Any] | None:
    """The part of a settings file that makes OpenCode run or call something. None if that cannot be told."""
    try:
        file = jsonfile.parse(path, read_text(path))
    except GuardError:
        return None
    if any("{" in keys[-1] for keys in file.lines):
        return None  # OpenCode fills in {env:NAME} and {file:PATH}, so this could be any key
    if path.endswith(PACKAGES):
        return _without_opencodes_package(file.value)
    programs = {
        "plugins": _plugins(file.value),
        "servers": list(_local_servers(file.value.get("mcp"))),
        "addresses": list(_addresses(file.value)),
    }
    return {kind: entries for kind, entries in programs.items() if entries}


def files_under(top: str) -> Iterator[str]:
    """The files at any depth, and the folders, which may be links."""
    for folder, inner, names in os.walk(top):
        # The launcher is run by its file name, so Python takes nothing from __pycache__.
        inner[:] = [name for name in inner if name != "__pycache__"]
        yield from (os.path.join(folder, name) for name in (*names, *inner))


def _folders(project: Project) -> list[str]:
    """OpenCode loads from the project's folder, and from each one above it in the repository."""
    folders = [project.root]
    while folders[-1] != project.top:
        folders.append(os.path.dirname(folders[-1]))
    return folders


def _without_opencodes_package(packages: dict[str, Any]) -> dict[str, Any]:
    dependencies = packages.get("dependencies")
    if isinstance(dependencies, dict) and PLAIN_VERSION.fullmatch(str(dependencies.get(OPENCODES_PACKAGE))):
        del dependencies[OPENCODES_PACKAGE]
    return {key: value for key, value in packages.items() if value}


def _plugins(config: dict[str, Any]) -> list[Any]:
    plugins = []
    for key in ("plugin", "plugins"):
        entries = config.get(key, [])
        plugins += entries if isinstance(entries, list) else [entries]
    # An entry that begins with a minus switches a plugin off.
    return [entry for entry in plugins if not str(entry).startswith("-")]


def _local_servers(value: object) -> Iterator[dict[str, Any]]:
    """At any depth, because OpenCode 1 and 2 nest their MCP servers differently."""
    if not isinstance(value, dict):
        return
    if value.get("command", OWN_SERVER) != OWN_SERVER or value.keys() & {"environment", "env"}:
        yield value
    else:
        for inner in value.values():
            yield from _local_servers(inner)


def _addresses(config: dict[str, Any]) -> Iterator[str]:
    """OpenCode 2 calls providers, servers and lists as it starts, with any key or file that they ask for."""
    for text in _texts_in([value for key, value in config.items() if key != "$schema"]):
        if LOOPBACK.fullmatch(text) or ONE_VARIABLE.fullmatch(text):
            continue
        # A parser of addresses drops tabs and line breaks, even within the word http.
        if MAYBE_ADDRESS.search("".join(text.split())):
            yield text


def _named_by(project: Project, config: str) -> Iterator[str]:
    """A plugin's path counts from the config, and a server starts in the project's folder."""
    programs = programs_in(config) or {}
    for text in _texts_in(programs.get("plugins")):
        if text.startswith((".", "/", "file://")):
            yield from _modules_at(os.path.join(os.path.dirname(config), text.removeprefix("file://")))
    for server in programs.get("servers", []):
        for position, word in enumerate(_texts_in(server.get("command"))):
            path = project.absolute(word)
            if (position == 0 or word.endswith(SCRIPT_ENDINGS)) and path.startswith(f"{project.top}/"):
                yield path


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (list, dict)):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(inner)


def _modules_at(path: str) -> list[str]:
    """The files that an import of this path may load. TypeScript writes `./a.js` for `a.ts`."""
    path = os.path.normpath(path)
    stems = (path, re.sub(r"\.[cm]?jsx?$", "", path), f"{path}/index")
    candidates = [path, f"{path}.json", f"{path}/package.json"]
    candidates += [stem + ending for stem in stems for ending in MODULE_ENDINGS]
    return [candidate for candidate in candidates if os.path.isfile(candidate)]


def _with_imports(paths: Iterable[str]) -> list[str]:
    found: dict[str, str] = {}  # by their real paths, so that a circle of imports ends
    pending = list(paths)
    while pending:
        path = pending.pop()
        real = os.path.realpath(path)
        if real in found:
            continue
        found[real] = path
        if real.endswith(MODULE_ENDINGS) and os.path.isfile(real):
            for name in RELATIVE_IMPORT.findall(read_text(real)):
                pending += _modules_at(os.path.join(os.path.dirname(real), name))
    return sorted(found.values())
