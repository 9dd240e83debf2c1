"""Show what `sync` or `adopt` did, or would do."""

import os
import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ocrew.output import count, paint, print_json, print_table
from ocrew_sync.core.text import decode, split_lines
from ocrew_sync.merging.result import Conflict
from ocrew_sync.planning.baseline import BASELINE_FILE
from ocrew_sync.planning.draft import Change
from ocrew_sync.planning.effects import Effect, effects_of, widenings_of
from ocrew_sync.planning.proof_records import Proof
from ocrew_sync.planning.syncer import Outcome

STATUS_STYLES = {
    "updated": "green",
    "undone": "green",
    "pending": "yellow",
    "conflict": "red",
    "failed": "red",
}
DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
MOST_LINES_A_SIDE = 8
MOST_FILES_LISTED = 20


class Detail(NamedTuple):
    files: bool = False
    effects: bool = False
    diffs: bool = False
    widenings: bool = True


class Entry(NamedTuple):
    """An outcome without its files' contents, so that a thousand of them take little memory."""

    outcome: Outcome
    files: list[dict[str, str]]
    effects: list[Effect]


def entry_for(outcome: Outcome, detail: Detail) -> Entry:
    files = [
        {"path": change.path, "change": _kind(change), **({"diff": _diff(change)} if detail.diffs else {})}
        for change in outcome.changes
        if change.path != BASELINE_FILE or len(outcome.changes) == 1
    ]
    effects = (
        effects_of(outcome.changes)
        if detail.effects
        else widenings_of(outcome.changes)
        if detail.widenings
        else []
    )
    return Entry(outcome._replace(changes=()), files, effects)


def _kind(change: Change) -> str:
    return "added" if change.before is None else "removed" if change.after is None else "changed"


def _diff(change: Change) -> str:
    from difflib import unified_diff

    if change.path == BASELINE_FILE:
        return ""
    before, after = (split_lines(decode(data or b"")) for data in (change.before, change.after))
    lines = unified_diff(before, after, f"a/{change.path}", f"b/{change.path}")
    return "".join(line if line.endswith("\n") else line + "\n" for line in lines)


def exit_status(entries: Sequence[Entry], pending_fails: bool = False) -> int:
    failing = {"conflict", "failed", "pending"} if pending_fails else {"conflict", "failed"}
    return int(any(entry.outcome.status in failing for entry in entries))


def entry_as_json(entry: Entry) -> dict[str, Any]:
    outcome = entry.outcome
    return {
        "path": outcome.project,
        "status": outcome.status,
        "files": entry.files,
        "effects": [effect._asdict() for effect in entry.effects],
        "conflicts": [conflict._asdict() for conflict in outcome.conflicts],
        "notes": [note._asdict() for note in outcome.notes],
        "error": outcome.error,
        "commit": outcome.commit,
        "proof": _proof_as_json(outcome.proof) if outcome.proof else None,
    }


def _proof_as_json(proof: Proof) -> dict[str, Any]:
    return proof._asdict() | {
        "holds": proof.holds,
        "breaches": [breach._asdict() for breach in proof.breaches],
        "declined": [declined._asdict() for declined in proof.declined],
    }


def print_as_json(entries: Sequence[Entry]) -> None:
    summary = Counter(entry.outcome.status for entry in entries)
    print_json({"projects": list(map(entry_as_json, entries)), "summary": summary})


def print_details(entries: Sequence[Entry], detail: Detail) -> None:
    for entry in entries:
        if lines := list(_details(entry, detail)):
            print(paint(entry.outcome.project, "bold"), *lines, "", sep="\n")


def print_as_text(entries: Sequence[Entry], detail: Detail) -> None:
    print_details(entries, detail)
    rows = [(entry.outcome.project, entry.outcome.status, _summary(entry)) for entry in entries]
    print_table(("project", "status", "changes"), rows, STATUS_STYLES)
    if len(entries) > 1:
        tally = Counter(entry.outcome.status for entry in entries)
        print(
            f"\n{count(len(entries), 'project')}: "
            + ", ".join(f"{n} {status}" for status, n in tally.items())
        )
    contested = [entry.outcome.project for entry in entries if entry.outcome.conflicts]
    if contested:
        where = shlex.quote(contested[0]) if len(contested) == 1 else "PATH"
        print("\nYour text was kept. Edit it, or settle the conflicts with one of:")
        print(f"  ocrew sync {where} --resolve mine\n  ocrew sync {where} --resolve template")


def _summary(entry: Entry) -> str:
    outcome = entry.outcome
    parts = [count(len(entry.files), "file")] if entry.files else []
    parts += [count(len(outcome.conflicts), "conflict")] if outcome.conflicts else []
    if outcome.proof and outcome.proof.declined:
        parts.append(f"{len(outcome.proof.declined)} declined")
    parts += [f"commit {outcome.commit[:8]}"] if outcome.commit else []
    return ", ".join(parts)


def _details(entry: Entry, detail: Detail) -> Iterator[str]:
    outcome = entry.outcome
    if outcome.error:
        yield _wrapped(f"{outcome.status}: {outcome.error}")
    if detail.diffs:
        for line in split_lines("".join(file["diff"] for file in entry.files)):
            yield paint(line[:-1], DIFF_STYLES.get(line[0]))
    elif detail.files:
        yield from _file_lines(entry.files)
    for effect in entry.effects:
        yield "  " + paint(str(effect), "yellow" if effect.widens or effect.withdrawn else None)
    for note in outcome.notes:
        yield _wrapped(f"note: {note.file}: {note.text}")
    for declined in outcome.proof.declined if outcome.proof else ():
        yield "  " + paint(f"declined: {declined}", "yellow")
    for conflict in outcome.conflicts:
        yield from _conflict_lines(outcome.project, conflict)


def _file_lines(files: list[dict[str, str]]) -> Iterator[str]:
    """A long list of added or removed files is given by folder; the owner's files are always named."""
    is_long = len(files) > MOST_FILES_LISTED
    folders: Counter[tuple[str, str]] = Counter()
    for file in files:
        if is_long and file["change"] != "changed" and "/" in file["path"]:
            folders[file["change"], file["path"].partition("/")[0]] += 1
        else:
            yield f"  {file['change']:8}{file['path']}"
    for (change, folder), number in folders.items():
        yield f"  {change:8}{count(number, 'file')} in {folder}/"


def _conflict_lines(project: str, conflict: Conflict) -> Iterator[str]:
    place = os.path.normpath(os.path.join(project, conflict.file))
    yield f"  {paint('conflict', 'red')} {place}:{conflict.line}: {conflict.subject}"
    for label, text in (("mine:     ", conflict.mine), ("template: ", conflict.template)):
        lines = text.split("\n")
        if len(lines) > MOST_LINES_A_SIDE:
            lines[MOST_LINES_A_SIDE:] = [f"({count(len(lines) - MOST_LINES_A_SIDE, 'more line')})"]
        yield f"    {label}" + f"\n    {' ' * len(label)}".join(lines)


def _wrapped(text: str) -> str:
    return textwrap.fill(
        text,
        80,
        initial_indent="  ",
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )
