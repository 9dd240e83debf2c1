"""Work out what a project's proof has to show."""

from collections.abc import Mapping
from contextlib import suppress

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.nodes import value_at
from ocrew_sync.permissions.rules import flatten
from ocrew_sync.planning.baseline import Baseline, Record
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.proof.evaluation import Role
from ocrew_sync.planning.proof.promises import house_of, template_promises
from ocrew_sync.planning.proof.settling import Claim
from ocrew_sync.planning.proof_records import PROJECT_WIDE
from ocrew_sync.project.layout import CONFIG_FILE, has_rules
from ocrew_sync.rendering.files import Render


def claim_for(render: Render, baseline: Baseline) -> Claim:
    """The template's denies are taken from the render, so that no stale record can hide one."""
    roles = {}
    for path, file in render.files.items():
        record = baseline.files.get(path)
        if record is None or record.is_owners or file.kind == "seeded" or not has_rules(path):
            continue
        for name, promises in template_promises(path, file.text).items():
            if name not in baseline.owners_agents:
                roles[name] = Role(name, record.moved_to or path, promises)
    return Claim(roles, house_of(render.house_rules), baseline.declined, baseline.placed)


def agents_left_to_owner(draft: Draft, records: Mapping[str, Record]) -> tuple[str, ...]:
    """Adoption leaves OpenCode's own agents as they were, so they never get most of the template's rules."""
    record = records.get(CONFIG_FILE)
    found = []
    with suppress(OcrewError):
        if record and record.text:
            config = draft.value(record.moved_to or CONFIG_FILE)
            for name, promises in template_promises(CONFIG_FILE, record.text).items():
                at = ("permission",) if name == PROJECT_WIDE else ("agent", name, "permission")
                present = set(flatten(value_at(config, at))).intersection(promises.rules)
                if 2 * len(present) < len(promises.rules):
                    found.append(name)
    return tuple(found)
