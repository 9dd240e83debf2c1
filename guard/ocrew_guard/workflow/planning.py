"""crew_plan: record or revise the plan, once it has passed every check."""

from __future__ import annotations

import os
from collections import Counter
from typing import NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core.duties import PERSONAL_AGENTS
from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.core.wording import one_line
from ocrew_guard.ledger.board import Board, Session
from ocrew_guard.ledger.workflow_events import (
    Assignment,
    BallotOpened,
    ChecksByHand,
    Plan,
    Planned,
    Published,
)
from ocrew_guard.policy import claims, freeze
from ocrew_guard.rules.rulebook import Rulebook
from ocrew_guard.workflow import (
    budget,
    conversations,
    documents,
    forge_link,
    plan_checks,
    planfile,
    task_graph,
)
from ocrew_guard.workflow.plan_arguments import PlanArguments
from ocrew_guard.workflow.slash_commands import PLAN

MOST_TASKS = 200
PROBLEMS_SHOWN = 10


class Draft(NamedTuple):
    plan: Plan
    tasks: list[Assignment]
    file_text: str = ""  # before this call


class Standing(NamedTuple):
    """How far a draft's tasks have come."""

    done: set[str]
    waiting: list[Assignment]  # neither done nor running


def crew_plan(project: Project, actor: Actor, args: PlanArguments, rulebook: Rulebook | None) -> str:
    if actor.parent or actor.role in PERSONAL_AGENTS:
        raise Refusal(f"Only the {project.settings.lead} plans. Say what should change in your report.")
    with ledger.transaction(project) as tx:
        reply = "Recorded."
        if not args.only_adds_checks():
            reply = _record(tx, actor, args, rulebook)
        if args.by_hand:
            tx.append(ChecksByHand([one_line(check) for check in args.by_hand]))
    return reply


def _record(tx: ledger.Transaction, actor: Actor, args: PlanArguments, rulebook: Rulebook | None) -> str:
    project, state, duties = tx.project, tx.state, tx.project.settings.duties
    board = state.board(project.worktree)
    draft = _starting_point(project, board, args)
    same_plan = draft.plan.id == board.plan_id
    conversation = state.session(actor.session)
    is_epic = conversation.command == PLAN
    if not (same_plan or is_epic or args.load):
        _require_nothing_under_way(board, conversation)
    draft = _revised(project, draft, args)

    kept = board if same_plan else Board()  # a new plan takes over no task and no ballot
    marked_done = [change.id for change in args.tasks if change.done]
    done, waiting = _standing(kept, draft, marked_done)
    owners = [task.owner for task in waiting]
    slots = budget.slots_needed(duties, owners + _voters(kept, args))
    unit = conversations.unit_for(state, project.worktree, actor.session, same_plan)
    limits = budget.of(project.settings, state.unit(unit))
    staying = {task.id: task for task in draft.tasks if same_plan and task.id not in marked_done}
    changed = _changed_tasks(board, staying)

    problems = plan_checks.of_plan(draft.plan, args.design_given(), is_epic)
    for task in draft.tasks:
        problems += plan_checks.of_task(project, task)
    if rulebook:
        problems += plan_checks.of_owners(project, rulebook, waiting)
    problems += task_graph.problems(duties, draft.tasks, done, draft.plan.strategy or "serial")
    problems += plan_checks.of_changed_tasks(state, project.worktree, changed, same_plan)
    problems += plan_checks.of_ballots(kept, args.ballots)
    if args.ballots or any(task.id not in kept.tasks for task in draft.tasks):
        problems += plan_checks.of_budget(duties, limits, slots)
    if problems:
        raise Refusal("\n- ".join(["The plan was not recorded:", *problems[:PROBLEMS_SHOWN]]))

    plan = _save(tx, draft, args.design_given(), is_new=not same_plan)
    for name in board.unfinished():
        if name not in staying:
            claims.release_task(tx, name)
    tx.append(Planned(plan, draft.tasks, marked_done, unit))
    _open_ballots(tx, args)
    ready = []
    for task in waiting:
        if done.issuperset(task.needs) and not freeze.holding(state, project.worktree, task.id):
            ready.append(task.id)
    where = f" in {plan.file}" if plan.file else ""
    return (
        f"Plan recorded{where}. Ready: {listed(ready, 20) or 'nothing'}. "
        f"It needs {slots} of the {limits.cap - limits.used} subagents left."
    )


def _standing(board: Board, draft: Draft, marked_done: list[str]) -> Standing:
    done = set(marked_done)
    running = set()
    for name, task in board.tasks.items():
        if task.status == "done":
            done.add(name)
        if task.is_running():
            running.add(name)
    waiting = [task for task in draft.tasks if task.id not in done and task.id not in running]
    return Standing(done, waiting)


