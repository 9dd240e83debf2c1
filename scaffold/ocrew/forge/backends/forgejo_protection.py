"""Forgejo's branch protection rule.

Any token with write access can post a green status for its own commit, so required checks alone protect
nothing. The rule therefore always asks for an approval, or limits who may merge.
"""

import re
from collections.abc import Sequence

from ocrew.forge.backends.http import Json
from ocrew.forge.backends.protection import approvals_wanted, protection_summary
from ocrew.forge.records import Job, Protection

NOT_SETTINGS = ("branch_name", "rule_name", "created_at", "updated_at", "priority")


def settings(rule: Json) -> Json:
    return {field: value for field, value in rule.items() if field not in NOT_SETTINGS}


def tightened(rule: Json, wanted: Protection) -> Json:
    """The fields to change in `rule`."""
    fields: Json = {"dismiss_stale_approvals": True, "block_on_rejected_reviews": True}
    if not rule.get("enable_push_whitelist"):
        fields["enable_push"] = False
    if wanted.mergers:
        fields["enable_merge_whitelist"] = True
        fields["merge_whitelist_usernames"] = _joined(
            rule.get("merge_whitelist_usernames") or [], wanted.mergers
        )
    had_merge_list = bool(rule.get("enable_merge_whitelist"))
    fields["required_approvals"] = approvals_wanted(wanted, rule.get("required_approvals", 0), had_merge_list)

    present = rule.get("status_check_contexts") or []
    contexts = _contexts(present, wanted)
    if contexts != present or wanted.required:
        fields["enable_status_check"] = bool(contexts)
        fields["status_check_contexts"] = contexts
    return {field: value for field, value in fields.items() if rule.get(field) != value}


def _contexts(present: Sequence[str], wanted: Protection) -> list[str]:
    """Each job by its exact name: given a pattern, some versions look only at the first job that matches."""
    required = [_context(job) for job in wanted.required]
    unwanted = set(map(_context, wanted.withdrawn)).difference(required)
    for job in (*wanted.required, *wanted.withdrawn):
        unwanted.add(f"{job.workflow} / *")  # the pattern that version 0.1.0 required
    kept = [context for context in present if context not in unwanted]
    return _joined(kept, required)


def _context(job: Job) -> str:
    return _literal(f"{job.workflow} / {job_name(job)} ({job.event})")


def job_name(job: Job) -> str:
    if not job.matrix:
        return job.name
    values = [value for _, value in sorted(job.matrix)]
    return f"{job.name} ({', '.join(values)})"


def _literal(text: str) -> str:
    """The forge reads a required check as a glob."""
    return re.sub(r"[*?\[\]{}\\]", r"\\\g<0>", text)


def _joined(present: Sequence[str], names: Sequence[str]) -> list[str]:
    """`present`, followed by the names that it lacks, ignoring case."""
    known = set(map(str.lower, present))
    new = [name for name in names if name.lower() not in known]
    return [*present, *new]


def summary(rule: Json) -> str:
    mergers = None
    if rule.get("enable_merge_whitelist"):
        mergers = (rule.get("merge_whitelist_usernames") or []) + (rule.get("merge_whitelist_teams") or [])
    return protection_summary(
        rule["required_approvals"],
        mergers,
        has_checks=bool(rule.get("enable_status_check")),
        has_pushers=bool(rule.get("enable_push_whitelist")),
    )
