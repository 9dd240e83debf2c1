"""Prove a draft. A deny that fails is put where it wins, declined by a person, or reported as a conflict."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ocrew_guard.rules.evaluation import Rule
from ocrew_sync.core.text import decode
from ocrew_sync.documents.spelling import yaml_text
from ocrew_sync.merging.result import Conflict, Note, Side
from ocrew_sync.permissions.source_file import Source
from ocrew_sync.planning.baseline import LOCAL_DECLINED_FILE, format_declined, parse_declined
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.proof.breaches import as_breach, conflict_of
from ocrew_sync.planning.proof.evaluation import Evaluation, Evaluator, Failure, Role, is_personal
from ocrew_sync.planning.proof.promises import HousePromises
from ocrew_sync.planning.proof.repairs import Repairs, has_deny, is_delivered
from ocrew_sync.planning.proof_records import PROJECT_WIDE, Declined, DenyKey, Placed, Proof
from ocrew_sync.planning.resolution import Resolution
from ocrew_sync.project.layout import CONFIG_FILE, agent_name

MOST_PATTERNS_IN_A_NOTE = 4


class Claim(NamedTuple):
    """What is to be proved, and what earlier runs settled."""

    roles: Mapping[str, Role]
    house: HousePromises
    declined: tuple[Declined, ...] = ()
    placed: tuple[Placed, ...] = ()


class Settlement:
    def __init__(self, evaluator: Evaluator, draft: Draft, root: Path, claim: Claim, resolution: Resolution):
        self.draft, self.claim, self.resolution = draft, claim, resolution
        self.evaluate = partial(evaluator.evaluate, draft, root, claim.roles, claim.house)
        self.repairs = Repairs(draft, claim.placed)
        self.placed_before = {(one.agent, one.tool, one.pattern) for one in claim.placed}
        self.contested_files = {conflict.file for conflict in draft.conflicts}
        data = draft.read(LOCAL_DECLINED_FILE)
        self.declined_here = parse_declined(decode(data)) if data else ()
        self.shared, self.personal = _by_deny(claim.declined), _by_deny(self.declined_here)

    def settle(self) -> Claim:
        """Change the draft, give it its proof, and return the claim for the next run."""
        self.withdraw_placed()
        evaluation = self.repair(self.evaluate())
        shared: set[Declined] = set()
        personal: set[Declined] = set()
        breaches = []
        for failure in evaluation.failures:
            choices = self.declines_of(failure)
            if not choices and self.side_for(failure) == "mine":
                choices = [failure.as_declined()]
            if not choices:
                breaches.append(failure)
            for choice in choices:
                if _has_personal_part(failure) and choice not in self.shared.get(failure.key, ()):
                    personal.add(choice)
                else:
                    shared.add(choice)
        self.report(breaches, evaluation.unreadable)
        if self.draft.conflicts:
            # A broken file hides what it lets through, and mending it must not ask everything again.
            shared.update(self.claim.declined)
        if not personal.issubset(self.declined_here):
            self.draft.write_text(LOCAL_DECLINED_FILE, format_declined(personal.union(self.declined_here)))
        self.draft.proof = Proof(
            agents=len(evaluation.denies.keys() - {PROJECT_WIDE}),
            denies=sum(evaluation.denies.values()),
            breaches=tuple(map(as_breach, breaches)),
            declined=tuple(sorted(shared | personal)),
            unreadable=tuple(str(source.path) for source in evaluation.unreadable),
        )
        return self.claim._replace(declined=tuple(sorted(shared)), placed=tuple(self.repairs.placed))

    def withdraw_placed(self) -> None:
        # A role goes by its own name, and by the one that the owner gave its file.
        roles = {agent_name(role.file) or name: role for name, role in self.claim.roles.items()}
        roles.update(self.claim.roles)
        for placed in self.claim.placed:
            role = roles.get(placed.agent)
            key = placed.tool, placed.pattern
            names = [placed.agent, role.name] if role else [placed.agent]
            is_promised = key in self.claim.house.promises_for(names).by_key
            if not is_promised and not (role and key in role.promises.by_key):
                self.repairs.withdraw(placed)
            elif self.draft.files.look(placed.file) is None:
                del self.repairs.placed[placed]

    def repair(self, evaluation: Evaluation) -> Evaluation:
        if not evaluation.failures:
            return evaluation
        unasked = partial(self.repairs.place, keep_narrower=True)
        forced = partial(self.repairs.place, keep_narrower=False)
        # Each step is for what the one before could not mend.
        steps: list[tuple[Callable[[Failure], bool], Callable[[Sequence[Failure]], None]]] = [
            (self.needs_no_asking, unasked),
            (self.is_overruled, forced),
            (self.is_overruled, forced),
            (self.is_overruled, self.repairs.unpin),
            (self.is_overruled, partial(forced, respell=True)),
            (self.is_overruled, self.repairs.respell_pins),
        ]
        for applies, step in steps:
            failures = [one for one in evaluation.failures if not self.declines_of(one) and applies(one)]
            before = dict(self.draft.changes)
            step(failures)
            changed = [path for path, change in self.draft.changes.items() if before.get(path) != change]
            if before != self.draft.changes:
                evaluation = self.evaluate()
            for path in changed:
                if step is unasked:
                    self.note_placing(path, failures)
                elif self.draft.original(path) is not None:
                    self.draft.keep_copy(path)
        return evaluation

    def note_placing(self, path: str, failures: list[Failure]) -> None:
        moved: dict[str, None] = {}
        for failure in failures:
            spot = self.repairs.spot_for(failure)
            if spot and spot.file == path:
                moved[f"`{_subject(failure.deny)}`"] = None
        patterns = list(moved)
        if len(patterns) > MOST_PATTERNS_IN_A_NOTE:
            patterns[MOST_PATTERNS_IN_A_NOTE:] = [f"and {len(patterns) - MOST_PATTERNS_IN_A_NOTE} more"]
        text = f"these denies now follow your broader allows, so that they hold: {', '.join(patterns)}"
        self.draft.notes.append(Note(path, text))

    def needs_no_asking(self, failure: Failure) -> bool:
        """A deny may move past a broader allow, and a house deny may enter a file that never had it."""
        deny, holder = failure.deny, failure.holder
        if failure.is_contradicted or failure.leak.promise.is_default or (holder and not holder.source.own):
            return False
        if failure.leak.rule.file in self.contested_files:
            return False
        if holder and has_deny(holder, deny, failure.major):
            return True
        if failure.key in self.placed_before:
            return False
        is_in_crews_file = failure.role is not None and (holder is None or is_delivered(holder, failure))
        return failure.leak.promise.origin == "house" and not is_in_crews_file

    def is_overruled(self, failure: Failure) -> bool:
        return self.side_for(failure) == "template"

    def side_for(self, failure: Failure) -> Side | None:
        files = (one.file for one in failure.agent.definitions)
        return self.resolution.side_for(failure.leak.rule.file or CONFIG_FILE, *files)

    def declines_of(self, failure: Failure) -> list[Declined]:
        choices = self.shared.get(failure.key, [])
        if _has_personal_part(failure):
            choices = choices + self.personal.get(failure.key, [])
        return [choice for choice in choices if choice.covers(failure.as_declined())]

    def report(self, breaches: list[Failure], unreadable: list[Source]) -> None:
        """One conflict for each rule that leaks, unless the merge has reported that line already."""
        reported = {(conflict.file, conflict.line) for conflict in self.draft.conflicts}
        if unreadable:
            self.report_unreadable(unreadable)
            return
        denies: dict[Conflict, dict[str, None]] = {}
        for failure in breaches:
            conflict = conflict_of(failure)
            if (conflict.file, conflict.line) not in reported:
                denies.setdefault(conflict, {})[_deny_as_yaml(failure)] = None
        for conflict, lines in denies.items():
            self.draft.conflicts.append(conflict._replace(template="\n".join(lines)))

    def report_unreadable(self, sources: list[Source]) -> None:
        reported = {conflict.file for conflict in self.draft.conflicts if conflict.subject == "unreadable"}
        for source in sources:
            if source.error and str(source.path) not in reported:
                wanted = "a file in which the denies can be checked"
                line, cause = source.error.line or 1, source.error.cause
                self.draft.conflicts.append(Conflict(str(source.path), line, "unreadable", cause, wanted))


def _deny_as_yaml(failure: Failure) -> str:
    text = f"{yaml_text(failure.deny.pattern)}: deny"
    if failure.leaking_tool == failure.deny.tool:
        return text
    return f"{yaml_text(failure.deny.tool)}: {text}"


def _subject(deny: Rule) -> str:
    return deny.tool if deny.pattern == "*" else deny.pattern


def _by_deny(declined: Iterable[Declined]) -> dict[DenyKey, list[Declined]]:
    found: dict[DenyKey, list[Declined]] = {}
    for one in declined:
        found.setdefault((one.agent, one.tool, one.pattern), []).append(one)
    return found


def _has_personal_part(failure: Failure) -> bool:
    """Whether the person's own configuration has a part in it, so that teammates may not have the leak."""
    files = [failure.leak.rule.file or "", *(one.file for one in failure.agent.definitions)]
    return any(map(is_personal, files))