def _changed_tasks(board: Board, staying: dict[str, Assignment]) -> list[str]:
    """The planned tasks that this call rewrites, drops or marks as done."""
    changed = []
    for name, task in board.tasks.items():
        if task.planned and task.assignment != staying.get(name):
            changed.append(name)
    return changed


def _starting_point(project: Project, board: Board, args: PlanArguments) -> Draft:
    """The plan before this call. Its file wins over the ledger, since a person may have edited it."""
    if args.load:
        file = documents.checked_path(project, args.load)
        loaded = _from_file(project, file)
        if loaded is None:
            raise Refusal(f"{file}: there is no such plan. Look in docs/plans/.")
        return loaded
    goal = one_line(args.goal)
    if goal and not (board.plan and board.plan.goal == goal):
        return Draft(Plan(os.urandom(16).hex(), goal), tasks=[])
    if board.plan is None:
        raise Refusal("There is no plan yet. Give goal, strategy, reason and tasks, or load a plan's file.")
    tasks = [task.assignment for task in board.tasks.values() if task.planned]
    return _from_file(project, board.plan.file) or Draft(board.plan._replace(file=""), tasks)


def _from_file(project: Project, file: str) -> Draft | None:
    text = documents.read(project, file) if file else ""
    if not text:
        return None
    plan, tasks = planfile.parse(text, file)
    return Draft(plan, tasks, text)


def _require_nothing_under_way(board: Board, conversation: Session) -> None:
    if conversation.unit and conversation.unit == board.plan_unit and board.unfinished():
        raise Refusal(
            f"The plan in hand has unfinished tasks: {listed(board.unfinished())}. Leave `goal` out to "
            "revise it, or drop those tasks first."
        )


def _revised(project: Project, draft: Draft, args: PlanArguments) -> Draft:
    plan = draft.plan._replace(
        strategy=args.strategy or draft.plan.strategy,
        reason=one_line(args.reason or draft.plan.reason),
        epic=args.epic or draft.plan.epic,
        issue=args.issue or draft.plan.issue,
    )
    _require_unique([task.id for task in draft.tasks])
    _require_unique([change.id for change in args.tasks])
    tasks = {task.id: task for task in draft.tasks}
    for name in args.drop:
        if tasks.pop(name, None) is None:
            raise Refusal(
                f"There is no task {one_line(name)} to drop. The tasks are: {listed(tasks) or 'none'}."
            )
    for change in args.tasks:
        tasks[change.id] = change.applied_to(tasks.get(change.id, Assignment(change.id)))
    if len(tasks) > MOST_TASKS:
        raise Refusal(f"A plan may have up to {MOST_TASKS} tasks. Split it along its pull requests.")
    return Draft(plan, [_cleaned(project, task) for task in tasks.values()], draft.file_text)


def _require_unique(names: list[str]) -> None:
    twice = [name for name, times in Counter(names).items() if times > 1]
    if twice:
        raise Refusal(f"Each task needs an id of its own; used twice: {listed(twice)}.")


def _cleaned(project: Project, task: Assignment) -> Assignment:
    return task._replace(
        title=one_line(task.title),
        paths=tuple(dict.fromkeys(documents.checked_path(project, path) for path in task.paths)),
        needs=tuple(dict.fromkeys(task.needs)),
        acceptance=one_line(task.acceptance, 2000),
    )


def _voters(board: Board, args: PlanArguments) -> list[str]:
    """One role for each vote that is still to be cast."""
    votes = sum(ballot.votes_missing() for ballot in board.ballots.values())
    votes += sum(ballot.voters for ballot in args.ballots)
    return [budget.VOTER] * votes


def _open_ballots(tx: ledger.Transaction, args: PlanArguments) -> None:
    for ballot in args.ballots:
        options = list(dict.fromkeys(one_line(option, 80) for option in ballot.options))
        tx.append(BallotOpened(ballot.id, one_line(ballot.question), ballot.method, options, ballot.voters))


def _save(tx: ledger.Transaction, draft: Draft, design: dict[str, str], is_new: bool) -> Plan:
    """A plan with a design gets a file. One with a file or an issue also goes to the forge."""
    plan = draft.plan
    text = planfile.render(draft.file_text, plan, draft.tasks, design)
    text_changed = text != draft.file_text
    if design and not plan.file:
        plan = plan._replace(file=documents.unused_name(tx.project, "docs/plans", plan.goal))
    if plan.file and text_changed:
        documents.write(tx, tx.project.settings.lead, plan.file, text)
    belongs_on_forge = plan.file or plan.issue or plan.epic
    has_only_an_issue = plan.issue and not plan.file
    is_revised = text_changed and not has_only_an_issue
    if belongs_on_forge and (is_new or is_revised):
        event = Published(
            topic="plan",
            id=plan.id,
            title=plan.goal,
            body=text,
            epic=plan.epic or None,
            issue=plan.issue or None,
            design=planfile.design_of(text) or None,
            unrevised=None if text_changed else True,
        )
        forge_link.publish(tx, event)
    return plan
