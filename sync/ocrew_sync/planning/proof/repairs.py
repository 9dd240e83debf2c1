"""Write denies where they win, in the project's own files, and take them out when they are withdrawn."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ocrew_guard.rules.evaluation import Rule
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.nodes import KeyPath, value_at, with_value, without_key
from ocrew_sync.permissions.defaults import tool_on
from ocrew_sync.permissions.definitions import Definition
from ocrew_sync.permissions.rules import as_block
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.proof.evaluation import Failure, is_persons_agent
from ocrew_sync.planning.proof.placing import list_item, other_spellings, with_denies_last, with_items_last
from ocrew_sync.planning.proof.promises import Promises
from ocrew_sync.planning.proof_records import Placed
from ocrew_sync.project.layout import CONFIG_FILES

LIST_KEY = "permissions"


class Spot(NamedTuple):
    """Where a deny is to be written: a tool's block, or with `LIST_KEY` last a list of rules."""

    file: str
    at: KeyPath
    # The leaking rule is under another tool's key, so the whole block has to come after it.
    goes_last: bool = False


def has_deny(definition: Definition, deny: Rule, major: int) -> bool:
    block = as_block(as_block(definition.value.get("permission")).get(deny.tool))
    listed = definition.value.get(LIST_KEY)
    is_listed = major == 2 and isinstance(listed, list) and list_item(deny) in listed
    return is_listed or block.get(deny.pattern) == "deny"


def pins_of(failure: Failure) -> list[Definition]:
    """OpenCode 1 leaves a key where the first layer has it, ahead of the allows that later layers add.

    These are the project's definitions that hold the deny ahead of the leaking rule in this way.
    """
    holder, definitions = failure.holder, failure.agent.definitions
    if failure.major != 1 or holder is None or not has_deny(holder, failure.deny, 1):
        return []
    earlier = definitions[: definitions.index(holder)]
    return [one for one in earlier if one.source.own and has_deny(one, failure.deny, 1)]


def is_delivered(definition: Definition, failure: Failure) -> bool:
    return failure.role is not None and definition.file == failure.role.file


