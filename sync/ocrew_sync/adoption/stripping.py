"""Take the crew's part out of a file that it shares with the owner."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from ocrew_guard.rules.evaluation import Rule
from ocrew_sync.adoption.facts import fact, facts_of, without
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import split_lines
from ocrew_sync.documents.files import parse_file
from ocrew_sync.documents.formatting import is_same_prose
from ocrew_sync.documents.nodes import value_at, without_key
from ocrew_sync.merging.values import MISSING
from ocrew_sync.planning.baseline import Baseline, Record
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.guest.record import Original
from ocrew_sync.planning.proof.placing import list_item
from ocrew_sync.project.layout import has_rules
from ocrew_sync.rendering.files import digest

GUIDE = "AGENTS.md"
EMPTY_FILE = fact((), {})
ROUTER = ("provider", "omniroute")
# What lies between the words of a file: spaces, and the punctuation of JSON and YAML.
GAP = r"""\s"',:{}\[\]*-"""
WORD = re.compile(f"([^{GAP}]+)")
PARAGRAPH_OR_ITEM = re.compile(r"(?<=\n)(?=[-*+] )|(?<=\n\n)")


def facts_in(path: str, text: str | None) -> set[str]:
    if not text:
        return set()
    document = parse_file(path, text)
    if document is None or not isinstance(document.value, dict):
        return set()
    return set(facts_of(document.value))


def synced_facts(path: str, record: Record, baseline: Baseline) -> set[str]:
    """The template's facts in a file, and the denies that sync placed there."""
    facts = facts_in(path, record.merge_base or record.text)
    for placed in baseline.placed:
        if placed.file == path:
            facts.add(fact((*placed.at, placed.written_pattern), "deny"))
            facts.add(fact(placed.at, [list_item(Rule(placed.tool, placed.written_pattern, "deny"))]))
    return facts


def strip_facts(draft: Draft, path: str, crews: Collection[str], had: Collection[str]) -> None:
    document = draft.document(path)
    if document is None or not isinstance(document.value, dict):
        return
    value = document.value
    if _is_crews_router(value, had):
        value = without_key(value, ROUTER)
        crews = {*crews, fact(ROUTER[:1], {})}
    rest = without(value, crews, had)
    if rest is MISSING:
        rest = {}
    draft.write_value(document, rest)


def _is_crews_router(config: dict[str, Any], had: Collection[str]) -> bool:
    """`ocrew router` changes this provider's numbers, so it is not enough to take out the template's."""
    is_locked = value_at(config, (*ROUTER, "options", "baseURL")) == "ocrew-guard-not-loaded"
    models = value_at(config, (*ROUTER, "models")) or ()
    was_there = any(ROUTER[1] in one for one in had)
    return is_locked and not was_there and all(name.startswith("agent-") for name in models)


def without_crews_prose(mine: str, crews: str) -> str:
    """The text without the crew's section, even if it was reformatted. What the owner added to it stays."""
    body = crews.partition("\n\n")[2]
    heading = body.partition("\n")[0] + "\n"
    before, found, section = mine.rpartition(heading)
    if not found:
        before, section = "", mine
    crews_parts = PARAGRAPH_OR_ITEM.split(body)
    crews_lines = set(split_lines(body)) - {"\n"}
    kept = ""
    for part in PARAGRAPH_OR_ITEM.split(section):
        if any(is_same_prose(part, one) for one in crews_parts):
            continue
        kept += "".join(line for line in split_lines(part) if line not in crews_lines)
    if kept.strip():
        return before + kept.lstrip("\n")
    if before.endswith("\n\n"):
        return before.removesuffix("\n")  # the empty line that was put before the section
    return before


def gaps_between(stripped: str, original: str) -> dict[str, str] | None:
    """The original's gaps where they differ, by position. None if the two have different words."""
    # Splitting gives a gap at each even position, and a word at each odd one.
    ours, theirs = WORD.split(stripped), WORD.split(original)
    if ours[1::2] != theirs[1::2]:
        return None
    gaps = {}
    for position in range(0, len(ours), 2):
        if ours[position] != theirs[position]:
            gaps[str(position)] = theirs[position]
    return gaps


def means_the_same(path: str, stripped: str, original: str) -> bool:
    """Whether the two differ in layout alone."""
    if gaps_between(stripped, original) is None:
        return False
    if not has_rules(path):
        return stripped.split() == original.split()
    with suppress(OcrewError):
        return facts_in(path, stripped) - {EMPTY_FILE} == facts_in(path, original) - {EMPTY_FILE}
    return False


def text_digest(text: str) -> str:
    return digest(text.encode(errors="replace"))[:16]


def with_original_gaps(stripped: str, original: Original) -> str:
    if text_digest(stripped) != original.digest:
        return stripped
    parts = WORD.split(stripped)
    return "".join(original.gaps.get(str(position), part) for position, part in enumerate(parts))
