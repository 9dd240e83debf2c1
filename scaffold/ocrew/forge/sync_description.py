"""The text of a sync pull request, read from the branch so that it covers earlier runs too."""

import hashlib
import os
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ocrew.forge.rollout import Description
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import git
from ocrew_sync.planning.digest import digest_of, rule_lines
from ocrew_sync.planning.draft import Change, Draft
from ocrew_sync.planning.effects import effects_of, without_repeats
from ocrew_sync.planning.outcome import Outcome
from ocrew_sync.planning.stored import read_stored
from ocrew_sync.planning.versions import Upgrade
from ocrew_sync.project.tree import Tree, list_blobs, read_blobs
from ocrew_sync.writing.message import opening

CLOSING = (
    "You may push to this branch: sync never overwrites your commits. "
    "Close the pull request to decline, and the same change is not offered again."
)
# Git's modes for a path that does not exist, and for a submodule.
MODES_WITHOUT_BLOB = ("000000", "160000")


class ChangedFile(NamedTuple):
    """A blob's id is empty on the side that has no such file."""

    path: str
    old_blob: str
    new_blob: str


def branch_changes(clone: Path, base: str, commit: str) -> tuple[list[ChangedFile], str]:
    """The changed files, and a fingerprint that stays the same while only the base moves on."""
    raw = git(clone, "diff", "--raw", "-z", "--no-renames", "--no-abbrev", f"{base}...{commit}")
    fields = raw.split("\0")[:-1]
    files = []
    for row, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_blob, new_blob, _status = row.removeprefix(":").split()
        if old_mode in MODES_WITHOUT_BLOB:
            old_blob = ""
        if new_mode in MODES_WITHOUT_BLOB:
            new_blob = ""
        files.append(ChangedFile(path, old_blob, new_blob))
    return files, f"<!-- change {hashlib.sha256(os.fsencode(raw)).hexdigest()[:16]} -->"


def describe_branch(
    clone: Path, base: str, commit: str, outcomes: Mapping[str, Outcome], message: str | None
) -> Description:
    """`message` is the commit message that was given for this run, if any."""
    files, fingerprint = branch_changes(clone, base, commit)
    lines = []
    upgrades = []
    for folder, outcome in outcomes.items():
        if len(outcomes) > 1:
            lines.append(f"# `{folder}/`\n")
        prefix = "" if folder == "." else f"{folder}/"
        changes = _changes_under(clone, prefix, files)
        if outcome.upgrade and changes:
            upgrade = _counted_from(base, clone, prefix, outcome.upgrade)
            upgrades.append(upgrade)
            lines += ["## Summary\n", *_bullets(upgrade.lines() + digest_of(changes).lines()), ""]
        lines += _effects(changes)
        lines += problems_and_notes(outcome)
    lines.append(f"<details><summary>Changed files: {len(files)}</summary>\n")
    lines += _bullets(f"`{file.path}`" for file in files)
    lines += ["\n</details>\n", CLOSING, "", fingerprint]
    title = opening(upgrades, message).partition("\n")[0]
    return Description("\n".join(lines), fingerprint, title)


def _changes_under(clone: Path, prefix: str, files: list[ChangedFile]) -> list[Change]:
    inside = [file for file in files if file.path.startswith(prefix)]
    ids: list[str] = []
    for file in inside:
        ids += filter(None, (file.old_blob, file.new_blob))
    contents = read_blobs(clone, ids)
    changes = []
    for path, old_blob, new_blob in inside:
        changes.append(Change(path.removeprefix(prefix), contents.get(old_blob), contents.get(new_blob)))
    return changes


def _counted_from(base: str, clone: Path, prefix: str, upgrade: Upgrade) -> Upgrade:
    """The upgrade since the base. This run may have started later, from an earlier run's commit."""
    with suppress(OcrewError):
        stored = read_stored(Draft(Tree(clone, list_blobs(clone, base), prefix)), clone / prefix)
        return upgrade._replace(before=stored.versions)
    return upgrade


def _bullets(items: Iterable[str]) -> list[str]:
    return [f"- {item}" for item in items]


def _effects(changes: list[Change]) -> Iterator[str]:
    rules = rule_lines(without_repeats(effects_of(changes)), in_full=True)
    yield "## Changes in effect\n"
    if any(rule.widens for rule in rules):
        yield "**This widens what an agent may do.**\n"
    if rules:
        yield from _bullets(rule.text for rule in rules)
        yield ""
    else:
        yield "No permission changes.\n"


def problems_and_notes(outcome: Outcome) -> Iterator[str]:
    if outcome.error:
        yield f"## Not synced\n\n{textwrap.indent(outcome.error, '    ')}\n"
    if outcome.conflicts:
        yield "## Conflicts\n\nYour text stays. Settle these on this branch with `ocrew sync --resolve`.\n"
    for conflict in outcome.conflicts:
        sides = f"{conflict.subject}\nmine:     {conflict.mine}\ntemplate: {conflict.template}"
        yield f"`{conflict.file}:{conflict.line}`\n\n{textwrap.indent(sides, '    ')}\n"
    if outcome.notes:
        yield "## Notes\n"
        yield from _bullets(f"`{note.file}`: {note.text}" for note in outcome.notes)
        yield ""
