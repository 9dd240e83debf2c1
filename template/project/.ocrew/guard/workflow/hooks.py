"""Where the guard's core calls the workflow. This loads for every tool call, so the rest loads on demand."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .state import Record, board_of

if TYPE_CHECKING:
    from ..calls import Call
    from ..project import Actor, Project


def before_call(project: Project, state: Record, actor: Actor, call: Call) -> None:
    flow = state["workflow"]
    if call.tool == "delegate":
        from .delegation import check_resume

        check_resume(flow, call.agent, call.child)
    elif call.paths and (flow["escalations"] or flow["sessions"].get(actor.session, {}).get("ballot")):
        from .freeze import check_edit

        check_edit(project, flow, actor, call.paths)


def on_prompt(project: Project, actor: Actor, text: str, command: str) -> str:
    from .conversations import begin_turn

    return begin_turn(project, actor, text, command)


def on_turn_start(project: Project, actor: Actor, text: str) -> str:
    from .delegation import start

    return start(project, actor, text)


def on_turn_end(project: Project, actor: Actor) -> None:
    from .delegation import end

    end(project, actor)


def on_run_end(project: Project, actor: Actor) -> None:
    from .conversations import end_turn

    end_turn(project, actor)


def on_usage(project: Project, actor: Actor, model: str, tokens: dict[str, int]) -> None:
    from ..ledger import transaction

    with transaction(project) as tx:
        tx.append("usage", role=actor.role, session=actor.session, model=model, tokens=tokens)


def frozen_paths(project: Project, state: Record, actor: Actor) -> list[str]:
    return [path for one in state["workflow"]["escalations"].values() for path in one["paths"]]


def task_of(project: Project, state: Record, actor: Actor) -> str:
    flow = state["workflow"]
    name: str = flow["sessions"].get(actor.session, {}).get("task", "")
    return name if board_of(flow, project.tree)["tasks"].get(name, {}).get("planned") else ""


def commit_blockers(project: Project, state: Record, paths: list[str]) -> list[str]:
    from .freeze import reasons
    from .gatekeeping import disputed

    return [*reasons(state["workflow"], paths), *disputed(project, state["workflow"])]


def after_gate(project: Project, actor: Actor, gate: str, record: Record) -> str:
    from .gatekeeping import what_follows

    return what_follows(project, gate)


def refresh(project: Project) -> None:
    from .view import rewrite

    rewrite(project)
