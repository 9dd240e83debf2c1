"""Recognise the access that version 0.1.0 wrote out for the owner's agents. It kept no record of that.

It put OpenCode's defaults and the project-wide rules above each agent's own rules, as access.py does. And it
repeated the project-wide denies in the crew's roles, as denies.py does.
"""

from collections.abc import Collection
from pathlib import Path

from ocrew_guard.rules.evaluation import Rule
from ocrew_sync.adoption.access import blocks_by_tool
from ocrew_sync.adoption.denies import portable
from ocrew_sync.adoption.facts import fact
from ocrew_sync.permissions.defaults import default_rules
from ocrew_sync.permissions.definitions import Definition
from ocrew_sync.permissions.layers import load
from ocrew_sync.permissions.rules import as_block
from ocrew_sync.permissions.sources import read_sources


def written_out_facts(
    root: Path, crews_facts: Collection[str], role_files: Collection[str], has_history: bool
) -> dict[str, set[str]]:
    """By file. `crews_facts` are those of the project's configuration.

    With history, the caller spares what the owner had before, so every rule that may have been written out
    is named. Without it, only those are named that stand exactly where adoption would have put them.
    """
    setup = load(read_sources(root, personal=True), 1)
    project_wide = [rule for rule in setup.shared_rules if _as_fact((), rule) not in crews_facts]
    by_file: dict[str, set[str]] = {}
    for definition in setup.definitions:
        if definition.name is None or not definition.source.own:
            continue
        inherited = default_rules(1, definition.name) + project_wide
        file = definition.source.path.relative_to(root).as_posix()
        if file in role_files:
            facts = {_as_fact((), rule) for rule in project_wide}
        elif has_history:
            facts = {_as_fact(definition.path, rule) for rule in inherited} | _catch_all_switches(definition)
        else:
            facts = _recognised(definition, inherited, crews_facts)
        if facts and definition.path == ("agent", "build"):
            # The project's own switches were given this first entry, along with the deny.
            facts.add(fact(("tools", "*"), False))
        if facts:
            by_file.setdefault(file, set()).update(facts)
    return by_file


def _recognised(definition: Definition, inherited: list[Rule], crews_facts: Collection[str]) -> set[str]:
    permission = as_block(definition.value.get("permission"))
    switches = as_block(definition.value.get("tools"))
    # Nobody writes all of OpenCode's defaults by hand.
    defaults = blocks_by_tool(default_rules(1, definition.name or ""))
    if not defaults.keys() <= permission.keys() | switches.keys():
        return set()
    not_owners = {*crews_facts, *(_as_fact(definition.path, rule) for rule in inherited)}
    facts = _catch_all_switches(definition)
    for tool, block in blocks_by_tool(inherited).items():
        written = as_block(permission.get(tool))
        if not block.keys() <= written.keys():
            continue  # Nothing was written for a tool that the agent's own rules decided in full.
        for pattern, action in written.items():
            entry = fact((*definition.path, "permission", tool, pattern), action)
            if entry not in not_owners:
                break  # The agent's own rules start here.
            facts.add(entry)
    return facts


def _catch_all_switches(definition: Definition) -> set[str]:
    return {fact((*definition.path, "tools", "*"), switch) for switch in (True, False)}


def _as_fact(place: tuple[str, ...], rule: Rule) -> str:
    return fact((*place, "permission", rule.tool, portable(rule.pattern)), rule.action)
