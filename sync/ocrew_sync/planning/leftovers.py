"""Find allows that an earlier sync delivered, and that a git merge left behind after they were withdrawn.

When two branches each synced, their merge can take an agent from one side and the baseline from the other.
A withdrawn allow then looks like a hand edit, and only the records of earlier syncs tell the two apart.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.files import parse_file
from ocrew_sync.documents.nodes import Document, KeyPath, value_at, without_key
from ocrew_sync.documents.spelling import yaml_text
from ocrew_sync.merging.result import Conflict
from ocrew_sync.merging.values import subject_of
from ocrew_sync.permissions.rules import as_block, permission_paths
from ocrew_sync.planning.allow_records import Allow, read_allows, write_allows
from ocrew_sync.planning.baseline import BASELINE_FILE, Baseline, Record, parse_baseline
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.effects import only_adds_denies
from ocrew_sync.planning.planner import Update
from ocrew_sync.planning.resolution import Resolution
from ocrew_sync.project.layout import has_rules
from ocrew_sync.project.tree import past_versions

GUARD_SOURCE = ".ocrew/guard/source.txt"


class RuleKeys(NamedTuple):
    """The keys that lead to each rule of one file."""

    allows: frozenset[KeyPath]
    others: frozenset[KeyPath]


@lru_cache(maxsize=256)
def _rule_keys(path: str, text: str | None) -> RuleKeys:
    """A file that does not parse has no rules."""
    allows, others = set(), set()
    with suppress(OcrewError):
        document = parse_file(path, text) if text and has_rules(path) else None
        value = document.value if document else None
        for at in permission_paths(value):
            for tool, block in as_block(value_at(value, at)).items():
                for pattern, action in as_block(block).items():
                    if action == "allow":
                        allows.add((*at, tool, pattern))
                    else:
                        others.add((*at, tool, pattern))
    return RuleKeys(frozenset(allows), frozenset(others))


def _allows_in(path: str, text: str | None) -> frozenset[KeyPath]:
    return _rule_keys(path, text).allows


def _lacks_a_rule(mine: RuleKeys, delivered: RuleKeys) -> bool:
    return not (delivered.allows <= mine.allows and delivered.others <= mine.others)


class Leftovers:
    def __init__(self, draft: Draft, root: Path, resolution: Resolution) -> None:
        self.draft, self.root, self.resolution = draft, root, resolution

    @cached_property
    def recorded(self) -> set[Allow]:
        return read_allows(self.draft)

    @cached_property
    def past_baselines(self) -> list[Baseline]:
        baselines = []
        for data in past_versions(self.root, BASELINE_FILE):
            with suppress(OcrewError):
                baselines.append(parse_baseline(data))
        return baselines

    def allows_in_history(self, path: str) -> set[KeyPath]:
        allows: set[KeyPath] = set()
        for baseline in self.past_baselines:
            allows |= _allows_in(path, baseline.files.get(path, Record()).text)
        return allows

    def once_delivered(self, path: str, allows: frozenset[KeyPath], ask_git: bool) -> set[KeyPath]:
        """Those of the allows that some sync put into this file. Git is slow, so the records come first."""
        found = {allow for allow in allows if (path, *allow) in self.recorded}
        if ask_git and found != allows:
            found |= allows & self.allows_in_history(path)
        return found

    def is_by_hand(self, update: Update) -> bool:
        """Whether the allows that the file has before the update brings them were typed by a person."""
        early = _allows_in(update.path, update.mine) & _allows_in(update.path, update.theirs)
        early -= _allows_in(update.path, update.base)
        return not self.once_delivered(update.path, early, ask_git=True)

    def settle(self, before: Mapping[str, Record], after: Mapping[str, Record]) -> dict[str, Record]:
        """Report or remove what is left over, and return the records with the allows that are the owner's."""
        self.write_records(before, after)
        records = dict(after)
        contested = {conflict.file for conflict in self.draft.conflicts}
        for path, record in after.items():
            place = record.moved_to or path
            if record.text is not None and has_rules(path) and place not in contested:
                records[path] = self.settle_file(path, place, before.get(path, Record()), record)
        return records

    def write_records(self, before: Mapping[str, Record], after: Mapping[str, Record]) -> None:
        # A new guard means a new ocrew. The last may have kept no records, so git's history fills them in.
        is_upgrade = before.get(GUARD_SOURCE) != after.get(GUARD_SOURCE)
        changed: set[Allow] = set()
        for path, record in after.items():
            if record.text is None or not has_rules(path):
                continue
            allows = _changed_allows(path, before.get(path, Record()).text, record.text)
            if is_upgrade:
                allows |= self.allows_in_history(path) - _allows_in(path, record.text)
            changed.update((path, *allow) for allow in allows)
        if changed and (unrecorded := changed - self.recorded):
            write_allows(self.draft, unrecorded)
            self.recorded.update(unrecorded)

    def settle_file(self, path: str, place: str, old: Record, record: Record) -> Record:
        try:
            text = self.draft.text(place)
        except OcrewError:
            return record  # the proof reports a file that cannot be read
        if text == record.text:
            return record._replace(own_allows=()) if record.own_allows else record
        mine, delivered = _rule_keys(place, text), _rule_keys(path, record.text)
        extra = mine.allows - delivered.allows
        unknown = extra.difference(record.own_allows)
        if unknown:
            # The merge keeps an allow that the template has just withdrawn only if a person wrote it first.
            unknown -= _allows_in(path, old.text)
        # A file that lacks a delivered rule may have been copied from a branch without that branch's records.
        leftovers = sorted(self.once_delivered(path, unknown, ask_git=_lacks_a_rule(mine, delivered)))
        side = self.resolution.side_for(path, place)
        if leftovers and side == "mine":
            return record._replace(own_allows=tuple(sorted(extra)))
        if leftovers and (document := self.draft.document(place)):
            if side == "template":
                self.remove(document, leftovers)
            else:
                self.report(document, leftovers)
        # A hand edit alone is no reason to write the baseline.
        if record.text == old.text:
            return record
        return record._replace(own_allows=tuple(sorted(extra.difference(leftovers))))

    def remove(self, document: Document, allows: list[KeyPath]) -> None:
        self.draft.keep_copy(document.file)
        value = document.value
        for at in allows:
            is_lone_action = isinstance(value_at(value, at[:-1]), str)
            value = without_key(value, at[:-1] if is_lone_action else at)
        self.draft.write_value(document, value)

    def report(self, document: Document, allows: list[KeyPath]) -> None:
        for at in allows:
            mine, theirs = f"{yaml_text(at[-1])}: allow", "(withdrawn; a git merge may have left it here)"
            conflict = Conflict(document.file, document.line_of(*at), subject_of(at[:-1]), mine, theirs)
            self.draft.conflicts.append(conflict)


def _changed_allows(path: str, old: str | None, new: str) -> frozenset[KeyPath]:
    """Those that one render has and the other lacks."""
    if old is None or old == new or only_adds_denies(old, new):
        return frozenset()
    return _allows_in(path, old) ^ _allows_in(path, new)
