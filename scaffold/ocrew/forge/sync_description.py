"""The text of a sync pull request, read from the branch so that it covers earlier runs too."""

import hashlib
import os
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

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
NO_BLOB = {"000000", "160000"}

Sides = tuple[str | None, str | None]


def branch_changes(clone: Path, base: str, commit: str) -> tuple[dict[str, Sides], str]:
    """Each changed file's two blobs, and a fingerprint that stays the same while only the base moves on."""
    raw = git(clone, "diff", "--raw", "-z", "--no-renames", "--no-abbrev", f"{base}...{commit}")
    fields = raw.split("\0")[:-1]
    files = {path: _sides(row) for row, path in zip(fields[::2], fields[1::2], strict=True)}
    return files, f"<!-- change {hashlib.sha256(os.fsencode(raw)).hexdigest()[:16]} -->"


def describe_branch(
    clone: Path, base: str, commit: str, outcomes: Mapping[str, Outcome], message: str | None
) -> Description:
    """`message` is the one that a run chose."""
    files, fingerprint = branch_changes(clone, base, commit)
    lines, upgrades = [], []
    for folder, outcome in outcomes.items():
        if len(outcomes) > 1:
            lines.append(f"# `{folder}/`\n")
        prefix = "" if folder == "." else f"{folder}/"
        changes = _changes_under(clone, prefix, files)
        if outcome.upgrade and changes:
            upgrades.append(_counted_from(base, clone, prefix, outcome.upgrade))
            lines += ["## Summary\n", *_bullets(upgrades[-1].lines() + digest_of(changes).lines()), ""]
        lines += [*_effects(changes), *left_over(outcome)]
    lines.append(f"<details><summary>Changed files: {len(files)}</summary>\n")
    lines += [f"- `{path}`" for path in files]
    lines += ["\n</details>\n", CLOSING, "", fingerprint]
    title = opening(upgrades, message).partition("\n")[0]
    return Description("\n".join(lines), fingerprint, title)


def _sides(row: str) -> Sides:
    old_mode, new_mode, old, new, _ = row.removeprefix(":").split()
    return None if old_mode in NO_BLOB else old, None if new_mode in NO_BLOB else new


def _changes_under(clone: Path, prefix: str, files: dict[str, Sides]) -> list[Change]:
    own = {path.removeprefix(prefix): sides for path, sides in files.items() if path.startswith(prefix)}
    blobs = read_blobs(clone, [blob for sides in own.values() for blob in sides if blob])
    return [Change(path, blobs.get(old or ""), blobs.get(new or "")) for path, (old, new) in own.items()]


def _counted_from(base: str, clone: Path, prefix: str, upgrade: Upgrade) -> Upgrade:
    """This run may have started from what an earlier one left on the branch."""
    with suppress(OcrewError):
        stored = read_stored(Draft(Tree(clone, list_blobs(clone, base), prefix)), clone / prefix)
        return upgrade._replace(before=stored.versions)
    return upgrade


def _bullets(items: Sequence[str]) -> list[str]:
    return [f"- {item}" for item in items]


def _effects(changes: list[Change]) -> Iterator[str]:
    rules = rule_lines(without_repeats(effects_of(changes)), in_full=True)
    yield "## Changes in effect\n"
    if any(rule.widens for rule in rules):
        yield "**This widens what an agent may do.**\n"
    yield from _bullets([rule.text for rule in rules])
    yield "" if rules else "No permission changes.\n"


def left_over(outcome: Outcome) -> Iterator[str]:
    if outcome.error:
        yield f"## Not synced\n\n{textwrap.indent(outcome.error, '    ')}\n"
    if outcome.conflicts:
        yield "## Conflicts\n\nYour text stays. Settle these on this branch with `ocrew sync --resolve`.\n"
    for conflict in outcome.conflicts:
        sides = f"{conflict.subject}\nmine:     {conflict.mine}\ntemplate: {conflict.template}"
        yield f"`{conflict.file}:{conflict.line}`\n\n{textwrap.indent(sides, '    ')}\n"
    if outcome.notes:
        yield "\n".join(["## Notes\n", *(f"- `{note.file}`: {note.text}" for note in outcome.notes), ""])
