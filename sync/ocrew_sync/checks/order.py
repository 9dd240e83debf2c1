"""Rules that lose to another rule, because the last match wins."""

import re
from collections.abc import Iterator
from itertools import accumulate

from ocrew_guard.rules.evaluation import Rule, decide
from ocrew_guard.rules.wildcard import contains, longest_word
from ocrew_sync.checks.catalog import Finding, found
from ocrew_sync.checks.edits import Fix, set_value
from ocrew_sync.checks.project import OUTCOMES, Project, example_of, quoted, severity_of
from ocrew_sync.core.text import read_text
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.permissions.calls import hiding_rule
from ocrew_sync.permissions.defaults import tool_on
from ocrew_sync.permissions.definitions import Definition
from ocrew_sync.permissions.layers import Agent, Setup
from ocrew_sync.permissions.rules import as_block
from ocrew_sync.project.discovery import answers_path

LITERAL_START = re.compile(r"[^*?\\]*?(?= \*$|[*?\\]|$)", re.DOTALL)


def check_order(project: Project) -> Iterator[Finding]:
    for setup, one, agent in project.blocks():
        rules = one.rules(setup.line)
        yield from _dead_rules(project, setup, one, agent, rules)
        layers = setup.configs if one.name is None else agent.definitions
        if setup.line == 1 and len(layers) > 1:
            yield from _reordered(project, one, agent, rules, layers)
        if one.name is not None:
            yield from _lifted_denies(project, setup, agent, rules)


def covers(wide: Rule, narrow: Rule) -> bool:
    return contains(wide.tool, narrow.tool) and contains(wide.pattern, narrow.pattern)


def shadowed(rules: list[Rule]) -> Iterator[tuple[Rule, Rule]]:
    """Each rule that a later one covers with another action, with the last rule that covers it."""
    # A wider pattern's literal start begins the narrower one, and its longest word is in it. Looking for
    # those first keeps long lists quick.
    later: dict[str, list[tuple[int, Rule, str]]] = {}
    pairs = []
    for index, rule in reversed(list(enumerate(rules))):
        start = LITERAL_START.match(rule.pattern)
        assert start
        starts = later.keys() & accumulate(start[0][:200], initial="")
        rivals = [(at, wide) for text in starts for at, wide, part in later[text] if part in rule.pattern]
        if any(wide.action != rule.action and covers(wide, rule) for _, wide in rivals):
            _, last = max(rival for rival in rivals if covers(rival[1], rule))
            pairs += [(rule, last)] if last.action != rule.action else []
        later.setdefault(start[0][:200], []).append((index, rule, longest_word(rule.pattern)))
    return reversed(pairs)


def _dead_rules(
    project: Project, setup: Setup, one: Definition, agent: Agent, rules: list[Rule]
) -> Iterator[Finding]:
    switches = [rule[1:] for rule in one.switches().values() if isinstance(rule, Rule)]
    by_winner: dict[Rule, list[Rule]] = {}
    for rule, winner in shadowed(rules):
        if not (rule[1:] in switches and rule.tool == winner.tool):
            by_winner.setdefault(winner, []).append(rule)
    for winner, losers in by_winner.items():
        rule = max(losers, key=lambda loser: loser.action == "deny")
        tool, text = example_of(rule)
        real = decide(agent.rules, tool, text)
        if real is None or real.action == rule.action or _is_house_deny(project, winner):
            continue
        hidden = hiding_rule(setup, agent, tool) == winner
        effect = (
            f"OpenCode hides `{tool}` from the model"
            if hidden
            else f"{tool} `{text}` {OUTCOMES[real.action]}"
        )
        more = f" The same goes for {len(losers) - 1} more." if len(losers) > 1 else ""
        wide = f'`"{winner.tool}": {winner.action}`' if winner.tool != rule.tool else quoted(winner)
        yield found(
            "dead-rule",
            (rule.file, rule.line),
            f"{quoted(rule)} on line {rule.line} always loses to {wide} on line {winner.line}, "
            f"because the last match wins.{more} As it is, {effect}.",
            f"Move line {winner.line} above the narrower rules.",
            "error" if winner.pattern == "*" else severity_of(rule.action, real.action),
            _catch_all_first(setup, one, winner),
        )


def _is_house_deny(project: Project, rule: Rule) -> bool:
    """An owner's house rule is there to take away what the template allows."""
    path = answers_path(project.sources.root)
    if project.guard is None or rule.action == "allow" or not path.is_file():
        return False
    entry = parse_yaml(read_text(path), str(path)).find(["house_rules"])
    return any(
        isinstance(house, dict)
        and (tool_on(1, str(house.get("tool"))), house.get("pattern") or "*", house.get("action"))
        == (tool_on(1, rule.tool), rule.pattern, rule.action)
        for house in (entry.node.value if entry and isinstance(entry.node.value, list) else ())
    )


def _catch_all_first(setup: Setup, one: Definition, winner: Rule) -> Fix:
    """A `*` is plainly the default. Between two other patterns, either may be the mistake."""
    permission = as_block(one.value.get("permission"))
    if winner.pattern != "*" or one.native:
        return None
    if winner.tool == "*":
        movable = "*" in permission and next(iter(permission)) != "*"
        return set_value(one, ["permission"], {"*": None} | permission) if movable else None
    for key, block in permission.items():
        if winner.tool in (key, tool_on(setup.line, key)) and "*" in list(as_block(block))[1:]:
            return set_value(one, ["permission", key], {"*": None} | block)
    return None


def _reordered(
    project: Project, one: Definition, agent: Agent, rules: list[Rule], layers: list[Definition]
) -> Iterator[Finding]:
    at = next(index for index, layer in enumerate(layers) if layer is one)
    earlier = [rule for layer in layers[:at] for rule in layer.rules(1)]
    repeated = {rule[:2] for rule in earlier} | {rule.tool for rule in earlier}
    for rule in (rule for rule in rules if rule.tool in repeated):
        call = example_of(rule)
        real = decide(agent.rules, *call)
        if real and real.action != rule.action and decide(rules, *call) is rule and real in earlier + rules:
            first = next(other for other in earlier if other.tool == rule.tool)
            first = next((other for other in earlier if other[:2] == rule[:2]), first)
            yield found(
                "merge-order",
                (rule.file, rule.line),
                f"OpenCode 1 merges this block into {project.where(first, rule.file)}, and keys keep their "
                f"first place. So {quoted(real)} ({project.where(real, rule.file)}) comes after "
                f"{quoted(rule)}, and {call[0]} `{call[1]}` {OUTCOMES[real.action]}.",
                "Keep these rules in one of the two places.",
                severity_of(rule.action, real.action),
            )
            return


def _lifted_denies(project: Project, setup: Setup, agent: Agent, rules: list[Rule]) -> Iterator[Finding]:
    allows = [rule for rule in rules if rule.action == "allow"]
    for deny in (rule for rule in setup.shared_rules if rule.action == "deny" and allows):
        call = example_of(deny)
        wider = [allow for allow in allows if covers(allow, deny) and not covers(deny, allow)]
        if wider and decide(setup.shared_rules, *call) is deny and decide(agent.rules, *call) in wider:
            if project.guard and project.guard.judge(setup, agent.name, *call).refusal:
                continue
            yield found(
                "deny-lifted",
                (wider[-1].file, wider[-1].line),
                f"An agent's rules come after the project's, so this allow lifts {quoted(deny)} "
                f"({project.where(deny, wider[-1].file)}): {call[0]} `{call[1]}` is allowed.",
                "Repeat the deny below this line.",
            )
