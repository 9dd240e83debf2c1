"""crew_plan: record or revise the plan, once it has passed every check."""

from __future__ import annotations

import os
import re
from collections import Counter

from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.ledger import ledger
from ocrew_guard.policy import claims, paths
from ocrew_guard.workflow import ballots, budget, conversations, delegation, freeze, graph, planfile, records
from ocrew_guard.workflow.state import (
    CLOSERS,
    ORCHESTRATOR,
    OUTSIDE_BUDGETS,
    Record,
    board_of,
    empty_board,
    unfinished,
    unit_of,
)
from ocrew_guard.workflow.wording import one_line

MOST_TASKS = 200
PROBLEMS_SHOWN = 10
TASK_FIELDS = ("owner", "title", "paths", "needs", "acceptance")
RESERVED_BALLOTS = re.compile(r"F\d+")


def _clean(project: Project, task: Record) -> Record:
    return {
        "id": task["id"],
        "owner": task.get("owner", ""),
        "title": one_line(task.get("title", "")),
        "paths": list(dict.fromkeys(records.checked_path(project, path) for path in task.get("paths", []))),
        "needs": list(dict.fromkeys(task.get("needs", []))),
        "acceptance": one_line(task.get("acceptance", ""), 2000),
    }


def _starting_point(project: Project, board: Record, args: Record) -> tuple[Record, list[Record], str]:
    """The plan, tasks and file text before this call. The file wins: a person may have edited it."""
    current = {key: value for key, value in board["plan"].items() if key != "unit"}
    goal = one_line(args.get("goal", ""))
    if "load" not in args and goal and goal != current.get("goal"):
        return {"id": os.urandom(16).hex(), "goal": goal, "epic": 0, "issue": 0, "file": ""}, [], ""
    file = records.checked_path(project, args["load"]) if "load" in args else current.get("file", "")
    text = records.read(project, file) if file else ""
    if text:
        plan, tasks = planfile.parse(text, file)
        return {**plan, "goal": one_line(plan["goal"]), "file": file}, tasks, text
    if "load" in args:
        raise Refusal(f"{file}: there is no such plan. Look in docs/plans/.")
    if not current:
        raise Refusal("There is no plan yet. Give goal, strategy, reason and tasks, or load a plan's file.")
    return {**current, "file": ""}, [task for task in board["tasks"].values() if task["planned"]], ""


def _revise(project: Project, tasks: list[Record], args: Record) -> list[Record]:
    changed = args.get("tasks", [])
    for group in (tasks, changed):
        twice = [name for name, times in Counter(task["id"] for task in group).items() if times > 1]
        if twice:
            raise Refusal(f"Each task needs an id of its own; used twice: {listed(twice)}.")
    revised = {task["id"]: task for task in tasks}
    for name in args.get("drop", []):
        if revised.pop(name, None) is None:
            raise Refusal(f"There is no task {one_line(name)} to drop.")
    for task in changed:
        revised[task["id"]] = {**revised.get(task["id"], {}), **task}
    if len(revised) > MOST_TASKS:
        raise Refusal(f"A plan may have up to {MOST_TASKS} tasks. Split it along its pull requests.")
    return [_clean(project, task) for task in revised.values()]


def _is_subagent(project: Project, role: str) -> bool:
    own_files = (os.path.join(project.root, ".opencode", name, f"{role}.md") for name in ("agents", "agent"))
    known = role in project.settings.roles or any(map(os.path.isfile, own_files))
    return known and role not in (ORCHESTRATOR, *OUTSIDE_BUDGETS)


def _task_problems(project: Project, task: Record) -> list[str]:
    name = one_line(task["id"], 40)
    protected = [path for path in task["paths"] if paths.is_protected(project, path)]
    faults = {
        "an id is up to 32 letters, digits and dashes": not re.fullmatch(planfile.TASK_ID, task["id"]),
        "it needs a title": not task["title"],
        f"its owner {task['owner']!r} is no subagent": not _is_subagent(project, task["owner"]),
        f"no agent may change {listed(protected)}": protected,
    }
    return [f"Task {name}: {fault}." for fault, found in faults.items() if found]


def _ballot_problems(board: Record, new: list[Record]) -> list[str]:
    taken, found = set(board["ballots"]), []
    for ballot in new:
        name = ballot["id"]
        if name in taken or RESERVED_BALLOTS.fullmatch(name) or not re.fullmatch(planfile.TASK_ID, name):
            found.append(f"Ballot {one_line(name, 40)}: choose a new, short id; a ballot never changes.")
        if len(set(ballot["options"])) < 2:
            found.append(f"Ballot {one_line(name, 40)}: it needs two or more different options.")
        taken.add(name)
    return found


def _held_problems(flow: Record, tree: str, tasks: list[Record], done: list[str], same: bool) -> list[str]:
    """A task stays as it is while a subagent works on it or an escalation freezes it."""
    revised = {task["id"]: task for task in tasks} if same else {}
    found = []
    for name, task in board_of(flow, tree)["tasks"].items():
        intact = name in revised and all(revised[name][key] == task[key] for key in TASK_FIELDS)
        if not task["planned"] or (intact and name not in done):
            continue
        if delegation.is_running(task):
            found.append(f"Task {name} is running. Wait for its report.")
        elif same and freeze.holding(flow, tree, name):
            found.append(f"Task {name} is frozen, and stays as it is until its escalation is resolved.")
    return found


