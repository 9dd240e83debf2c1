"""After a merge by key, put incoming rules where they do what the template means them to.

A deny goes after every broader allow. An allow never goes after a deny of the owner's. An owner's allow
that lies wholly inside an incoming deny is a true disagreement: it stays in force, and is reported.
"""

from collections.abc import Collection
from functools import cached_property
from typing import Any, NamedTuple

from ocrew_guard.rules.evaluation import ACTIONS, Rule, decide
from ocrew_guard.rules.wildcard import contains, examples
from ocrew_sync.documents.nodes import KeyPath, same
from ocrew_sync.documents.spelling import yaml_text
from ocrew_sync.merging.incoming import Block, incoming_rules, leaking_rule
from ocrew_sync.merging.ordering import RuleBlock
from ocrew_sync.merging.result import Clash, Side
from ocrew_sync.merging.values import only_repeats_the_default, subject_of
from ocrew_sync.permissions.neighbours import Neighbours
from ocrew_sync.permissions.rules import as_block, flatten


class Sides(NamedTuple):
    """One `permission` value as each side has it."""

    base: Block
    mine: Block
    theirs: Block


class Precedence:
    """Reorders one merged `permission` value, which `path` leads to."""

    def __init__(self, path: KeyPath, sides: Sides, merged: Any, prefer: Side | None) -> None:
        self.path, self.sides, self.prefer = path, sides, prefer
        self.original = merged
        self.merged = dict(as_block(merged))
        self.meant = Neighbours(flatten(sides.theirs))
        self.open_blocks: dict[str, tuple[RuleBlock, RuleBlock]] = {}
        self.clashes: list[Clash] = []
        self.notes: list[str] = []
        self.unsettled: list[KeyPath] = []

    @cached_property
    def own(self) -> Neighbours:
        return Neighbours(flatten(self.sides.mine))

    def settle(self, unsettled: Collection[KeyPath], is_contested: bool) -> Any:
        """Returns the reordered value.

        Settling a conflict later may defeat a deny. So while the value has one (`is_contested`), all its
        incoming denies are listed in `unsettled`, which makes the next run place them again.
        """
        waiting = set(unsettled)
        incoming = dict.fromkeys(incoming_rules(self.sides.base, self.sides.theirs))
        if waiting:
            for rule in self.meant.rules:
                if self.path_of(rule) in waiting:
                    incoming[rule] = None
        for rule in incoming:
            if rule.action != "deny":
                self.place_allow(rule)
            if rule.action == "ask":
                self.place_ask(rule)
        self.drop_repeated_defaults()
        denies = [rule for rule in incoming if rule.action == "deny" and not self.is_overruled(rule)]
        self.place_denies(denies)
        if is_contested or self.clashes:
            placed = set(denies)
            self.unsettled = [self.path_of(rule) for rule in self.meant.rules if rule in placed]
        return self.original if same(self.merged, as_block(self.original)) else self.merged

    def path_of(self, rule: Rule) -> KeyPath:
        return (*self.path, rule.tool, rule.pattern)

    def blocks(self, tool: str) -> tuple[RuleBlock, RuleBlock]:
        """The tool's rules in the merged value, and in the template. `store` saves changes to the first."""
        if tool not in self.open_blocks:
            template = as_block(self.sides.theirs.get(tool))
            self.open_blocks[tool] = RuleBlock(as_block(self.merged.get(tool)), template), RuleBlock(template)
        return self.open_blocks[tool]

    def store(self) -> bool:
        """Put the blocks back into the merged value. True if that changes it."""
        has_changed = False
        for tool, (edited, _) in self.open_blocks.items():
            block = edited.as_map()
            if not same(block, as_block(self.merged.get(tool))):
                # Some tools take no map, even of one catch-all.
                self.merged[tool] = block["*"] if list(block) == ["*"] else block
                has_changed = True
        if has_changed:
            self.open_blocks.clear()
        return has_changed

    def merged_rules(self) -> Neighbours:
        return Neighbours(flatten(self.merged))

    def is_overruled(self, deny: Rule) -> bool:
        """The owner gave this very pattern another action, which the merge by key has dealt with."""
        block, _ = self.blocks(deny.tool)
        return bool(block.actions.get(deny.pattern, "deny") != "deny")

    def place_allow(self, allow: Rule) -> None:
        block, template = self.blocks(allow.tool)
        if block.actions.get(allow.pattern) != allow.action or allow.pattern == "*":
            return
        if as_block(self.sides.mine.get(allow.tool)).get(allow.pattern) == allow.action:
            return
        for pattern in block.touching(allow.pattern, denies=True):
            # A catch-all on top is the block's default, and is there to be overridden.
            if pattern == "*" and next(iter(block.actions)) == "*":
                continue
            is_owners = template.actions.get(pattern) != "deny"
            if not is_owners and template.is_before(pattern, allow.pattern):
                continue
            if block.is_before(pattern, allow.pattern):
                block.move_before(allow.pattern, pattern)
            if is_owners and contains(pattern, allow.pattern):
                self.notes.append(
                    f"your deny of `{pattern}` outranks the new {allow.action} of `{allow.pattern}`"
                )

    def place_ask(self, ask: Rule) -> None:
        """An `ask` restricts as a deny does, so it too goes after the owner's broader allows."""
        block, template = self.blocks(ask.tool)
        if block.actions.get(ask.pattern) != "ask":
            return
        for pattern in block.touching(ask.pattern, denies=False):
            is_owners_allow = block.actions[pattern] == "allow" and template.actions.get(pattern) != "allow"
            if is_owners_allow and contains(pattern, ask.pattern) and block.is_before(ask.pattern, pattern):
                block.move_after([ask.pattern], pattern)

    def drop_repeated_defaults(self) -> None:
        """A new block's `"*": deny` only repeats the role's default. Drop it if the owner changed that."""
        for tool in self.sides.theirs.keys() - self.sides.base.keys() - self.sides.mine.keys():
            block, template = self.blocks(tool)
            if only_repeats_the_default(template.actions) and "*" in block.actions:
                default = decide(self.own.rules, tool, "")
                if default and default.action != "deny":
                    block.remove("*")

    def place_denies(self, denies: list[Rule]) -> None:
        self.store()
        actual = self.merged_rules()
        rivals: dict[Rule, list[str]] = {}
        # Placing one deny can carry an exception past another, so go on until nothing moves.
        for _ in range(len(denies) + 1):
            self.clashes = []
            rivals = {rule: self.place_deny(rule, actual) for rule in denies}
            if not self.store():
                break
            actual = self.merged_rules()
        # A rule that still defeats a deny lies outside the tool's own block, as `"*": allow` does.
        for deny in denies:
            leak = leaking_rule(deny, self.meant, actual, rivals[deny])
            if leak is None:
                continue
            # Moving the whole block to the end also makes its other rules win, so it is done unasked only
            # for a block that is all new.
            is_all_new = deny.tool not in self.sides.mine and deny.tool in self.merged
            if self.prefer == "template" or (is_all_new and contains(leak.tool, deny.tool)):
                self.merged[deny.tool] = self.merged.pop(deny.tool)
                actual = self.merged_rules()
            elif self.prefer is None:
                self.clash(deny, leak)

    def place_deny(self, deny: Rule, actual: Neighbours) -> list[str]:
        """Move one deny to its place. Returns the owner's allows that contradict it and stay in force."""
        block, template = self.blocks(deny.tool)
        if deny.pattern not in block.actions:
            if leaking_rule(deny, self.meant, actual) is None:
                return []
            block.append(deny.pattern, "deny")
        # The allows that must come before the deny, those that must follow it, and the owner's among those.
        broader, followers, rivals = [], [], []
        for pattern in block.touching(deny.pattern, denies=False):
            if template.actions.get(pattern, "deny") != "deny" and template.is_before(deny.pattern, pattern):
                followers.append(pattern)
            elif not self.disagrees(pattern, deny):
                broader.append(pattern)
            elif self.prefer == "template":
                block.remove(pattern)
            else:
                followers.append(pattern)
                rivals.append(pattern)
                if self.prefer is None:
                    self.clash(deny, Rule(deny.tool, pattern, block.actions[pattern]))
        if followers and block.is_before(followers[0], deny.pattern):
            block.move_before(deny.pattern, followers[0])
        if broader and block.is_before(deny.pattern, broader[-1]):
            passed = [pattern for pattern in followers if block.is_before(pattern, broader[-1])]
            block.move_after([deny.pattern, *passed], broader[-1])
        return rivals

    def disagrees(self, pattern: str, deny: Rule) -> bool:
        """Whether the owner allows, by a rule of their own, nothing but what the deny forbids."""
        old, own, new = [as_block(side.get(deny.tool)).get(pattern) for side in self.sides]
        if own not in ACTIONS or own in (old, new) or not contains(deny.pattern, pattern):
            return False
        # An allow that a later deny in the owner's own file already overrides has no effect to protect.
        rules = self.own.near(pattern)
        later = rules[rules.index(Rule(deny.tool, pattern, str(own))) :]
        later_denies = [rule for rule in later if rule.action == "deny"]
        return any(decide(later_denies, deny.tool, text) is None for text in examples(pattern))

    def clash(self, deny: Rule, own: Rule) -> None:
        at = self.path
        mine = f"{yaml_text(own.pattern)}: {own.action}"
        template = f"{yaml_text(deny.pattern)}: {deny.action}"
        if own.tool == deny.tool:
            at = (*at, own.tool)
        else:
            mine, template = f"{yaml_text(own.tool)}: {mine}", f"{yaml_text(deny.tool)}: {template}"
        self.clashes.append(Clash(self.path_of(own), subject_of(at), mine, template))
