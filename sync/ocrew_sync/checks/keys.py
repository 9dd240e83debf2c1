"""Keys that OpenCode accepts and ignores, or that only one major version knows."""

from collections.abc import Iterable, Iterator
from typing import Any

from ocrew_guard.rules.evaluation import ACTIONS
from ocrew_sync.checks.agent_files import tab_indent
from ocrew_sync.checks.catalog import Finding, found
from ocrew_sync.checks.consequences import fate_on_2
from ocrew_sync.checks.edits import rename_key
from ocrew_sync.checks.project import Project, place_in
from ocrew_sync.checks.servers import check_server_keys
from ocrew_sync.permissions.defaults import SYNONYMS, TOOLS
from ocrew_sync.permissions.definitions import Definition, definitions_in
from ocrew_sync.permissions.schema import AGENT_KEYS, NATIVE_KEYS, ONLY_ON_2
from ocrew_sync.permissions.spelling import closest, letters

AGENT_NAMES = ("permission", "name", *AGENT_KEYS)
RULE_CONFIG_NAMES = ("permission", "tools", "agent", "model", "provider", "default_agent", "instructions")
CONFIG_NAMES = (*RULE_CONFIG_NAMES, "mcp", "command", "plugin", "formatter", "compaction", "small_model")
CONFIG_NAMES_ON_2 = ("permissions", "agents", "providers", "commands", "plugins")
RULE_KEYS = ("permission", "tools", "disable")
FOREIGN_KEYS = ("allowedtools", "disallowedtools", "permissionmode", "readonly")
METADATA = (
    *("id", "category", "type", "version", "author", "owner", "tags", "skills", "dependencies"),
    *("fallback_models", "title", "license"),
)
FOR_BOTH_MAJORS = {"permissions": "a `permission` map", "disabled": "`disable`"}


def check_keys(project: Project) -> Iterator[Finding]:
    memo = project.sources.memo
    for source in project.sources.files:
        if not source.own or tab_indent(source):
            continue
        for definition in memo.call(definitions_in, source)[1]:
            yield from _check_syntax(project, definition)
            yield from memo.call(_misspelt_keys, definition)
            if definition.name is None:
                yield from check_server_keys(project, definition)
            elif not definition.native and 1 in project.majors:
                yield from _keys_only_1_uses(definition)


def _first_of(keys: Iterable[str], value: dict[str, Any]) -> str | None:
    return next((key for key in keys if key in value), None)


def _check_syntax(project: Project, definition: Definition) -> Iterator[Finding]:
    value, in_json = definition.value, definition.source.kind == "config"
    if "permissions" in value and not isinstance(value["permissions"], list):
        yield _plural_permission(project, definition)
        return
    if definition.native:
        for key in RULE_KEYS:
            if key in value:
                message = (
                    f"Under `agents`, which is OpenCode 2's syntax, OpenCode 1 and 2 both ignore `{key}`."
                )
                yield found(
                    "mixed-syntax", place_in(definition, key), message, "Move the agent under `agent`."
                )
    elif in_json and definition.name is not None and "permissions" in value:
        message = "Under `agent`, a `permissions` list stops OpenCode 1, and OpenCode 2 ignores it."
        yield found("mixed-syntax", place_in(definition, "permissions"), message, "Write a `permission` map.")
        return
    new_key = _first_of(ONLY_ON_2, value)
    if new_key and not in_json:
        yield from _new_key_in_header(project, definition, new_key)
    elif new_key == "permissions" and project.options.major != 2:
        yield found(
            "opencode2-only",
            place_in(definition, new_key),
            "This list is OpenCode 2 (V2) syntax, and OpenCode 1 does not start with it.",
            "For OpenCode 1 and 2, write a `permission` map. For OpenCode 2 alone, pass --opencode 2.",
            None if 1 in project.majors else "note",
        )


