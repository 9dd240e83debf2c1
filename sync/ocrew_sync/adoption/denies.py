"""Hold the crew to the denies that the repository already had."""

from pathlib import Path
from typing import Any

from ocrew_guard.rules.evaluation import Rule, decide, for_tool
from ocrew_guard.rules.wildcard import contains
from ocrew_sync.merging.precedence import find_leak
from ocrew_sync.merging.result import Note
from ocrew_sync.permissions.rules import as_block, flatten, witnesses
from ocrew_sync.planning.draft import Draft
from ocrew_sync.project.layout import agent_name


def carry_denies(draft: Draft, shared: list[Rule]) -> None:
    """An agent's allow beats a project-wide deny, so the crew's files repeat the owner's, as hand edits."""
    denies = [
        rule
        for rule in shared
        if rule.action == "deny" and rule.pattern != "*" and rule.tool in ("read", "edit", "bash")
    ]
    carried = set()
    for change in list(draft.changes.values()):
        if change.before is None and agent_name(change.path) and (document := draft.document(change.path)):
            permission = dict(document.value["permission"])
            for deny in denies:
                if find_leak(deny, shared, flatten(permission)):
                    permission[deny.tool] = _with_deny(
                        as_block(permission.get(deny.tool)), deny, shared, flatten(permission)
                    )
                    carried.add(deny)
            draft.write_value(document, {**document.value, "permission": permission})
    softer = [rule for rule in shared if rule.action != "allow" and rule.tool != "*" and rule not in denies]
    if softer:
        limits = ", ".join(f"{rule.tool} `{rule.pattern}` {rule.action}" for rule in softer)
        cause = f"a role's own rules outrank your project-wide {limits}; bind the crew with house_rules"
        draft.notes.append(Note(".opencode/agents", cause))
    if carried:
        patterns = ", ".join(f"`{deny.pattern}`" for deny in denies if deny in carried)
        draft.notes.append(
            Note(".opencode/agents", f"the crew keeps to your project-wide denies: {patterns}")
        )


def _with_deny(block: dict[str, Any], deny: Rule, shared: list[Rule], crew: list[Rule]) -> dict[str, Any]:
    """The deny goes last, followed by those of the owner's exceptions to it that the role had anyway."""
    added = {deny.pattern.replace(f"{Path.home()}/", "~/", 1): "deny"}
    for rule in for_tool(shared[shared.index(deny) :], deny.tool):
        if rule.action == "allow" and contains(deny.pattern, rule.pattern):
            winners = (
                decide(crew, deny.tool, text) for text in witnesses(rule.pattern, for_tool(crew, deny.tool))
            )
            if block.get(rule.pattern) == "allow" or all(
                winner and winner.action == "allow" for winner in winners
            ):
                added[rule.pattern] = "allow"
    return {pattern: action for pattern, action in block.items() if pattern not in added} | added
