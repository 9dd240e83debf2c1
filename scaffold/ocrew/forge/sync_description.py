"""The text of a sync pull request, read from the branch so that it covers earlier runs too."""

import hashlib
import os
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path

from ocrew.forge.rollout import Description
from ocrew_sync.core.git import git
from ocrew_sync.planning.draft import Change
from ocrew_sync.planning.effects import effects_of
from ocrew_sync.planning.syncer import Outcome
from ocrew_sync.project.layout import CONFIG_FILES, agent_name
from ocrew_sync.project.tree import read_blobs

CLOSING = (
    "You may push to this branch: sync never overwrites your commits. "
    "Close the pull request to decline, and the same change is not offered again."
)
NO_BLOB = {"000000", "160000"}

Sides = tuple[str | None, str | None]


def describe_branch(clone: Path, base: str, commit: str, outcomes: Mapping[str, Outcome]) -> Description:
    """The fingerprint stays the same while only the base moves on."""
    raw = git(clone, "diff", "--raw", "-z", "--no-renames", "--no-abbrev", f"{base}...{commit}")
    fields = raw.split("\0")[:-1]
    files = {path: _sides(row) for row, path in zip(fields[::2], fields[1::2], strict=True)}
    fingerprint = f"<!-- change {hashlib.sha256(os.fsencode(raw)).hexdigest()[:16]} -->"
    lines = []
    for folder, outcome in outcomes.items():
        if len(outcomes) > 1:
            lines.append(f"# `{folder}/`\n")
        prefix = "" if folder == "." else f"{folder}/"
        own = {path.removeprefix(prefix): sides for path, sides in files.items() if path.startswith(prefix)}
        lines += [*_effects(clone, own), *_left_over(outcome)]
    lines.append(f"<details><summary>Changed files: {len(files)}</summary>\n")
    lines += [f"- `{path}`" for path in files]
    lines += ["\n</details>\n", CLOSING, "", fingerprint]
    return Description("\n".join(lines), fingerprint)


def _sides(row: str) -> Sides:
    old_mode, new_mode, old, new, _ = row.removeprefix(":").split()
    return None if old_mode in NO_BLOB else old, None if new_mode in NO_BLOB else new


def _effects(clone: Path, files: dict[str, Sides]) -> Iterator[str]:
    ruled = {path: sides for path, sides in files.items() if agent_name(path) or path in CONFIG_FILES}
    blobs = read_blobs(clone, [blob for sides in ruled.values() for blob in sides if blob])
    effects = effects_of(
        Change(path, blobs.get(old or ""), blobs.get(new or ""), False) for path, (old, new) in ruled.items()
    )
    yield "## Changes in effect\n"
    if any(effect.widens for effect in effects):
        yield "**This widens what an agent may do.**\n"
    yield from (f"- {effect}" for effect in sorted(effects, key=lambda effect: not effect.widens))
    yield "" if effects else "No permission changes.\n"


def _left_over(outcome: Outcome) -> Iterator[str]:
    if outcome.error:
        yield f"## Not synced\n\n{textwrap.indent(outcome.error, '    ')}\n"
    if outcome.conflicts:
        yield "## Conflicts\n\nYour text stays. Settle these on this branch with `ocrew sync --resolve`.\n"
    for conflict in outcome.conflicts:
        sides = f"{conflict.subject}\nmine:     {conflict.mine}\ntemplate: {conflict.template}"
        yield f"`{conflict.file}:{conflict.line}`\n\n{textwrap.indent(sides, '    ')}\n"
    if outcome.notes:
        yield "\n".join(["## Notes\n", *(f"- `{note.file}`: {note.text}" for note in outcome.notes), ""])
