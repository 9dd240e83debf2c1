"""The workflow's part of the ledger's state, folded from events. All of it is bounded.

A *board* is what one worktree works on: its plan, tasks, ballots and findings. A *unit* is what a budget
is counted on. A *session* is a person's conversation or a subagent.
"""

from __future__ import annotations

from typing import Any, Callable

Record = dict[str, Any]

VERSION = 2
ORCHESTRATOR = "orchestrator"
RESEARCH = "research"
# In the order in which a run needs them.
CLOSERS = ("qa", "reviewer", "devops")
OUTSIDE_BUDGETS = ("build", "plan")

KEPT_SESSIONS = 250
KEPT_UNITS = 20
KEPT_RECENT = 10
KEPT_LISTED = 30


def initial() -> Record:
    return {"boards": {}, "units": {}, "sessions": {}, "escalations": {}, "fallbacks": [], "serials": {}}


def empty_goal() -> Record:
    return {"plan": {}, "tasks": {}, "ballots": {}, "findings": [], "reviewed": {}, "by_hand": []}


def empty_board() -> Record:
    return {
        **empty_goal(),
        "unit": "",
        "work": {},
        "checkpoint": {},
        "decisions": [],
        "roles": {},
        "planning": {},
    }


def empty_unit() -> Record:
    counters = dict.fromkeys(("used", "refused", "more_subagents", "more_rounds"), 0)
    return {**counters, "authored": False, "committed": False, "loops": {}, "roles": {}}


def board_of(flow: Record, tree: str) -> Record:
    return flow["boards"].get(tree) or empty_board()


def unit_of(flow: Record, name: str) -> Record:
    return flow["units"].get(name) or empty_unit()


def next_id(flow: Record, prefix: str) -> str:
    return f"{prefix}{flow['serials'].get(prefix, 0) + 1}"


def is_author(role: str) -> bool:
    return role not in (*CLOSERS, RESEARCH, ORCHESTRATOR, "")


def unfinished(board: Record) -> list[str]:
    return [name for name, task in board["tasks"].items() if task["planned"] and task["status"] != "done"]


def fold(flow: Record, event: Record) -> None:
    step = STEPS.get(event["kind"])
    if step:
        tree = event["tree"]
        step(flow, flow["boards"].get(tree) or flow["boards"].setdefault(tree, empty_board()), event)


def _note_id(flow: Record, name: str) -> str:
    """Ids come from the events, so that a damaged line shifts none of the later ones."""
    flow["serials"][name[0]] = max(flow["serials"].get(name[0], 0), int(name[1:]))
    return name


