"""The branch protection that holds a crew. A write token can post its own green status, so the rule
rests on approvals or a merge list, and checks come on top."""

from collections.abc import Sequence

from ocrew.forge.client import Json
from ocrew_sync.core.errors import OcrewError

NOT_SETTINGS = ("branch_name", "rule_name", "created_at", "updated_at", "priority")


def tightened(rule: Json, checks: Sequence[str], approvals: int | None, mergers: Sequence[str]) -> Json:
    """The fields to change in `rule`. What the owner made stricter stays; only `approvals` can loosen."""
    wanted: Json = {"dismiss_stale_approvals": True, "block_on_rejected_reviews": True}
    if not rule.get("enable_push_whitelist"):
        wanted["enable_push"] = False
    if mergers:
        wanted |= {"enable_merge_whitelist": True, **_extended(rule, "merge_whitelist_usernames", mergers)}
    has_merge_list = bool(mergers or rule.get("enable_merge_whitelist"))
    if approvals == 0 and not has_merge_list:
        raise OcrewError(
            "With no approvals, a write token could pass its own checks and merge. Add --merger USER."
        )
    if approvals is not None:
        wanted["required_approvals"] = approvals
    elif not rule.get("required_approvals") and not rule.get("enable_merge_whitelist"):
        wanted["required_approvals"] = 1
    if checks:
        wanted |= {"enable_status_check": True, **_extended(rule, "status_check_contexts", checks)}
    return {field: value for field, value in wanted.items() if rule.get(field) != value}


def _extended(rule: Json, field: str, names: Sequence[str]) -> Json:
    present = list(rule.get(field) or [])
    known = {name.lower() for name in present}
    return {field: present + [name for name in names if name.lower() not in known]}


def settings(rule: Json) -> Json:
    return {field: value for field, value in rule.items() if field not in NOT_SETTINGS}


def summary(rule: Json) -> str:
    parts = ["pushes from a list" if rule.get("enable_push_whitelist") else "no direct pushes"]
    if approvals := rule.get("required_approvals"):
        parts.append(f"{approvals} approval{'s' if approvals > 1 else ''}")
    if rule.get("enable_merge_whitelist"):
        allowed = (rule.get("merge_whitelist_usernames") or []) + (rule.get("merge_whitelist_teams") or [])
        parts.append(f"merged by {' or '.join(allowed) or 'nobody'}")
    if rule.get("enable_status_check"):
        parts.append("green checks")
    return ", ".join(parts)
