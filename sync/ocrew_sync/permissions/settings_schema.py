"""The values that OpenCode accepts in a config, apart from its agents and permissions.

These follow the schema that OpenCode 1 serves at `/doc`. It also takes some of OpenCode 2's forms, such as a
list for `skills`, so those pass.
"""

from collections.abc import Iterator
from typing import Any

from ocrew_sync.permissions.shapes import (
    COUNT,
    FLAG,
    LIST,
    MAP,
    NUMBER,
    OFF,
    TEXT,
    TEXTS,
    Either,
    KeyPath,
    Kind,
    MapOf,
    Problem,
    Record,
    Shape,
    any_of,
    list_of,
    one_of,
)

TEXT_MAP = MapOf(TEXT)
MEDIA = list_of(
    "a list of text, audio, image, video or pdf", one_of("text", "audio", "image", "video", "pdf")
)
TIMEOUT = any_of(COUNT, OFF)

MODEL = Record(
    {
        **dict.fromkeys(("id", "name", "family", "release_date"), TEXT),
        **dict.fromkeys(("attachment", "reasoning", "temperature", "tool_call", "experimental"), FLAG),
        "cost": Record(
            dict.fromkeys(("input", "output", "cache_read", "cache_write"), NUMBER), ("input", "output")
        ),
        "limit": Record(dict.fromkeys(("context", "input", "output"), NUMBER), ("context", "output")),
        "modalities": Record({"input": MEDIA, "output": MEDIA}),
        "status": one_of("alpha", "beta", "deprecated", "active"),
        "options": MAP,
        "headers": TEXT_MAP,
        "variants": MapOf(Record({"disabled": FLAG})),
    }
)
PROVIDER_OPTIONS = Record(
    {
        **dict.fromkeys(("apiKey", "baseURL", "enterpriseUrl"), TEXT),
        **dict.fromkeys(("timeout", "headerTimeout", "chunkTimeout"), TIMEOUT),
        "setCacheKey": FLAG,
    }
)
PROVIDER = Record(
    {
        **dict.fromkeys(("api", "name", "id", "npm"), TEXT),
        **dict.fromkeys(("env", "whitelist", "blacklist"), TEXTS),
        "options": PROVIDER_OPTIONS,
        "models": MapOf(MODEL),
    }
)
COMMAND_HEADER = Record({**dict.fromkeys(("description", "agent", "variant"), TEXT), "subtask": FLAG})
COMMAND = Record({**COMMAND_HEADER.keys, "template": TEXT}, ("template",))
FORMATTER = Record({"disabled": FLAG, "command": TEXTS, "environment": TEXT_MAP, "extensions": TEXTS})
LANGUAGE_SERVER = Record({"disabled": FLAG, "command": TEXTS, "env": TEXT_MAP, "extensions": TEXTS})

SERVER_TYPE = Record({"type": one_of("local", "remote")}, ("type",))
SERVER_KEYS: dict[str, Shape] = {"enabled": FLAG, "timeout": Either(MAP, COUNT)}
SERVERS = {
    "local": Record(SERVER_KEYS | {"command": TEXTS, "cwd": TEXT, "environment": TEXT_MAP}, ("command",)),
    "remote": Record(SERVER_KEYS | {"url": TEXT, "headers": TEXT_MAP, "oauth": any_of(MAP, OFF)}, ("url",)),
}


class McpServer:
    def problems(self, value: Any, path: KeyPath) -> Iterator[Problem]:
        # OpenCode 2 keeps its servers one level down, and its time limits beside them.
        if path[-1] in ("servers", "timeout") and isinstance(value, dict) and "type" not in value:
            return
        # A bare switch is for a server that another config defines. OpenCode 1 falls back on that form.
        has_switch = isinstance(value, dict) and isinstance(value.get("enabled"), bool)
        if has_switch and len(value) == 1:
            return
        found = list(SERVER_TYPE.problems(value, path)) or SERVERS[value["type"]].problems(value, path)
        for problem in found:
            yield problem._replace(is_fatal=not has_switch)


SETTINGS: dict[str, Shape] = {
    **dict.fromkeys(("agent", "mode", "experimental"), MAP),
    **dict.fromkeys(("enabled_providers", "disabled_providers", "instructions"), TEXTS),
    **dict.fromkeys(("default_agent", "small_model", "shell", "username"), TEXT),
    **dict.fromkeys(("snapshot", "autoshare"), FLAG),
    "model": Either(MAP, TEXT),
    "share": one_of("manual", "auto", "disabled"),
    "logLevel": one_of("DEBUG", "INFO", "WARN", "ERROR"),
    "autoupdate": Kind('true, false or "notify"', lambda value: FLAG.fits(value) or value == "notify"),
    "subagent_depth": NUMBER,
    "provider": MapOf(PROVIDER),
    "mcp": MapOf(McpServer()),
    "command": MapOf(COMMAND),
    "plugin": list_of("a list of plugins", any_of(TEXT, LIST, MAP)),
    "formatter": Either(FLAG, MapOf(FORMATTER)),
    "lsp": Either(FLAG, MapOf(LANGUAGE_SERVER)),
    "skills": Either(TEXTS, Record({"paths": TEXTS, "urls": TEXTS})),
    "watcher": Record({"ignore": TEXTS}),
    "server": Record({"port": COUNT, "hostname": TEXT, "mdns": FLAG, "cors": TEXTS}),
    "tool_output": Record({"max_lines": COUNT, "max_bytes": COUNT}),
    "compaction": Record({"auto": FLAG, "prune": FLAG, "tail_turns": NUMBER, "reserved": NUMBER}),
}
