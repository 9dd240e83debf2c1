"""Two configs in one folder, and two agent files for one name."""

import os
from collections.abc import Hashable, Iterator

from ocrew_sync.checks.catalog import Finding, Place, found
from ocrew_sync.checks.project import Project
from ocrew_sync.permissions.source_file import Source


def check_twins(project: Project) -> Iterator[Finding]:
    root = project.sources.root
    holders: dict[Hashable, Source] = {}
    for source in project.sources.files:
        if not source.own:
            continue
        slots = _slots_of(source)
        first = next((holders[slot] for slot in slots if slot in holders), source)
        holders.update(dict.fromkeys(slots, first))
        if first is source or os.path.realpath(root / first.path) == os.path.realpath(root / source.path):
            continue
        place = Place(str(source.path))
        if source.kind == "config":
            message = f"OpenCode merges this file with {first.path}, and this one wins."
            yield found("defined-twice", place, message, "Keep one config.", "note")
        else:
            message = f"{first.path} has the same name. OpenCode 1 reads only one of the two."
            yield found("defined-twice", place, message, "Keep one file.")


def _slots_of(source: Source) -> list[Hashable]:
    if source.kind == "config":
        return [("folder", source.path.parent)]
    return [("file name", source.name), ("agent name", str(source.value.get("name", source.name)))]
