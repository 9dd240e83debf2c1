"""An MCP server that a person added to OpenCode's configuration, as an entry of `mcp`."""

from collections.abc import Iterator, Sequence
from typing import Any

from ocrew_sync.documents.files import parse_file
from ocrew_sync.documents.nodes import value_at
from ocrew_sync.permissions.rules import as_block
from ocrew_sync.project.layout import CONFIG_FILE
from ocrew_sync.promotion.edit import Addition, Edit
from ocrew_sync.promotion.project import Project

# The template writes these itself.
IMPLIED_KEYS = ("type", "enabled", "codemode")


def with_own_servers(project: Project, edits: Sequence[Edit]) -> list[Edit]:
    """An edit that grants an agent all of a server's tools becomes part of that server's."""
    remaining, servers = list(edits), []
    for edit, name, server in _own_servers(project):
        grant = Addition("house_rules", {"tool": f"{name}_*", "pattern": "*", "action": "allow"})
        agents: list[str] = []
        for other in edits:
            if other.additions == (grant,):
                agents += other.agents
        servers.append(_as_entry(project, edit, {"name": name, **server}, agents))
        if servers[-1].additions:
            remaining = [other for other in remaining if other.additions != (grant,)]
    return remaining + servers


def _own_servers(project: Project) -> Iterator[tuple[Edit, str, dict[str, Any]]]:
    base = parse_file(CONFIG_FILE, project.texts.get(CONFIG_FILE, "{}"))
    delivered = as_block(value_at(base and base.value, ("mcp",)))
    for config in project.draft.configs():
        for name, server in as_block(value_at(config.value, ("mcp",))).items():
            if name not in delivered and isinstance(server, dict):
                yield (
                    Edit((), config.file, config.line_of("mcp", name), f"new MCP server {name}"),
                    name,
                    server,
                )


def _as_entry(project: Project, edit: Edit, server: dict[str, Any], agents: list[str]) -> Edit:
    if server.get("enabled") is False:
        return edit.blocked("it is switched off")
    if "{file:" in repr(server):
        return edit.blocked("{file:} would not expand in a house file's entry; use {env:NAME}")
    entry = {key: value for key, value in server.items() if key not in IMPLIED_KEYS}
    addition = Addition("mcp", entry | {"agents": agents})
    if refusal := project.refusal([addition]):
        return edit.blocked(refusal)
    summary = f"{edit.summary}, for {', '.join(agents) or 'no role yet'}"
    return edit._replace(summary=summary, additions=(addition,))