def _touch_session(flow: Record, event: Record) -> Record:
    sessions = flow["sessions"]
    session: Record = sessions.pop(event["session"], {"unit": ""})
    sessions[event["session"]] = session
    if len(sessions) > KEPT_SESSIONS:
        # Forgetting a conversation would hand it a new budget, so subagents go first.
        older = list(sessions)[: KEPT_SESSIONS // 2]
        del sessions[next((name for name in older if sessions[name].get("parent")), older[0])]
    return session


def _prompt(flow: Record, board: Record, event: Record) -> None:
    session = _touch_session(flow, event)
    session.update(role=event["role"], command=event["command"], may_resolve=event["may_resolve"])
    if event["new_goal"]:
        session["unit"] = ""


def _command_ended(flow: Record, board: Record, event: Record) -> None:
    _touch_session(flow, event).update(command="", may_resolve=[])


def _authority_spent(flow: Record, board: Record, event: Record) -> None:
    _touch_session(flow, event).update(may_resolve=[])


def _unit_opened(flow: Record, board: Record, event: Record) -> None:
    _note_id(flow, event["unit"])
    was_started = board["plan"].get("unit", board["unit"])
    if was_started and not event["continues"] and not unfinished(board):
        board.update(empty_goal())
    board["unit"] = event["unit"]
    flow["units"][event["unit"]] = empty_unit()
    in_use = {name for one in flow["boards"].values() for name in (one["unit"], one["plan"].get("unit"))}
    for name in [name for name in flow["units"] if name not in in_use][:-KEPT_UNITS]:
        del flow["units"][name]


def _work_started(flow: Record, board: Record, event: Record) -> None:
    work = {key: event[key] for key in ("name", "branch", "base", "top")}
    flow["boards"][event["worktree"]] = {**empty_board(), "unit": event["unit"], "work": work}
    flow["units"][event["unit"]] = empty_unit()


def _work_finished(flow: Record, board: Record, event: Record) -> None:
    flow["units"].pop(flow["boards"].pop(event["worktree"], {}).get("unit"), None)


def _tree_gone(flow: Record, board: Record, event: Record) -> None:
    _work_finished(flow, board, {"worktree": event["name"]})


def add_usage_to(roles: Record, more: Record) -> None:
    for role, amounts in more.items():
        totals = roles.setdefault(role, {})
        for name, amount in amounts.items():
            totals[name] = totals.get(name, 0) + amount


def _add_usage(flow: Record, board: Record, unit: str, role: str, amounts: dict[str, int]) -> None:
    for owner in (board, unit_of(flow, unit)):
        add_usage_to(owner["roles"], {role: amounts})


def _usage(flow: Record, board: Record, event: Record) -> None:
    unit = flow["sessions"].get(event["session"], {}).get("unit", "")
    _add_usage(flow, board, unit, event["role"], event["tokens"])
    if not unit and event["role"] == ORCHESTRATOR:
        # Planning comes before the first delegation, whose unit takes it over.
        add_usage_to(board["planning"], {ORCHESTRATOR: event["tokens"]})


def _spawn(flow: Record, board: Record, event: Record) -> None:
    session = _touch_session(flow, event)
    session.update({key: event[key] for key in ("role", "parent", "unit", "task", "ballot")})
    session["worked"] = session.get("worked", False) or not event["ballot"]
    _add_usage(flow, board, event["unit"], event["role"], {"agents": 1})
    if not event["unit"]:
        return
    board["unit"] = flow["sessions"].get(event["parent"], {})["unit"] = event["unit"]
    unit = unit_of(flow, event["unit"])
    unit["used"] += 1
    add_usage_to(unit["roles"], board["planning"])
    board["planning"] = {}
    if event["ballot"]:
        return
    if is_author(event["role"]):
        unit.update(authored=True, committed=False)
    for gate in unit["loops"].keys() & event["fixes"]:
        from ocrew_guard.workflow.fixloop import after_fix_started

        unit["loops"][gate] = after_fix_started(unit["loops"][gate], event["role"])
    tasks = board["tasks"]
    if event["task"].startswith("+"):
        bare = {"owner": event["role"], "title": "", "paths": [], "needs": [], "planned": False}
        tasks.setdefault(_note_id(flow, event["task"]), bare)
        ended = [name for name, task in tasks.items() if not task["planned"] and "process" not in task]
        for name in set(ended[:-KEPT_RECENT]) - {event["task"]}:
            del tasks[name]
    task = tasks.get(event["task"], {})
    task.update(status="running", result="", session=event["session"], process=event["process"])
    if task.get("planned"):
        board["plan"]["unit"] = event["unit"]


def _task_of(flow: Record, board: Record, event: Record) -> Record:
    task: Record = board["tasks"].get(flow["sessions"].get(event["session"], {}).get("task"), {})
    return task if task.get("session") == event["session"] else {}


def _turn_started(flow: Record, board: Record, event: Record) -> None:
    """A task outside the plan takes its title from the delegation."""
    task = _task_of(flow, board, event)
    if task and not task["title"]:
        task["title"] = event["task"].replace("#", "").replace("**", "").strip()


def _turn_ended(flow: Record, board: Record, event: Record) -> None:
    task = _task_of(flow, board, event) if event.get("died") else {}
    if task.pop("process", None) and task["status"] == "running":
        task["status"] = "interrupted"


def _handoff(flow: Record, board: Record, event: Record) -> None:
    task = _task_of(flow, board, event)
    task.pop("process", None)
    if task.get("status") == "running":
        task["status"] = "unreported"
    if task.get("status", "blocked") == "blocked":
        return
    session = flow["sessions"][event["session"]]
    for loop in unit_of(flow, session["unit"])["loops"].values():
        if session["task"] in loop["ahead"]:
            loop["ahead"].remove(session["task"])
        elif session["role"] not in loop["finished"]:
            loop["finished"].append(session["role"])


def _refused(flow: Record, board: Record, event: Record) -> None:
    unit_of(flow, event["unit"])["refused"] += 1


def _raised(flow: Record, board: Record, event: Record) -> None:
    unit = unit_of(flow, event["unit"])
    unit["more_subagents"] += event["subagents"]
    unit["more_rounds"] += event["fix_rounds"]
    if event["fix_rounds"]:
        for loop in unit["loops"].values():
            loop["stalled"] = 0


def _by_hand(flow: Record, board: Record, event: Record) -> None:
    board["by_hand"] = list(dict.fromkeys([*board["by_hand"], *event["by_hand"]]))[-KEPT_LISTED:]


def _report(flow: Record, board: Record, event: Record) -> None:
    _task_of(flow, board, event).update(status=event["status"], result=event["summary"])
    _by_hand(flow, board, event)


def _plan(flow: Record, board: Record, event: Record) -> None:
    if event["plan"]["id"] != board["plan"].get("id"):
        running = {
            name: one for name, one in board["tasks"].items() if "process" in one and not one["planned"]
        }
        board.update(empty_goal(), tasks=running, plan={"unit": event["unit"]})
    board["plan"].update(event["plan"])
    before = board["tasks"]
    fresh = {"planned": True, "status": "pending", "result": ""}
    board["tasks"] = {task["id"]: {**before.get(task["id"], fresh), **task} for task in event["tasks"]}
    board["tasks"].update({name: task for name, task in before.items() if not task["planned"]})
    for name in event["done"]:
        board["tasks"][name]["status"] = "done"


def _ballot(flow: Record, board: Record, event: Record) -> None:
    board["ballots"][event["id"]] = {key: event[key] for key in ("question", "method", "options", "voters")}
    board["ballots"][event["id"]]["votes"] = {}
    for name in list(board["ballots"])[:-KEPT_LISTED]:
        del board["ballots"][name]


def _vote(flow: Record, board: Record, event: Record) -> None:
    if event["ballot"] in board["ballots"]:
        board["ballots"][event["ballot"]]["votes"][event["session"]] = event["points"]


def _escalation(flow: Record, board: Record, event: Record) -> None:
    kept = ("uid", "title", "question", "paths", "tasks", "plan", "role", "tree", "at")
    flow["escalations"][_note_id(flow, event["id"])] = {key: event[key] for key in kept}
    task = _task_of(flow, board, event)
    if task and flow["sessions"][event["session"]]["task"] in event["tasks"]:
        task["status"] = "blocked"


def _resolution(flow: Record, board: Record, event: Record) -> None:
    escalation = flow["escalations"].pop(event["id"], {})
    board = flow["boards"].get(escalation.get("tree"), board)
    decision = {key: event[key] for key in ("id", "decision", "resume", "file", "by")}
    board["decisions"] = [*board["decisions"], decision][-KEPT_RECENT:]
    for name in escalation.get("tasks", []):
        task = board["tasks"].get(name, {})
        if task.get("status") == "blocked":
            task["status"] = "pending"


def _checked(flow: Record, board: Record, gate: str, failures: int) -> None:
    from ocrew_guard.workflow.fixloop import after_failure

    unit = unit_of(flow, board["unit"])
    if not failures:
        unit["loops"].pop(gate, None)
    elif unit["authored"]:
        # Tasks that were planned before the failure are still first attempts, not fixes.
        unit["loops"][gate] = {"ahead": unfinished(board), **after_failure(unit["loops"].get(gate), failures)}


def _tests(flow: Record, board: Record, event: Record) -> None:
    from ocrew_guard.workflow.fixloop import count_failures

    if event["result"] != "failed":
        _checked(flow, board, "tests", 0)
    elif not is_author(event.get("role", "")):  # an author's own red run is part of the work
        _checked(flow, board, "tests", count_failures(event.get("output", "")))


def _review(flow: Record, board: Record, event: Record) -> None:
    from ocrew_guard.workflow import findings

    board["findings"] = findings.after_review(board, event)[:KEPT_LISTED]
    for finding in board["findings"]:
        finding["id"] = finding.get("id") or _note_id(flow, next_id(flow, "F"))
    board["reviewed"] = event["digests"]
    _task_of(flow, board, event).update(status="done", result=f"Verdict: {event['verdict']}.")
    approved = event["verdict"] == "approve"
    _checked(flow, board, "review", 0 if approved else len(findings.standing(board)) or 1)


def _commit(flow: Record, board: Record, event: Record) -> None:
    unit_of(flow, board["unit"]).update(committed=True, loops={})
    board.update(findings=[], reviewed={})


def _checkpoint(flow: Record, board: Record, event: Record) -> None:
    board["checkpoint"] = {key: event[key] for key in ("commit", "reason", "left_out", "at") if key in event}


def _fallback(flow: Record, board: Record, event: Record) -> None:
    flow["fallbacks"] = [*flow["fallbacks"], event][-KEPT_RECENT:]


STEPS: dict[str, Callable[[Record, Record, Record], None]] = {
    "prompt": _prompt,
    "command.ended": _command_ended,
    "authority.spent": _authority_spent,
    "unit.opened": _unit_opened,
    "work.started": _work_started,
    "work.finished": _work_finished,
    "tree.gone": _tree_gone,
    "spawn": _spawn,
    "spawn.refused": _refused,
    "turn.start": _turn_started,
    "turn.end": _turn_ended,
    "handoff": _handoff,
    "usage": _usage,
    "budget.raised": _raised,
    "plan": _plan,
    "by_hand": _by_hand,
    "report": _report,
    "ballot": _ballot,
    "vote": _vote,
    "escalation": _escalation,
    "resolution": _resolution,
    "tests": _tests,
    "tests.red-base": lambda flow, board, event: _checked(flow, board, "tests", 0),
    "review": _review,
    "commit": _commit,
    "checkpoint": _checkpoint,
    "checkpoint.failed": _checkpoint,
    "fallback": _fallback,
}