class Repairs:
    def __init__(self, draft: Draft, placed: Iterable[Placed]) -> None:
        self.draft = draft
        self.placed = dict.fromkeys(placed)

    def place(self, failures: Sequence[Failure], keep_narrower: bool, respell: bool = False) -> None:
        """With `respell` each deny is written as a new key, which OpenCode 1 cannot hold in an old place."""
        by_spot: dict[Spot, list[Failure]] = {}
        for failure in failures:
            if spot := self.spot_for(failure):
                if respell and spot.goes_last and failure.major == 1:
                    # A tool's key keeps its first place too. `read *` means `read`, and not `readme_search`.
                    spot = spot._replace(at=(*spot.at[:-1], f"{spot.at[-1]} *"))
                by_spot.setdefault(spot, []).append(failure)
        for spot, here in by_spot.items():
            # A file that cannot be edited keeps its leak, which is then reported.
            with suppress(OcrewError):
                self.place_at(spot, here, keep_narrower, respell)

    def spot_for(self, failure: Failure) -> Spot | None:
        holder, tool = failure.holder, failure.deny.tool
        if is_persons_agent(failure.agent.name, failure.agent.definitions):
            return None
        candidates = [holder] if holder and holder.source.own else failure.agent.definitions
        for one in reversed(candidates):
            if not one.source.own or one.source.document is None:
                continue
            if one.native and failure.major == 2:
                return Spot(one.file, (*one.path, LIST_KEY))
            if not one.native:
                key = failure.leak.rule.tool
                is_same_tool = one is holder and key == tool_on(failure.major, tool)
                if is_same_tool:
                    tool = self.key_of(one, failure) or tool
                return Spot(one.file, (*one.path, "permission", tool), goes_last=not is_same_tool)
        if holder:
            return None
        for file in CONFIG_FILES:
            if self.draft.files.look(file) is not None or file in self.draft.changes:
                return Spot(file, ("agent", failure.agent.name, "permission", tool), goes_last=True)
        return None

    def key_of(self, holder: Definition, failure: Failure) -> str | None:
        """OpenCode 2 takes `shell` for `bash` and `write` for `edit`, so a tool can have several blocks."""
        keys = as_block(holder.value.get("permission")) if failure.major == 2 else {}
        return next((key for key in reversed(keys) if tool_on(2, key) == failure.leak.rule.tool), None)

    def place_at(self, spot: Spot, failures: list[Failure], keep_narrower: bool, respell: bool) -> None:
        document = self.draft.document(self.draft.path_in_changes(spot.file))
        if document is None:
            return
        denies: dict[str, Failure] = {}
        for failure in sorted(failures, key=lambda failure: failure.leak.promise.position):
            patterns = [failure.deny.pattern]
            if respell and not spot.goes_last:
                patterns = other_spellings(failure.deny.pattern)
            denies |= dict.fromkeys(patterns, failure)
        present = value_at(document.value, spot.at)
        if spot.at[-1] == LIST_KEY:
            items = present or []
            added = [failure.deny.pattern for failure in failures if list_item(failure.deny) not in items]
            items = with_items_last(items, [failure.deny for failure in failures])
            self.draft.write_value(document, with_value(document.value, spot.at, items))
        else:
            added = [pattern for pattern in denies if pattern not in as_block(present)]
            permission = as_block(value_at(document.value, spot.at[:-1]))
            permission = _with_block(permission, spot, denies, keep_narrower)
            self.draft.write_value(document, with_value(document.value, spot.at[:-1], permission))
        for pattern in sorted(denies.keys() & added):
            failure = denies[pattern]
            # In the template's own files, the merge takes a withdrawn deny out.
            if respell or failure.role is None or failure.role.file != spot.file:
                self.placed[Placed(*failure.key, spot.file, spot.at, pattern)] = None

    def unpin(self, failures: Sequence[Failure]) -> None:
        """Remove the owner's earlier copies of a deny, which only hold it in the wrong place."""
        for failure in failures:
            for pin in pins_of(failure):
                if not is_delivered(pin, failure):
                    self.remove(pin.file, (*pin.path, "permission", failure.deny.tool), failure.deny)

    def respell_pins(self, failures: Sequence[Failure]) -> None:
        """For a later layer outside the project: free its copy of the deny by spelling ours differently."""
        for failure in failures:
            for pin in pins_of(failure):
                spot = Spot(pin.file, (*pin.path, "permission", failure.deny.tool))
                with suppress(OcrewError):
                    self.place_at(spot, [failure], keep_narrower=True, respell=True)
                    self.remove(pin.file, spot.at, failure.deny)

    def withdraw(self, placed: Placed) -> None:
        del self.placed[placed]
        self.remove(placed.file, placed.at, Rule(placed.tool, placed.written_pattern, "deny"))

    def remove(self, file: str, at: KeyPath, deny: Rule) -> None:
        with suppress(OcrewError):
            document = self.draft.document(self.draft.path_in_changes(file))
            if document is None:
                return
            present = value_at(document.value, at)
            rest: Any
            if present and isinstance(present, list):
                rest = [item for item in present if item != list_item(deny)]
            elif as_block(present).get(deny.pattern) == "deny":
                rest = without_key(as_block(present), [deny.pattern])
            else:
                return
            value = with_value(document.value, at, rest)
            # The keys that held nothing else go with it.
            while at and not value_at(value, at):
                value, at = without_key(value, at), at[:-1]
            self.draft.write_value(document, value)


def _with_block(
    permission: dict[str, Any], spot: Spot, denies: dict[str, Failure], keep_narrower: bool
) -> dict[str, Any]:
    key = spot.at[-1]
    block = as_block(permission.get(key))
    ordinary = [pattern for pattern, failure in denies.items() if not failure.leak.promise.is_default]
    if len(ordinary) < len(denies):
        # A default comes first, and the other rules override it.
        block = {"*": "deny"} | {pattern: action for pattern, action in block.items() if pattern != "*"}
    exceptions: set[str] = set()
    first_positions: dict[Promises, int] = {}
    for failure in denies.values():
        position = failure.leak.promise.position
        first_positions[failure.promises] = min(position, first_positions.get(failure.promises, position))
    for promises, first in first_positions.items():
        exceptions.update(rule.pattern for rule in promises.rules[first:] if rule.action != "deny")
    block = with_denies_last(block, ordinary, exceptions, keep_narrower)
    # Some tools take no map, even of one catch-all.
    value = block["*"] if list(block) == ["*"] else block
    others = {other: item for other, item in permission.items() if other != key}
    if key == "*":
        return {key: value} | others
    # Moving a block past other tools' rules may revive its allows, so that waits for a person's word.
    if spot.goes_last and not keep_narrower:
        return others | {key: value}
    return permission | {key: value}
