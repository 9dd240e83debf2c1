"""Show a deny that does not hold, at the place where a person can mend it."""

from ocrew_sync.documents.spelling import yaml_text
from ocrew_sync.merging.result import Conflict
from ocrew_sync.merging.values import subject_of
from ocrew_sync.planning.proof.evaluation import Failure
from ocrew_sync.planning.proof.repairs import is_delivered, pins_of
from ocrew_sync.planning.proof_records import Breach
from ocrew_sync.project.layout import CONFIG_FILE


def as_breach(failure: Failure) -> Breach:
    conflict, deny, leak = conflict_of(failure), failure.deny, failure.leak
    agent, origin = failure.agent.name, leak.promise.origin
    return Breach(
        agent, deny.tool, deny.pattern, origin, failure.major, leak.example, conflict.file, conflict.line
    )


def conflict_of(failure: Failure) -> Conflict:
    """The owner's side of the conflict."""
    rule, holder = failure.leak.rule, failure.holder
    for pin in pins_of(failure):
        if not is_delivered(pin, failure):
            at = ("permission", failure.deny.tool, failure.deny.pattern)
            mine = f"this entry moves the rule ahead of the allows in {rule.file}"
            return Conflict(pin.file, pin.line_of(*at), subject_of((*pin.path, *at[:2])), mine, "")
    mine = f"{yaml_text(rule.pattern)}: {rule.action}"
    keys = ["permission", failure.leaking_tool]
    if failure.leaking_tool != failure.deny.tool:
        mine = f"{yaml_text(rule.tool)}: {mine}"
        keys.pop()
    if holder:
        return Conflict(holder.file, rule.line or 1, subject_of((*holder.path, *keys)), mine, "")
    subject = f"{subject_of(keys)}, for the agent {failure.agent.name}"
    if rule.file:
        return Conflict(rule.file, rule.line or 1, subject, mine, "")
    file = failure.agent.definitions[-1].file if failure.agent.definitions else CONFIG_FILE
    return Conflict(file, 1, subject, "(no such rule, so OpenCode allows it)", "")