def _plural_permission(project: Project, definition: Definition) -> Finding:
    effect = "OpenCode 1 does not start, and OpenCode 2 ignores these rules"
    if definition.source.kind != "config":
        on_2 = fate_on_2(project, definition.source.name) or "OpenCode 2 drops the agent"
        effect = f"OpenCode 1 runs the agent without these rules, and {on_2}"
    fix = None
    if "permission" not in definition.value and not definition.native:
        fix = rename_key(definition, ["permissions"], "permission")
    message = f"`permissions` is OpenCode 2's key for a list of rules. {effect}."
    place = place_in(definition, "permissions")
    return found("misspelt-key", place, message, "Rename it to `permission`.", fix=fix)


def _new_key_in_header(project: Project, definition: Definition, new_key: str) -> Iterator[Finding]:
    place, old_key = place_in(definition, new_key), _first_of(RULE_KEYS, definition.value)
    if old_key and 2 in project.majors:
        message = f"Beside `{new_key}`, OpenCode 2 ignores `{old_key}`; OpenCode 1 ignores `{new_key}`."
        fix = None
        if new_key == "disabled" and "disable" not in definition.value:
            fix = rename_key(definition, [new_key], "disable")
        remedy = "Write `disable`." if fix else "Use OpenCode 1's keys alone: they work on both."
        yield found(
            "mixed-syntax", place, message, remedy, "warning" if new_key == "permissions" else None, fix
        )
    elif 1 in project.majors:
        message = f"`{new_key}` is OpenCode 2 (V2) syntax. OpenCode 1 runs the agent without it."
        instead = FOR_BOTH_MAJORS.get(new_key, "OpenCode 1's keys")
        remedy = f"For OpenCode 1 and 2, write {instead}. For OpenCode 2 alone, pass --opencode 2."
        yield found("opencode2-only", place, message, remedy)


def _misspelt_keys(definition: Definition) -> list[Finding]:
    names: tuple[str, ...]
    if definition.name is None:
        names, also_known = CONFIG_NAMES, ["mode", *CONFIG_NAMES_ON_2]
    else:
        names = tuple(NATIVE_KEYS) if definition.native else AGENT_NAMES
        also_known = ["permissions", *AGENT_NAMES]
    if definition.source.kind != "config":
        also_known += ONLY_ON_2
    findings = []
    for key, value in definition.value.items():
        if key in names or key in also_known:
            continue
        meant = closest(key, names) or (closest(key, ["permissions"]) and "permission")
        if meant and letters(key) not in ("models", "modes"):
            findings.append(_misspelling(definition, key, meant))
        elif (key in (*TOOLS, *SYNONYMS, "*") and _looks_like_rules(value)) or letters(key) in FOREIGN_KEYS:
            message = f"`{key}` is no key at this level, so it restricts nothing."
            place = place_in(definition, key)
            findings.append(found("misspelt-key", place, message, "Put the rules under `permission`."))
    return findings


def _misspelling(definition: Definition, key: str, meant: str) -> Finding:
    is_wrong_kind = isinstance(definition.value[key], list) and meant in RULE_KEYS
    # Renaming `plugin` or `mcp` into place would start programs, which is for a person to do.
    starts_programs = definition.name is None and meant not in RULE_CONFIG_NAMES
    is_certain = meant not in definition.value and not is_wrong_kind and not starts_programs
    return found(
        "misspelt-key",
        place_in(definition, key),
        f"OpenCode has no key `{key}`, and runs without what it says.",
        f"Rename it to `{meant}`.",
        None if meant in RULE_KEYS else "warning",
        rename_key(definition, [key], meant) if is_certain else None,
    )


def _keys_only_1_uses(definition: Definition) -> Iterator[Finding]:
    if metadata := [key for key in definition.value if key in METADATA]:
        yield found(
            "unknown-key",
            place_in(definition, metadata[0]),
            f"OpenCode 1 sends `{'`, `'.join(metadata)}` to the provider with each request.",
            "Turn them into comments if the provider refuses unknown options.",
        )
    if not definition.path and definition.name != definition.source.name:
        yield found(
            "name-differs",
            place_in(definition, "name"),
            f"The agent is `{definition.name}` on OpenCode 1 and `{definition.source.name}` on OpenCode 2.",
            "Remove `name`, or name the file after it.",
        )


def _looks_like_rules(value: Any) -> bool:
    actions = list(value.values()) if isinstance(value, dict) else [value]
    return bool(actions) and all(action in ACTIONS for action in actions)
