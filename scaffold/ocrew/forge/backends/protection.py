"""What branch protection means on every forge."""

from collections.abc import Sequence

from ocrew.forge.records import Protection
from ocrew.output import count
from ocrew_sync.core.errors import OcrewError


def approvals_wanted(wanted: Protection, in_force: int, had_merge_list: bool) -> int:
    """Without an approval or a list of mergers, nothing would keep the crew from merging its own work."""
    if wanted.approvals == 0 and not (wanted.mergers or had_merge_list):
        raise OcrewError("With no approvals, a write token could merge its own work. Add --merger USER.")
    if wanted.approvals is not None:
        return wanted.approvals
    if had_merge_list:
        return in_force
    return max(in_force, 1)


def protection_summary(
    approvals: int, mergers: Sequence[str] | None, has_checks: bool, has_pushers: bool
) -> str:
    parts = ["pushes from a list" if has_pushers else "no direct pushes"]
    if approvals:
        parts.append(count(approvals, "approval"))
    if mergers is not None:
        parts.append(f"merged by {' or '.join(mergers) or 'nobody'}")
    if has_checks:
        parts.append("green checks")
    return ", ".join(parts)