def _plan_problems(plan: Record, args: Record, command: str) -> list[str]:
    found = []
    if not (plan.get("strategy") and plan.get("reason")):
        found.append("Give a strategy (serial, parallel or hybrid) and the reason for it.")
    missing = [key for key in planfile.SECTIONS if not args.get("design", {}).get(key, "").strip()]
    if command == conversations.PLAN and not plan["file"] and missing:
        found.append(f'An epic needs every part of `design` ("none" will do). Missing: {", ".join(missing)}.')
    return found


def _fit(limits: budget.Budget, roles: list[str]) -> str:
    needed, left = budget.slots_needed(roles), limits.cap - limits.used
    if needed <= left:
        return ""
    return (
        f"The plan needs {needed} subagents, with {', '.join(CLOSERS)} reserved, and the "
        f"{limits.preset} budget has {left} left. Merge or drop tasks, or ask the person to raise it."
    )


def _save(tx: ledger.Transaction, plan: Record, tasks: list[Record], before: str, design: Record) -> None:
    """A plan with a design gets a file. One with a file or an issue also goes to the forge."""
    text = planfile.render(before, plan, tasks, design)
    if design and not plan["file"]:
        plan["file"] = records.unused_name(tx.project, "docs/plans", plan["goal"])
    if plan["file"] and text != before:
        records.write(tx, ORCHESTRATOR, plan["file"], text)
    is_new = plan["id"] != board_of(tx.state["workflow"], tx.project.tree)["plan"].get("id")
    revised = text != before and (plan["file"] or not plan["issue"])
    if (plan["file"] or plan["issue"] or plan["epic"]) and (is_new or revised):
        links = {"epic": plan["epic"], "issue": plan["issue"], "design": planfile.design_of(text)}
        records.publish(tx, "plan", plan["id"], plan["goal"], text, unrevised=text == before, **links)


def _record(tx: ledger.Transaction, actor: Actor, args: Record) -> str:
    project, flow = tx.project, tx.state["workflow"]
    board = board_of(flow, project.tree)
    plan, tasks, text = _starting_point(project, board, args)
    plan.update({key: args[key] for key in ("strategy", "epic", "issue") if key in args})
    plan["reason"] = one_line(args.get("reason") or plan.get("reason") or "")
    same = plan["id"] == board["plan"].get("id")
    conversation = flow["sessions"].get(actor.session, {})
    command = conversation.get("command", "")
    under_way = conversation.get("unit") and conversation["unit"] == board["plan"].get("unit")
    if not same and under_way and unfinished(board) and command != conversations.PLAN and "load" not in args:
        raise Refusal(
            f"The plan in hand has unfinished tasks: {listed(unfinished(board))}. Leave `goal` out to revise "
            "it, or drop those tasks first."
        )
    tasks = _revise(project, tasks, args)
    kept = board if same else empty_board()
    marked = [task["id"] for task in args.get("tasks", []) if task.get("done")]
    done = {*marked, *(name for name, task in kept["tasks"].items() if task["status"] == "done")}
    started = {name for name, task in kept["tasks"].items() if delegation.is_running(task)}
    new_ballots = args.get("ballots", [])
    voters = sum(map(ballots.votes_missing, kept["ballots"].values())) + sum(b["voters"] for b in new_ballots)
    roles = [task["owner"] for task in tasks if task["id"] not in done | started] + ["voter"] * voters
    unit = conversations.unit_for(flow, project.tree, actor.session, same)
    limits = budget.of(project.settings, unit_of(flow, unit))
    grows = new_ballots or any(task["id"] not in kept["tasks"] for task in tasks)
    problems = [
        *_plan_problems(plan, args, command),
        *(problem for task in tasks for problem in _task_problems(project, task)),
        *graph.problems(
            [{**task, "done": task["id"] in done} for task in tasks], plan.get("strategy", "serial")
        ),
        *_held_problems(flow, project.tree, tasks, marked, same),
        *_ballot_problems(kept, new_ballots),
        *filter(None, [_fit(limits, roles) if grows else ""]),
    ]
    if problems:
        raise Refusal("\n- ".join(["The plan was not recorded:", *problems[:PROBLEMS_SHOWN]]))

    _save(tx, plan, tasks, text, args.get("design", {}))
    for name in unfinished(board):
        if not same or name in marked or name not in {task["id"] for task in tasks}:
            claims.release_task(tx, name)
    tx.append("plan", plan=plan, tasks=tasks, done=marked, unit=unit)
    for ballot in new_ballots:
        options = list(dict.fromkeys(one_line(option, 80) for option in ballot["options"]))
        tx.append("ballot", **{**ballot, "question": one_line(ballot["question"]), "options": options})
    done &= {task["id"] for task in tasks}
    ready = [task["id"] for task in tasks if task["id"] not in done | started and done >= set(task["needs"])]
    ready = [name for name in ready if not freeze.holding(flow, project.tree, name)]
    where = f" in {plan['file']}" if plan["file"] else ""
    return (
        f"Plan recorded{where}. Ready: {listed(ready, 20) or 'nothing'}. "
        f"It needs {budget.slots_needed(roles)} of the {limits.cap - limits.used} subagents left."
    )


def crew_plan(project: Project, actor: Actor, args: Record) -> str:
    if actor.parent or actor.role in OUTSIDE_BUDGETS:
        raise Refusal("Only the orchestrator plans. Say what should change in your report.")
    # Models fill optional fields with empty lists and zeros.
    args = {key: value for key, value in args.items() if value}
    with ledger.transaction(project) as tx:
        reply = "Recorded." if set(args) == {"by_hand"} else _record(tx, actor, args)
        if args.get("by_hand"):
            tx.append("by_hand", by_hand=[one_line(step) for step in args["by_hand"]])
    return reply
