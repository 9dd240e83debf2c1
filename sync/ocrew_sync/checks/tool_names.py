"""Rules whose key names no tool, and `tools` switches that another entry replaces."""

from collections.abc import Iterator
from functools import partial

from ocrew_guard.rules.evaluation import Rule, decide
from ocrew_sync.checks.catalog import Finding, found
from ocrew_sync.checks.edits import rename_key
from ocrew_sync.checks.project import OUTCOMES, Block, Project, example_of, place_in, place_of, severity_of
from ocrew_sync.permissions.calls import rule_for
from ocrew_sync.permissions.custom_tools import custom_tool_names, is_custom_tool
from ocrew_sync.permissions.defaults import SYNONYMS, TOOLS, tool_on
from ocrew_sync.permissions.definitions import RulesByTool
from ocrew_sync.permissions.spelling import letters, tool_meant

ONE_SWITCH = ("write", "edit", "patch")


def check_tool_names(project: Project) -> Iterator[Finding]:
    custom = custom_tool_names(project.setups[0])
    for block in project.blocks:
        memo_key = _check_block, block.definition, block.agent, custom
        yield from project.findings_once(block.setup, memo_key, partial(_check_block, block, custom))


def _check_block(block: Block, custom: frozenset[str]) -> Iterator[Finding]:
    if not block.definition.native:
        yield from _with_one_note(list(_inert_keys(block, custom)))
        yield from _overridden_switches(block)
    if block.setup.major == 2:
        yield from _old_names_in_list(block)


def _old_names_in_list(block: Block) -> Iterator[Finding]:
    for rule in block.definition.rule_list():
        name = tool_on(2, rule.tool)
        if name != rule.tool and (rule.tool in TOOLS or rule.tool in SYNONYMS):
            message = f"In a `permissions` list no tool is called `{rule.tool}`, so this rule does nothing."
            yield found("inert-key", place_of(rule), message, f"Write `{name}`.")


def _with_one_note(findings: list[Finding]) -> Iterator[Finding]:
    """A list of tools pasted from another program is one harmless slip, not ten."""
    notes = [finding for finding in findings if finding.severity == "note"]
    yield from (finding for finding in findings if finding.severity != "note")
    if notes:
        first = next((note for note in notes if note.fix), notes[0])
        if len(notes) > 1:
            first = first._replace(message=f"{first.message} The same goes for {len(notes) - 1} more keys.")
        yield first


def _inert_keys(block: Block, custom: frozenset[str]) -> Iterator[Finding]:
    sections = {"tools": block.definition.switches(), "permission": block.definition.permission}
    for section, by_tool in sections.items():
        for key in by_tool:
            works = (section == "tools" and key in ONE_SWITCH) or (block.setup.major == 2 and key in SYNONYMS)
            if not works and not is_custom_tool(key, custom) and (meant := tool_meant(key)):
                yield _inert_key(block, section, by_tool, key, meant)


def _inert_key(block: Block, section: str, by_tool: RulesByTool, key: str, meant: str) -> Finding:
    entry = by_tool[key]
    rules = list(entry.values()) if isinstance(entry, dict) else [entry]
    missed = _missed_rules(block, rules, meant)
    if section == "tools" and meant in block.definition.permission and rules[0].action == "allow":
        missed = {}  # switching a tool on leaves its details to `permission`
    severity, effect = "note", "The other rules cover it."
    if missed:
        severity, effect = _severity_of_missed(missed), _worst_outcome(missed, meant)
    name = key.lower() if section == "tools" and key.lower() in ONE_SWITCH else meant
    remedy, fix = f"Remove it: `{name}` covers it.", None
    if name not in by_tool:
        remedy = f"Rename it to `{name}`."
        if _is_sure_rename(by_tool, key, name, rules):
            fix = rename_key(block.definition, [section, key], name)
    only_on_1 = " on OpenCode 1" if key in SYNONYMS else ""
    message = f"No tool checks `{key}`{only_on_1}. {effect}"
    return found("inert-key", place_in(block.definition, section, key), message, remedy, severity, fix)


def _severity_of_missed(missed: dict[Rule, str]) -> str:
    for rule, real in missed.items():
        if severity_of(rule.action, real) == "error":
            return "error"
    return "warning"


def _worst_outcome(missed: dict[Rule, str], tool: str) -> str:
    worst = max(missed, key=lambda rule: missed[rule] == "allow")
    call = f"`{tool}`"
    if worst.pattern != "*":
        _, text = example_of(worst)
        call = f"{tool} `{text}`"
    return f"Instead {call} {OUTCOMES[missed[worst]]}."


def _missed_rules(block: Block, rules: list[Rule], tool: str) -> dict[Rule, str]:
    """The rules whose example gets another action than they would give, each with that action."""
    missed = {}
    for rule in rules:
        key, text = example_of(rule)
        # Where the key's own later rules decide an example, its earlier ones were never meant to.
        intended = (decide(rules, key, text) or rule).action
        real = rule_for(block.setup, block.agent, tool, text).action
        if real != intended:
            missed[rule] = real
    return missed


def _is_sure_rename(by_tool: RulesByTool, key: str, name: str, rules: list[Rule]) -> bool:
    """Rename by machine only if that restricts the agent, and no other key for the tool disagrees."""
    for other, rival in by_tool.items():
        is_rival = other != key and tool_meant(other) == tool_meant(key)
        if is_rival and not (isinstance(rival, Rule) and rules and rival.action == rules[0].action):
            return False
    restricts = [rule.action != "allow" for rule in rules]
    if letters(key) == letters(name):
        return any(restricts)
    return all(restricts)


def _overridden_switches(block: Block) -> Iterator[Finding]:
    switches, permission = block.definition.switches(), block.definition.permission
    edit_switches = [key for key in switches if key in ONE_SWITCH]
    for key, rule in switches.items():
        assert isinstance(rule, Rule)
        tool = "edit" if key in ONE_SWITCH else key
        real = rule_for(block.setup, block.agent, tool, "x").action
        if real == rule.action or (rule.action == "allow" and (tool in permission or tool != "edit")):
            continue
        if tool in permission:
            cause, remedy = f"`permission.{tool}` replaces it", "Remove it, and say all under `permission`."
        elif key in edit_switches[:-1]:
            cause = "`write`, `edit` and `patch` are one switch, and the last of them sets it"
            remedy = "Keep one, or write `permission.edit` with patterns."
        else:
            continue
        message = f"This switch has no effect: {cause}. `{key}` {OUTCOMES[real]}."
        yield found("switch-overridden", place_of(rule), message, remedy, severity_of(rule.action, real))
