"""Show what `sync` or `adopt` did, or would do."""

import os
import shlex
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ocrew.file_changes import FileChange, diff_lines, file_changes, file_lines
from ocrew.output import count, paint, print_json, print_table
from ocrew_sync.merging.result import Conflict
from ocrew_sync.planning.digest import Digest, changes_servers, digest_of, rule_lines
from ocrew_sync.planning.effects import Effect, effects_of, widenings_of, without_repeats
from ocrew_sync.planning.outcome import Outcome
from ocrew_sync.planning.proof_records import Proof

STATUS_STYLES = {
    "updated": "green",
    "undone": "green",
    "pending": "yellow",
    "conflict": "red",
    "failed": "red",
}
MOST_LINES_A_SIDE = 8
COLUMNS = 80
# Stands for a space at which a line must not be wrapped.
NO_BREAK = "\0"


class Detail(NamedTuple):
    """What to show. `widenings` are the effects that loosen a rule, and `drift` is the hand-edited files."""

    files: bool = False
    effects: bool = False
    diffs: bool = False
    widenings: bool = True
    drift: bool = False


class Entry(NamedTuple):
    """An outcome without its files' contents, so that a thousand of them take little memory."""

    outcome: Outcome
    files: list[FileChange]
    effects: list[Effect]
    digest: Digest | None


def entry_for(outcome: Outcome, detail: Detail) -> Entry:
    effects = []
    if detail.effects:
        effects = effects_of(outcome.changes)
    elif detail.widenings:
        effects = widenings_of(outcome.changes)
    digest = None
    if outcome.upgrade and outcome.changes:
        is_wanted = detail.effects or outcome.upgrade.changes_template
        if is_wanted or changes_servers(outcome.changes):
            digest = digest_of(outcome.changes)
    return Entry(outcome._replace(changes=()), file_changes(outcome.changes, detail.diffs), effects, digest)


def exit_status(entries: Sequence[Entry], pending_fails: bool = False) -> int:
    return exit_status_of([entry.outcome.status for entry in entries], pending_fails)


def exit_status_of(statuses: Iterable[str], pending_fails: bool) -> int:
    failing = {"conflict", "failed"}
    if pending_fails:
        failing.add("pending")
    return 0 if failing.isdisjoint(statuses) else 1


