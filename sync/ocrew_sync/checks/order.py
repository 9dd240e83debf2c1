"""Rules that lose to another rule, because the last match wins."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial

from ocrew_guard.rules.evaluation import Rule, decide
from ocrew_guard.rules.wildcard import contains, longest_word
from ocrew_sync.checks.catalog import Finding, found
from ocrew_sync.checks.edits import Edit, MoveFirst, edit_key
from ocrew_sync.checks.project import (
    OUTCOMES,
    Block,
    Project,
    example_of,
    place_of,
    quoted,
    severity_of,
    where,
)
from ocrew_sync.permissions.calls import hiding_rule
from ocrew_sync.permissions.defaults import tool_on
from ocrew_sync.permissions.definitions import Definition
from ocrew_sync.permissions.rules import as_block

SPECIAL = re.compile(r"[*?\\]")
LONGEST_START = 200


def check_order(project: Project) -> Iterator[Finding]:
    for block in project.blocks:
        yield from _dead_rules(project, block)
        key = _check_layers, block.definition, block.agent
        yield from project.findings_once(block.setup, key, partial(_check_layers, project, block))


def covers(wide: Rule, narrow: Rule) -> bool:
    return _covers_tool(wide.tool, narrow.tool) and _covers_pattern(wide.pattern, narrow.pattern)


@lru_cache(maxsize=1024)
def _covers_tool(wide: str, narrow: str) -> bool:
    return wide == narrow or contains(wide, narrow)


def _covers_pattern(wide: str, narrow: str) -> bool:
    return wide == "*" or (longest_word(wide) in narrow and contains(wide, narrow))


def shadowed(rules: list[Rule]) -> Iterator[tuple[Rule, Rule]]:
    """Each rule that a later one covers with another action, with the last rule that covers it."""
    pairs = []
    tools = {rule.tool for rule in rules}
    for tool in tools:
        applying = {other for other in tools if _covers_tool(other, tool)}
        positions = [at for at, rule in enumerate(rules) if rule.tool in applying]
        patterns = tuple(rules[at].pattern for at in positions)
        actions = tuple(rules[at].action for at in positions)
        for loser, winner in _covered_patterns(patterns, actions):
            if rules[positions[loser]].tool == tool:
                pairs.append((positions[loser], positions[winner]))
    for loser, winner in sorted(pairs):
        yield rules[loser], rules[winner]


@lru_cache(maxsize=256)
def _covered_patterns(patterns: tuple[str, ...], actions: tuple[str, ...]) -> list[tuple[int, int]]:
    """As `shadowed`, by position, for one tool. Most agents of a fleet have the same rules for a tool."""
    # A wider pattern's literal start begins the narrower one. Looking for that first keeps long lists quick.
    later_by_start: dict[str, list[int]] = {}
    pairs = []
    for position in reversed(range(len(patterns))):
        pattern, action = patterns[position], actions[position]
        starts = _starts_of(pattern)
        rivals = []
        for start in later_by_start.keys() & starts:
            rivals += later_by_start[start]
        if any(actions[at] != action and _covers_pattern(patterns[at], pattern) for at in rivals):
            last = max(at for at in rivals if _covers_pattern(patterns[at], pattern))
            if actions[last] != action:
                pairs.append((position, last))
        later_by_start.setdefault(starts[-1], []).append(position)
    return pairs


@lru_cache(maxsize=8192)
def _starts_of(pattern: str) -> list[str]:
    """Each start of the text before the first wildcard, from the empty one to all of it."""
    start = SPECIAL.split(pattern.removesuffix(" *"), maxsplit=1)[0][:LONGEST_START]
    return [start[:length] for length in range(len(start) + 1)]


def _losers_by_winner(definition: Definition, major: int) -> dict[Rule, list[Rule]]:
    # A switch that `permission` replaces has a check of its own. OpenCode 1 and 2 name its tool differently.
    switches = {rule._replace(tool="") for rule in definition.switches().values() if isinstance(rule, Rule)}
    losers: dict[Rule, list[Rule]] = {}
    for rule, winner in shadowed(definition.rules(major)):
        if rule.tool != winner.tool or rule._replace(tool="") not in switches:
            losers.setdefault(winner, []).append(rule)
    return losers


def _dead_rules(project: Project, block: Block) -> Iterator[Finding]:
    setup, definition, agent = block
    for winner, losers in project.sources.memo.call(_losers_by_winner, definition, setup.major).items():
        rule = max(losers, key=lambda loser: loser.action == "deny")
        tool, text = example_of(rule)
        real = agent.decide(tool, text)
        if real is None or real.action == rule.action or _is_house_deny(project, winner):
            continue
        effect = f"{tool} `{text}` {OUTCOMES[real.action]}"
        if hiding_rule(setup, agent, tool) == winner:
            effect = f"OpenCode hides `{tool}` from the model"
        more = f" The same goes for {len(losers) - 1} more." if len(losers) > 1 else ""
        wide = f'`"{winner.tool}": {winner.action}`' if winner.tool != rule.tool else quoted(winner)
        yield found(
            "dead-rule",
            place_of(rule),
            f"{quoted(rule)} on line {rule.line} always loses to {wide} on line {winner.line}, "
            f"because the last match wins.{more} As it is, {effect}.",
            f"Move line {winner.line} above the narrower rules.",
            "error" if winner.pattern == "*" else severity_of(rule.action, real.action),
            _catch_all_first(block, winner),
        )


def _is_house_deny(project: Project, rule: Rule) -> bool:
    """An owner's house rule is there to take away what the template allows."""
    if project.guard is None or rule.action == "allow":
        return False
    for entry in project.listed_answer("house_rules"):
        is_same_tool = tool_on(1, str(entry.get("tool"))) == tool_on(1, rule.tool)
        if (
            is_same_tool
            and (entry.get("pattern") or "*") == rule.pattern
            and entry.get("action") == rule.action
        ):
            return True
    return False


