"""Record, as the crew is adopted, what `ocrew remove` will need to know about the owner's files."""

from contextlib import suppress

from ocrew_sync.adoption import stripping
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import decode
from ocrew_sync.planning.baseline import Baseline, Record
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.guest.record import Adoption, Original


def record_originals(draft: Draft, baseline: Baseline) -> Adoption:
    records = {record.moved_to or path: record for path, record in baseline.files.items()}
    originals, added = {}, {}
    for path in sorted(draft.changes):
        record, before = records.get(path, Record()), draft.original(path)
        if path == draft.answers_file or record.sha256 or (before is None and not record.text):
            continue
        with suppress(OcrewError):  # A file that did not parse was replaced, and a copy kept.
            owners = stripping.facts_in(path, decode(before or b""))
            synced = stripping.synced_facts(path, record, baseline)
            beyond = stripping.facts_in(path, draft.text(path)) - synced - owners
            if beyond:
                added[path] = tuple(sorted(beyond))
            if before is not None:
                # Removal drops maps and lists that end up empty, so it must know the owner's empty ones.
                empty = {one for one in owners if one.endswith(("{}]", "[]]"))}
                had = (owners & synced) | empty
                originals[path] = _original(draft, path, record, synced | beyond, had)
    # A file of the owner's that happens to equal the template's is not changed, but must survive removal.
    for path, record in records.items():
        if record.text and path not in draft.changes and draft.original(path) is not None:
            originals[path] = Original(tuple(sorted(stripping.facts_in(path, record.text))))
    return Adoption(knows_originals=True, originals=originals, added=added)


def _original(draft: Draft, path: str, record: Record, crews: set[str], had: set[str]) -> Original:
    """Try the removal, and note how its result differs from the file as it is now."""
    trial = Draft(draft.files)
    trial.write(path, draft.read(path))
    if path == stripping.GUIDE:
        trial.write_text(path, stripping.without_crews_prose(trial.text(path) or "", record.text or ""))
    else:
        stripping.strip_facts(trial, path, crews, had)
    stripped = trial.text(path) or ""
    gaps = stripping.gaps_between(stripped, decode(draft.original(path) or b""))
    if not gaps:
        return Original(tuple(sorted(had)))
    return Original(tuple(sorted(had)), stripping.text_digest(stripped), gaps)