def entry_as_json(entry: Entry) -> dict[str, Any]:
    outcome = entry.outcome
    versions = None
    if outcome.upgrade:
        versions = {"before": outcome.upgrade.before._asdict(), "after": outcome.upgrade.after._asdict()}
    return {
        "path": outcome.project,
        "status": outcome.status,
        "versions": versions,
        "files": [file.as_json() for file in entry.files],
        "digest": entry.digest._asdict() if entry.digest else None,
        "effects": [effect._asdict() for effect in entry.effects],
        "edited": outcome.edited,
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
    """Projects with the same details are listed together, so a fleet's upgrade is shown once."""
    outcomes_by_details: dict[tuple[str, ...], list[Outcome]] = {}
    for entry in entries:
        details = tuple(_details(entry, detail))
        if details or entry.outcome.conflicts:
            outcomes_by_details.setdefault(details, []).append(entry.outcome)
    for details, outcomes in outcomes_by_details.items():
        projects = ", ".join(outcome.project for outcome in outcomes)
        print(paint(projects, "bold"), *details, sep="\n")
        # Each conflict shows its own project's path, so the conflicts can follow the shared details.
        for outcome in outcomes:
            for conflict in outcome.conflicts:
                print(*_conflict_lines(outcome.project, conflict), sep="\n")
        print()


def print_as_text(entries: Sequence[Entry], detail: Detail) -> None:
    print_details(entries, detail)
    rows = [(entry.outcome.project, entry.outcome.status, _counts(entry, detail)) for entry in entries]
    print_table(("project", "status", "changes"), rows, STATUS_STYLES)
    if len(entries) > 1:
        tally = Counter(entry.outcome.status for entry in entries)
        statuses = ", ".join(f"{number} {status}" for status, number in tally.items())
        print(f"\n{count(len(entries), 'project')}: {statuses}")
    contested = [entry.outcome.project for entry in entries if entry.outcome.conflicts]
    if contested:
        where = shlex.quote(contested[0]) if len(contested) == 1 else "PATH"
        print("\nYour text was kept. Edit it, or settle the conflicts with one of:")
        print(f"  ocrew sync {where} --resolve mine\n  ocrew sync {where} --resolve template")


def _counts(entry: Entry, detail: Detail) -> str:
    outcome = entry.outcome
    parts = []
    if entry.files:
        parts.append(count(len(entry.files), "file"))
    if outcome.conflicts:
        parts.append(count(len(outcome.conflicts), "conflict"))
    if detail.drift and outcome.edited:
        parts.append(f"{len(outcome.edited)} edited by hand")
    if outcome.proof and outcome.proof.declined:
        parts.append(f"{len(outcome.proof.declined)} declined")
    if outcome.commit:
        parts.append(f"commit {outcome.commit[:8]}")
    return ", ".join(parts)


def _details(entry: Entry, detail: Detail) -> Iterator[str]:
    outcome = entry.outcome
    if outcome.error:
        yield _wrapped(f"{outcome.status}: {outcome.error}")
    if outcome.upgrade and entry.digest:
        yield from map(_wrapped, outcome.upgrade.lines() + entry.digest.lines())
    if detail.diffs:
        yield from diff_lines(entry.files)
    elif detail.files:
        yield from file_lines(entry.files)
    for rule in rule_lines(without_repeats(entry.effects), in_full=detail.diffs):
        style = "yellow" if rule.widens or rule.withdrawn else None
        yield paint(_wrapped_rule(rule.text), style)
    if detail.drift and outcome.edited:
        yield _wrapped(f"edited by hand: {', '.join(outcome.edited)}")
    for note in outcome.notes:
        yield _wrapped(f"note: {note.file}: {note.text}")
    if outcome.proof:
        for declined in outcome.proof.declined:
            yield "  " + paint(f"declined: {declined}", "yellow")


def _conflict_lines(project: str, conflict: Conflict) -> Iterator[str]:
    place = os.path.normpath(os.path.join(project, conflict.file))
    yield f"  {paint('conflict', 'red')} {place}:{conflict.line}: {conflict.subject}"
    yield _conflict_side("mine:     ", conflict.mine)
    yield _conflict_side("template: ", conflict.template)


def _conflict_side(label: str, text: str) -> str:
    lines = text.split("\n")
    left_out = len(lines) - MOST_LINES_A_SIDE
    if left_out > 0:
        lines = [*lines[:MOST_LINES_A_SIDE], f"({count(left_out, 'more line')})"]
    lead = f"    {label}"
    line_break = "\n" + " " * len(lead)
    return lead + line_break.join(lines)


def _wrapped_rule(text: str) -> str:
    """Wrap "AGENTS: `PATTERN`, ... CHANGE" without breaking a pattern or the CHANGE."""
    lists, separator, ending = text.rpartition("`, ")
    if not separator:
        lists, separator, ending = text.partition(": ")
    pieces = lists.split("`")
    # Every second piece was between backticks, so it is a pattern.
    pieces[1::2] = [_unbreakable(pattern) for pattern in pieces[1::2]]
    protected = "`".join(pieces) + separator + _unbreakable(ending)
    return _wrapped(protected).replace(NO_BREAK, " ")


def _unbreakable(text: str) -> str:
    return text.replace(" ", NO_BREAK)


def _wrapped(text: str) -> str:
    wrapper = textwrap.TextWrapper(COLUMNS, "  ", "    ", break_long_words=False, break_on_hyphens=False)
    return wrapper.fill(text)