def _catch_all_first(block: Block, winner: Rule) -> Edit | None:
    """A `*` is plainly the default. Between two other patterns, either may be the mistake."""
    definition = block.definition
    if winner.pattern != "*" or definition.native:
        return None
    path, permission = (*definition.path, "permission"), as_block(definition.value.get("permission"))
    if winner.tool == "*":
        return edit_key(definition, MoveFirst(path, "*")) if "*" in list(permission)[1:] else None
    for tool, patterns in permission.items():
        if winner.tool in (tool, tool_on(block.setup.major, tool)) and "*" in list(as_block(patterns))[1:]:
            return edit_key(definition, MoveFirst((*path, tool), "*"))
    return None


def _check_layers(project: Project, block: Block) -> Iterator[Finding]:
    if block.setup.major == 1 and (finding := _reordered(block)):
        yield finding
    if block.definition.name is not None:
        yield from _lifted_denies(project, block)


def _reordered(block: Block) -> Finding | None:
    earlier_layers = block.layers[: block.layers.index(block.definition)]
    earlier = [rule for layer in earlier_layers for rule in layer.rules(1)]
    repeated_tools = {rule.tool for rule in earlier}
    for rule in block.rules:
        if rule.tool not in repeated_tools:
            continue
        tool, text = example_of(rule)
        real = block.agent.decide(tool, text)
        if real is None or real.action == rule.action or decide(block.rules, tool, text) is not rule:
            continue
        if real in earlier + block.rules:
            same_tool = [other for other in earlier if other.tool == rule.tool]
            first = next((other for other in same_tool if other.pattern == rule.pattern), same_tool[0])
            return found(
                "merge-order",
                place_of(rule),
                f"OpenCode 1 merges this block into {where(first, rule.file)}, and keys keep their "
                f"first place. So {quoted(real)} ({where(real, rule.file)}) comes after "
                f"{quoted(rule)}, and {tool} `{text}` {OUTCOMES[real.action]}.",
                "Keep these rules in one of the two places.",
                severity_of(rule.action, real.action),
            )
    return None


def _lifted_denies(project: Project, block: Block) -> Iterator[Finding]:
    setup, agent = block.setup, block.agent
    allows = [rule for rule in block.rules if rule.action == "allow"]
    for deny in setup.shared_rules:
        if deny.action != "deny" or deny.tool == deny.pattern == "*":
            continue
        wider = [allow for allow in allows if covers(allow, deny) and not covers(deny, allow)]
        tool, text = example_of(deny)
        if (
            not wider
            or decide(setup.shared_rules, tool, text) is not deny
            or agent.decide(tool, text) not in wider
        ):
            continue
        if project.guard and project.guard.judge(setup, agent.name, tool, text).refusal:
            continue
        yield found(
            "deny-lifted",
            place_of(wider[-1]),
            f"An agent's rules come after the project's, so this allow lifts {quoted(deny)} "
            f"({where(deny, wider[-1].file)}): {tool} `{text}` is allowed.",
            "Repeat the deny below this line.",
        )
