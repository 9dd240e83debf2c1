"""Rules whose key names no tool, and `tools` switches that another entry replaces."""

import os
from collections.abc import Iterator

from ocrew_guard.rules.evaluation import Rule, decide
from ocrew_sync.checks.catalog import Finding, found
from ocrew_sync.checks.edits import rename_key
from ocrew_sync.checks.project import OUTCOMES, Project, example_of, severity_of
from ocrew_sync.permissions.calls import rule_for
from ocrew_sync.permissions.defaults import SYNONYMS, TOOLS, tool_on
from ocrew_sync.permissions.definitions import Definition
from ocrew_sync.permissions.layers import Agent, Setup
from ocrew_sync.permissions.spelling import letters, tool_meant

ONE_SWITCH = ("write", "edit", "patch")


def check_tool_names(project: Project) -> Iterator[Finding]:
    custom = _custom_tools(project)
    for setup, one, agent in project.blocks():
        if not one.native:
            yield from _with_one_note(list(_inert_keys(setup, one, agent, custom)))
            yield from _overridden_switches(setup, one, agent)
        for rule in one.rule_list() if setup.line == 2 else ():
            if (rule.tool in TOOLS or rule.tool in SYNONYMS) and (name := tool_on(2, rule.tool)) != rule.tool:
                message = (
                    f"In a `permissions` list no tool is called `{rule.tool}`, so this rule does nothing."
                )
                yield found("inert-key", (rule.file, rule.line), message, f"Write `{name}`.")


def _with_one_note(findings: list[Finding]) -> Iterator[Finding]:
    """A list of tools pasted from another program is one harmless slip, not ten."""
    notes = [finding for finding in findings if finding.severity == "note"]
    yield from (finding for finding in findings if finding.severity != "note")
    if notes:
        more = f" The same goes for {len(notes) - 1} more keys." if len(notes) > 1 else ""
        first = next((note for note in notes if note.fix), notes[0])
        yield first._replace(message=first.message + more)


def _custom_tools(project: Project) -> set[str]:
    """Names of MCP servers and of tool files; their tools are called NAME or NAME_something."""
    names: set[str] = set()
    for config in project.setups[0].configs:
        names.update(servers if isinstance(servers := config.value.get("mcp"), dict) else ())
    for folder in (project.sources.root / ".opencode" / name for name in ("tool", "tools")):
        names.update(os.path.splitext(name)[0] for name in (os.listdir(folder) if folder.is_dir() else ()))
    return names


def _inert_keys(setup: Setup, one: Definition, agent: Agent, custom: set[str]) -> Iterator[Finding]:
    permission = one.permission
    for section, tree in (("tools", one.switches()), ("permission", permission)):
        for key, block in tree.items():
            meant = tool_meant(key)
            works = (section == "tools" and key in ONE_SWITCH) or (setup.line == 2 and key in SYNONYMS)
            if meant is None or works or key in custom or key.rpartition("_")[0] in custom:
                continue
            rules = list(block.values()) if isinstance(block, dict) else [block]
            outcomes = [(rule, rule_for(setup, agent, meant, example_of(rule)[1]).action) for rule in rules]
            # Where the key's own later rules decide an example, its earlier ones were never meant to.
            missed = [(rule, real) for rule, real in outcomes if real != _own_action(rules, rule)]
            if section == "tools" and meant in permission and rules[0].action == "allow":
                missed = []  # switching a tool on leaves its details to `permission`
            severities = {severity_of(rule.action, real) for rule, real in missed}
            line = " on OpenCode 1" if key in SYNONYMS else ""
            effect = "The other rules cover it."
            if missed:
                rule, real = max(missed, key=lambda pair: pair[1] == "allow")
                effect = f"{meant} `{example_of(rule)[1]}`" if rule.pattern != "*" else f"`{meant}`"
                effect = f"Instead {effect} {OUTCOMES[real]}."
            name = key.lower() if section == "tools" and key.lower() in ONE_SWITCH else meant
            # A repair grants nothing, and does not choose between two keys for one tool.
            rivals = [tree[other] for other in tree if other != key and tool_meant(other) == meant]
            restricts = [rule.action != "allow" for rule in rules]
            certain = (any if letters(key) == letters(name) else all)(restricts) and all(
                isinstance(rival, Rule) and rival.action == rules[0].action for rival in rivals
            )
            yield found(
                "inert-key",
                (one.source.path, one.line_of(section, key)),
                f"No tool checks `{key}`{line}. {effect}",
                f"Remove it: `{name}` covers it." if name in tree else f"Rename it to `{name}`.",
                "error" if "error" in severities else "warning" if missed else "note",
                rename_key(one, [section, key], name) if certain and name not in tree else None,
            )


def _own_action(rules: list[Rule], rule: Rule) -> str:
    return (decide(rules, *example_of(rule)) or rule).action


def _overridden_switches(setup: Setup, one: Definition, agent: Agent) -> Iterator[Finding]:
    switches, permission = one.switches(), one.permission
    for key, rule in switches.items():
        assert isinstance(rule, Rule)
        tool = "edit" if key in ONE_SWITCH else key
        real = rule_for(setup, agent, tool, "x").action
        if real == rule.action or (rule.action == "allow" and (tool in permission or tool != "edit")):
            continue
        if tool in permission:
            cause, remedy = f"`permission.{tool}` replaces it", "Remove it, and say all under `permission`."
        elif tool == "edit" and key != [name for name in switches if name in ONE_SWITCH][-1]:
            cause = "`write`, `edit` and `patch` are one switch, and the last of them sets it"
            remedy = "Keep one, or write `permission.edit` with patterns."
        else:
            continue
        yield found(
            "switch-overridden",
            (rule.file, rule.line),
            f"This switch has no effect: {cause}. `{key}` {OUTCOMES[real]}.",
            remedy,
            severity_of(rule.action, real),
        )
