"""Allows that an earlier render delivered and that a git merge left behind.

When two branches each synced and their merge takes the agent from one side and the baseline from the
other, a withdrawn allow looks like a hand edit. Only the baselines in git's history can tell.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.files import parse_file
from ocrew_sync.documents.nodes import Document, value_at, without_key
from ocrew_sync.documents.nodes import Path as KeyPath
from ocrew_sync.documents.spelling import yaml_text
from ocrew_sync.merging.result import Conflict
from ocrew_sync.merging.values import subject_of
from ocrew_sync.permissions.rules import flatten, permission_paths
from ocrew_sync.planning.baseline import BASELINE_FILE, Baseline, Record, parse_baseline
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.planner import Update
from ocrew_sync.planning.resolution import Resolution
from ocrew_sync.project.layout import has_rules
from ocrew_sync.project.tree import past_versions


@lru_cache(maxsize=256)
def allows_in(path: str, text: str | None) -> frozenset[KeyPath]:
    """The key path of each allow. A file that does not parse has none."""
    allows = set()
    with suppress(OcrewError):
        if text and has_rules(path) and (document := parse_file(path, text)):
            for at in permission_paths(document.value):
                rules = flatten(value_at(document.value, at))
                allows.update([(*at, rule.tool, rule.pattern) for rule in rules if rule.action == "allow"])
    return frozenset(allows)


class Leftovers:
    def __init__(self, draft: Draft, root: Path, resolution: Resolution) -> None:
        self.draft, self.root, self.resolution = draft, root, resolution

    @cached_property
    def past_baselines(self) -> list[Baseline]:
        baselines = []
        for data in past_versions(self.root, BASELINE_FILE):
            with suppress(OcrewError):
                baselines.append(parse_baseline(data))
        return baselines

    def once_delivered(self, path: str, allows: frozenset[KeyPath]) -> set[KeyPath]:
        found: set[KeyPath] = set()
        if not allows:
            return found
        for baseline in self.past_baselines:
            found |= allows & allows_in(path, baseline.files.get(path, Record()).text)
        return found

    def is_by_hand(self, update: Update) -> bool:
        """Whether the allows that the file has ahead of the update were typed, not left by a git merge."""
        in_both = allows_in(update.path, update.mine) & allows_in(update.path, update.theirs)
        return not self.once_delivered(update.path, in_both - allows_in(update.path, update.base))

    def settle(self, before: Mapping[str, Record], after: Mapping[str, Record]) -> dict[str, Record]:
        """Report or remove what is left over, and return the records with the allows that are the owner's."""
        records = dict(after)
        contested = {conflict.file for conflict in self.draft.conflicts}
        for path, record in after.items():
            place = record.moved_to or path
            if record.text is not None and has_rules(path) and place not in contested:
                with suppress(OcrewError):
                    records[path] = self.settle_file(path, place, before.get(path, Record()), record)
        return records

    def settle_file(self, path: str, place: str, old: Record, record: Record) -> Record:
        mine = self.draft.text(place)
        if mine == record.text:
            return record._replace(own_allows=()) if record.own_allows else record
        extra = allows_in(place, mine) - allows_in(path, record.text)
        # One that the last render had, and that the merge kept all the same, was written by hand first.
        unknown = extra - set(record.own_allows) - allows_in(path, old.text)
        leftovers = sorted(self.once_delivered(path, unknown))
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
