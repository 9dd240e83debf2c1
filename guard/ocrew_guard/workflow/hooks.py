"""Where the guard's core calls the workflow. This loads for every tool call, so the rest loads on demand."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ocrew_guard.workflow.state import Record, board_of

if TYPE_CHECKING:
    from ocrew_guard.core.project import Actor, Project
    from ocrew_guard.opencode.calls import Call


def before_call(project: Project, state: Record, actor: Actor, call: Call) -> None:
    flow = state["workflow"]
    if call.tool == "delegate":
        from ocrew_guard.workflow.delegation import check_resume

        check_resume(flow, call.agent, call.child)
    elif call.paths and (flow["escalations"] or flow["sessions"].get(actor.session, {}).get("ballot")):
        from ocrew_guard.workflow.freeze import check_edit

        check_edit(project, flow, actor, call.paths)


def on_prompt(project: Project, actor: Actor, text: str, command: str) -> str:
    from ocrew_guard.workflow.conversations import begin_turn

    return begin_turn(project, actor, text, command)


def on_turn_start(project: Project, actor: Actor, text: str) -> str:
    from ocrew_guard.workflow.delegation import start

    return start(project, actor, text)


def on_turn_end(project: Project, actor: Actor) -> None:
    from ocrew_guard.workflow.delegation import end

    end(project, actor)


def on_run_end(project: Project, actor: Actor) -> None:
    from ocrew_guard.workflow.conversations import end_turn

    end_turn(project, actor)


def on_usage(project: Project, actor: Actor, model: str, tokens: dict[str, int]) -> None:
    from ocrew_guard.ledger.ledger import transaction

    with transaction(project) as tx:
        tx.append("usage", role=actor.role, session=actor.session, model=model, tokens=tokens)


def frozen_paths(project: Project, state: Record, actor: Actor) -> list[str]:
    return [path for one in state["workflow"]["escalations"].values() for path in one["paths"]]


def task_of(project: Project, state: Record, actor: Actor) -> str:
    flow = state["workflow"]
    name: str = flow["sessions"].get(actor.session, {}).get("task", "")
    return name if board_of(flow, project.tree)["tasks"].get(name, {}).get("planned") else ""


def commit_blockers(project: Project, state: Record, paths: list[str]) -> list[str]:
    from ocrew_guard.workflow.freeze import reasons
    from ocrew_guard.workflow.gatekeeping import disputed

    return [*reasons(state["workflow"], paths), *disputed(project, state["workflow"])]


def after_gate(project: Project, actor: Actor, gate: str, record: Record) -> str:
    from ocrew_guard.workflow.gatekeeping import what_follows

    return what_follows(project, gate)


def refresh(project: Project) -> None:
    from ocrew_guard.workflow.view import rewrite

    rewrite(project)
