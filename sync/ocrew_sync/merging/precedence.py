"""After a merge by key, put incoming rules where they do what the template means them to.

A deny goes after every broader allow. An allow never goes after a deny of the owner's. An owner's allow
that lies wholly inside an incoming deny is a true disagreement: it stays in force, and is reported.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from ocrew_guard.rules.evaluation import ACTIONS, Rule, decide, for_tool
from ocrew_guard.rules.wildcard import contains, examples, matches, overlap
from ocrew_sync.documents.nodes import Path, same
from ocrew_sync.documents.spelling import yaml_text
from ocrew_sync.merging.result import Clash, Side
from ocrew_sync.merging.values import moved_keys, only_repeats_the_default, subject_of
from ocrew_sync.permissions.rules import as_block, flatten, witnesses

Block = dict[str, Any]


def incoming_rules(base: Any, theirs: Any) -> Iterator[Rule]:
    """Rules that are new or changed, and denies whose place among the others changed."""
    for tool, value in as_block(theirs).items():
        old, new = as_block(as_block(base).get(tool)), as_block(value)
        if tool == "*" or same(old, new):
            continue
        moved = moved_keys(old, new)
        for pattern, action in new.items():
            if pattern == "*" and not old and only_repeats_the_default(new):
                continue
            passed = action == "deny" and any(
                _is_before(new, other, pattern) and not _is_before(old, other, pattern)
                for other in (new if pattern in moved else moved)
                if pattern in old and other in old and new[other] != "deny"
            )
            if old.get(pattern) != action or passed:
                yield Rule(tool, pattern, action)


def find_leak(
    deny: Rule, meant: Sequence[Rule], actual: Sequence[Rule], but: Collection[str] = ()
) -> Rule | None:
    """The rule in `actual` that lets through a call which `meant` denies by this rule."""
    named = (rule.tool for rule in actual if "*" not in rule.tool and matches(deny.tool, rule.tool))
    for tool in dict.fromkeys([examples(deny.tool)[-1], *named] if "*" in deny.tool else [deny.tool]):
        wanted, found = for_tool(meant, tool), for_tool(actual, tool)
        for text in witnesses(deny.pattern, [rule for rule in found if rule.action != "deny"]):
            winner = decide(found, tool, text) or Rule(tool, "*", "allow")
            if winner.action != "deny" and not (winner.tool == deny.tool and winner.pattern in but):
                intended = decide(wanted, tool, text)
                if intended and intended.action == "deny":
                    return winner
    return None


class Precedence:
    """Reorders one merged `permission` value, which `path` leads to."""

    def __init__(self, path: Path, base: Any, mine: Any, theirs: Any, merged: Any, prefer: Side | None):
        self.path, self.prefer = path, prefer
        self.base, self.mine, self.theirs = as_block(base), as_block(mine), as_block(theirs)
        self.original = merged
        self.merged = dict(as_block(merged))
        self.clashes: list[Clash] = []
        self.notes: list[str] = []
        self.unsettled: list[Path] = []

    def settle(self, unsettled: Collection[Path], contested: bool) -> Any:
        """While any rule here is `contested`, settling it may yet open a deny, so all stay unsettled."""
        incoming = list(incoming_rules(self.base, self.theirs))
        meant = flatten(self.theirs)
        incoming += [rule for rule in meant if self.path_of(rule) in unsettled and rule not in incoming]
        for rule in incoming:
            if rule.action != "deny":
                self.place_allow(rule)
            if rule.action == "ask":
                self.place_ask(rule)
        self.drop_repeated_defaults()
        denies = [rule for rule in incoming if rule.action == "deny" and not self.is_overruled(rule)]
        # Placing one deny can carry an exception past another, so go on until nothing moves.
        for _ in range(len(denies) + 1):
            before, self.clashes = dict(self.merged), []
            rivals = {rule: self.place_deny(rule, meant) for rule in denies}
            if same(before, self.merged):
                break
        for rule in denies:
            self.confirm(rule, meant, rivals[rule])
        if contested or self.clashes:
            self.unsettled = [self.path_of(rule) for rule in meant if rule in denies]
        return self.original if same(self.merged, as_block(self.original)) else self.merged

    def path_of(self, rule: Rule) -> Path:
        return (*self.path, rule.tool, rule.pattern)

    def blocks(self, tool: str) -> tuple[Block, Block]:
        return dict(as_block(self.merged.get(tool))), as_block(self.theirs.get(tool))

    def store(self, tool: str, block: Block) -> None:
        if not same(block, as_block(self.merged.get(tool))):
            # Some tools take no map, even of one catch-all.
            self.merged[tool] = block["*"] if list(block) == ["*"] else block

    def is_overruled(self, deny: Rule) -> bool:
        """The owner gave this very pattern another action, which the merge by key has dealt with."""
        return bool(self.blocks(deny.tool)[0].get(deny.pattern, "deny") != "deny")

    def place_allow(self, allow: Rule) -> None:
        block, template = self.blocks(allow.tool)
        if block.get(allow.pattern) != allow.action or allow.pattern == "*":
            return
        if as_block(self.mine.get(allow.tool)).get(allow.pattern) == allow.action:
            return
        order = list(block)
        for at, pattern in enumerate(order):
            # A catch-all on top is the block's default, and is there to be overridden.
            if block[pattern] != "deny" or (at == 0 and pattern == "*"):
                continue
            is_owners = template.get(pattern) != "deny"
            if not is_owners and _is_before(template, pattern, allow.pattern):
                continue
            if at < order.index(allow.pattern) and overlap(pattern, allow.pattern) is not None:
                order.remove(allow.pattern)
                order.insert(at, allow.pattern)
            if is_owners and contains(pattern, allow.pattern):
                self.notes.append(
                    f"your deny of `{pattern}` outranks the new {allow.action} of `{allow.pattern}`"
                )
        self.store(allow.tool, {pattern: block[pattern] for pattern in order})

    def place_ask(self, ask: Rule) -> None:
        """A question also restricts, so it goes after the owner's broader allows."""
        block, template = self.blocks(ask.tool)
        if block.get(ask.pattern) != "ask":
            return
        order = list(block)
        later = order[order.index(ask.pattern) :]
        broader = [p for p in later if block[p] == "allow" != template.get(p) and contains(p, ask.pattern)]
        if broader:
            order.remove(ask.pattern)
            order.insert(order.index(broader[-1]) + 1, ask.pattern)
            self.store(ask.tool, {pattern: block[pattern] for pattern in order})

    def drop_repeated_defaults(self) -> None:
        """A new block's last deny must not close a tool that the owner's default leaves open."""
        for tool in self.theirs.keys() - self.base.keys() - self.mine.keys():
            block, template = self.blocks(tool)
            if only_repeats_the_default(template):
                default = decide(flatten(self.mine), tool, "")
                if default and default.action != "deny":
                    self.store(tool, {pattern: action for pattern, action in block.items() if pattern != "*"})

    def place_deny(self, deny: Rule, meant: Sequence[Rule]) -> list[str]:
        """Returns the owner's patterns that disagree and stay."""
        block, template = self.blocks(deny.tool)
        if deny.pattern not in block:
            if find_leak(deny, meant, flatten(self.merged)) is None:
                return []
            block[deny.pattern] = "deny"
        touching = [
            p for p, action in block.items() if action != "deny" and overlap(p, deny.pattern) is not None
        ]
        exceptions = [p for p in touching if p in template and _is_before(template, deny.pattern, p)]
        exceptions = [p for p in exceptions if template[p] != "deny"]
        rivals = [p for p in touching if p not in exceptions and self.disagrees(p, deny)]
        for pattern in rivals if self.prefer is None else ():
            self.clash(deny, Rule(deny.tool, pattern, block[pattern]))
        broader = [p for p in touching if p not in exceptions + rivals]
        if self.prefer == "template":
            block, rivals = {p: action for p, action in block.items() if p not in rivals}, []

        order = list(block)
        at = order.index(deny.pattern)
        order.remove(deny.pattern)
        at = min([at, *map(order.index, exceptions + rivals)])
        at = max([at, *(order.index(pattern) + 1 for pattern in broader)])
        followers = [p for p in order[:at] if p in exceptions + rivals]
        order = [p for p in order[:at] if p not in followers] + [deny.pattern] + followers + order[at:]
        self.store(deny.tool, {pattern: block[pattern] for pattern in order})
        return rivals

    def disagrees(self, pattern: str, deny: Rule) -> bool:
        own = as_block(self.mine.get(deny.tool)).get(pattern)
        if own in (
            None,
            as_block(self.base.get(deny.tool)).get(pattern),
            self.blocks(deny.tool)[1].get(pattern),
        ):
            return False
        # An allow that the owner's own file already overrides expresses no wish.
        rules = flatten(self.mine)
        later = rules[rules.index(Rule(deny.tool, pattern, own)) :] if own in ACTIONS else []
        later_denies = [rule for rule in later if rule.action == "deny"]
        is_live = any(decide(later_denies, deny.tool, text) is None for text in examples(pattern))
        return is_live and contains(deny.pattern, pattern)

    def confirm(self, deny: Rule, meant: Sequence[Rule], rivals: Collection[str]) -> None:
        """Evaluate as OpenCode does. What still gets through comes from outside the tool's own block."""
        leak = find_leak(deny, meant, flatten(self.merged), rivals)
        if leak is None:
            return
        # Moving the block past a broader allow is safe only if that revives no old rule.
        is_all_new = deny.tool not in self.mine and deny.tool in self.merged
        if self.prefer == "template" or (is_all_new and contains(leak.tool, deny.tool)):
            self.merged[deny.tool] = self.merged.pop(deny.tool)
        elif self.prefer is None:
            self.clash(deny, leak)

    def clash(self, deny: Rule, own: Rule) -> None:
        at = (*self.path, own.tool) if own.tool == deny.tool else self.path
        mine, template = (
            ": ".join(map(yaml_text, rule[1:3] if own.tool == deny.tool else rule[:3]))
            for rule in (own, deny)
        )
        self.clashes.append(Clash(self.path_of(own), subject_of(at), mine, template))


def _is_before(block: Block, first: str, second: str) -> bool:
    order = list(block)
    return order.index(first) < order.index(second)
