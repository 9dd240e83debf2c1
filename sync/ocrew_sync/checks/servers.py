"""Keys for MCP servers that come from other programs, or that only one OpenCode major version reads."""

from collections.abc import Iterator
from typing import Any

from ocrew_sync.checks.catalog import Finding, found
from ocrew_sync.checks.project import Project, place_in
from ocrew_sync.permissions.definitions import Definition
from ocrew_sync.permissions.settings_schema import SERVERS
from ocrew_sync.permissions.spelling import closest, letters

FOREIGN_SECTIONS = ("mcpservers", "servers", "contextservers")
FOREIGN_KEYS = {"env": "Rename it to `environment`.", "args": "Put them into the list `command`."}
KEYS_OF_ALL = ("type", "codemode", "protocol", "disabled")


def check_server_keys(project: Project, config: Definition) -> Iterator[Finding]:
    for key in config.value:
        if letters(key) in FOREIGN_SECTIONS:
            message = f"OpenCode has no key `{key}`, and runs without these servers."
            remedy = "Write them under `mcp`, each with `type` and either the list `command` or a `url`."
            yield found("misspelt-key", place_in(config, key), message, remedy, "warning")
    servers = config.value.get("mcp")
    if not isinstance(servers, dict):
        return
    for name, server in servers.items():
        if isinstance(server, dict) and server.get("type") in tuple(SERVERS):
            yield from _ignored_keys(config, name, server)
            if 2 in project.majors:
                yield from _keys_in_wrong_form(config, name, server)


def _ignored_keys(config: Definition, name: str, server: dict[str, Any]) -> Iterator[Finding]:
    known = (*KEYS_OF_ALL, *SERVERS[server["type"]].keys)
    for key in server:
        if key in known:
            continue
        remedy = FOREIGN_KEYS.get(key)
        if server["type"] == "remote" and key in (*FOREIGN_KEYS, *SERVERS["local"].keys):
            remedy = "Only a local server takes it. A remote one takes `headers`."
        elif meant := closest(key, known):
            remedy = f"Rename it to `{meant}`."
        if remedy:
            message = f"OpenCode ignores `{key}` in the MCP server `{name}`."
            yield found("misspelt-key", place_in(config, "mcp", name, key), message, remedy, "warning")


def _keys_in_wrong_form(config: Definition, name: str, server: dict[str, Any]) -> Iterator[Finding]:
    """OpenCode 2 reads its own forms only under `mcp.servers`."""
    if server.get("disabled") is True and server.get("enabled") is not False:
        message = f"Here OpenCode 2 ignores `disabled`, and starts the MCP server `{name}`."
        yield found(
            "mixed-syntax", place_in(config, "mcp", name, "disabled"), message, 'Write `"enabled": false`.'
        )
    if isinstance(server.get("timeout"), dict):
        message = f"With a map for `timeout` here, OpenCode 2 runs without the MCP server `{name}`."
        yield found("mixed-syntax", place_in(config, "mcp", name, "timeout"), message, "Give milliseconds.")
