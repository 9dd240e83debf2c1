"""The tools that the guard offers to agents. An agent's file decides which of them it sees."""

from __future__ import annotations

import json
from typing import Any

from ocrew_guard.core.errors import GuardError, Refusal, listed
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.core.schema import Tool, array, boolean, choice, integer, record, text, validated
from ocrew_guard.delivery import gates, gitwork, requests, review, testing
from ocrew_guard.ledger import ledger
from ocrew_guard.opencode import before
from ocrew_guard.policy import claims, secrets, watch
from ocrew_guard.policy.paths import covers
from ocrew_guard.workflow import hooks as workflow
from ocrew_guard.workflow.tools import TOOLS as WORKFLOW_TOOLS


def run(project: Project, actor: Actor, name: str, args: dict[str, Any]) -> str:
    tool = next((tool for tool in TOOLS if tool.name == name), None)
    if tool is None:
        raise Refusal(f"The guard has no tool {name}. Ask the person to restart OpenCode.")
    watch.require_unpaused(project, ledger.read(project))
    known = secrets.known(project)
    secrets.require_absent(json.dumps(args, ensure_ascii=False), known)
    try:
        return secrets.mask(tool.run(project, actor, validated(tool.arguments, args, name)), known)
    except GuardError as error:
        raise Refusal(str(error)) from None
    finally:
        workflow.refresh(project)


def claimable(project: Project, given: list[str]) -> list[str]:
    paths = [project.relative(path.removesuffix("/**").removesuffix("/*")) for path in given]
    for path in paths:
        if "*" in path or not covers(project.top, project.absolute(path)):
            raise Refusal(
                f"{path} cannot be claimed. Name files or folders of this project, without wildcards."
            )
    return paths


def _claim(project: Project, actor: Actor, args: dict[str, Any]) -> str:
    paths = claimable(project, args["paths"])
    with ledger.transaction(project) as tx:
        if args.get("release"):
            mine = [claim for claim in tx.state["claims"] if claim["session"] == actor.session]
            ended = [claim for claim in mine if any(covers(path, claim["path"]) for path in paths)]
            claims.release(tx, ended, "released")
            return (
                f"Released {listed(claim['path'] for claim in ended) or 'nothing: you hold no claim there'}."
            )
        holder = before.holder(project, tx.state, actor, args.get("task", ""))
        claims.take(tx, holder, paths, "task", args.get("message", ""))
    return f"Claimed {listed(paths)} until your task ends."


def _request_commit(project: Project, actor: Actor, args: dict[str, Any]) -> str:
    number = requests.from_agent(project, actor, args["message"], args.get("paths"))
    return f"Filed as {number}; name it in your report. {project.settings.committer} commits it."


def _test(project: Project, actor: Actor, args: dict[str, Any]) -> str:
    result = testing.run(project, actor.role)
    accepted = gates.judged(project, ledger.read(project), result) == "red-base"
    lines = [
        testing.describe(result),
        "A person accepted that they failed before this change." if accepted else "",
        result["output"].strip()[-(testing.OUTPUT_KEPT if result["result"] == "failed" else 600) :],
        workflow.after_gate(project, actor, "tests", result),
    ]
    return "\n".join(filter(None, lines))


def _review(project: Project, actor: Actor, args: dict[str, Any]) -> str:
    if "verdict" not in args:
        return review.show(project, actor, with_diff=True)
    verdict = review.record(project, actor, args)
    recorded = f'Recorded "{verdict["verdict"]}" for {listed(verdict["digests"]) or "no changed file"}.'
    return f"{recorded}\n{workflow.after_gate(project, actor, 'review', verdict)}".strip()


FINDING = record(
    {"severity": choice(["blocking", "minor"]), "file": text(), "line": integer(), "problem": text()},
    optional=["line"],
)
TOOLS = [
    Tool(
        "crew_claim",
        "Claim files or folders for your task, in every worktree. An edit claims its own file without this.",
        record(
            {
                "paths": array(text()),
                "task": text("What for"),
                "release": boolean("Give them up instead"),
                "message": text("Left for the holder if they are taken"),
            },
            optional=["task", "release", "message"],
        ),
        _claim,
    ),
    Tool(
        "crew_request_commit",
        "Ask for the crew's changes to be committed once they pass the gates.",
        record(
            {"message": text("Commit message"), "paths": array(text(), "Default: all")}, optional=["paths"]
        ),
        _request_commit,
    ),
    Tool("crew_test", "Run the project's tests for the QA gate, and record the result.", record({}), _test),
    Tool(
        "crew_review",
        'Record your verdict; "changes" needs a blocking finding. With no verdict, show the diff.',
        record(
            {"verdict": choice(["approve", "changes"]), "summary": text(), "findings": array(FINDING)},
            optional=["verdict", "summary", "findings"],
        ),
        _review,
    ),
    Tool(
        "crew_git",
        "Do git work. commit takes only the crew's changes, needs the review, and runs the tests if they are "
        "stale. branch makes a new one. apply applies a request's patch.",
        record(
            {
                "action": choice(list(gitwork.ACTIONS)),
                "message": text("Of the commit or tag"),
                "paths": array(text(), "Commit only these"),
                "name": text("Branch or tag; push defaults to the current branch"),
                "remote": text(),
                "request": text("A commit request, such as R1"),
            },
            optional=["message", "paths", "name", "remote", "request"],
        ),
        gitwork.act,
    ),
    *WORKFLOW_TOOLS,
]
