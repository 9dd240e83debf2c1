"""The tools that MCP servers and tool files add, whose names may look like a misspelt tool of OpenCode's."""

import os
from collections.abc import Collection

from ocrew_sync.documents.nodes import value_at
from ocrew_sync.permissions.layers import Setup
from ocrew_sync.permissions.rules import as_block
from ocrew_sync.permissions.sources import global_folder


def custom_tool_names(setup: Setup) -> frozenset[str]:
    """The names of the project's and the person's MCP servers and tool files."""
    names: set[str] = set()
    for config in setup.configs:
        names.update(as_block(value_at(config.value, ["mcp"])))
        names.update(as_block(value_at(config.value, ["mcp", "servers"])))
    folders = [f"{setup.sources.root}/.opencode/"]
    if setup.sources.personal:
        folders.append(global_folder())
    for folder in folders:
        for tools in filter(os.path.isdir, (f"{folder}tool", f"{folder}tools")):
            names.update(os.path.splitext(file)[0] for file in os.listdir(tools))
    return frozenset(names)


def is_custom_tool(tool: str, names: Collection[str]) -> bool:
    """A tool is called after its server or file: NAME, or NAME_something."""
    return any(tool == name or tool.startswith(f"{name}_") for name in names)
