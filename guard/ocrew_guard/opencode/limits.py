"""The limits on a call that hold all through a run: the settings' protections, then the agent's rules.

`ocrew explain` and `ocrew check` call this too, so nothing here reads the ledger or writes a file.
"""

from __future__ import annotations

import os
import re

from ocrew_guard.core.duties import PERSONAL_AGENTS
from ocrew_guard.core.errors import Refusal, setting
from ocrew_guard.core.project import Project
from ocrew_guard.opencode import permissions
from ocrew_guard.opencode.calls import Call, Resolved
from ocrew_guard.policy.denials import abridged
from ocrew_guard.policy.paths import covers, is_protected, is_secret
from ocrew_guard.policy.reading import WITHHELD, secret_refusal
from ocrew_guard.policy.scan import Found
from ocrew_guard.policy.secrets import MASK
from ocrew_guard.rules.rulebook import Rulebook

MENTION = re.compile(r"@+([^\s`,@\0]+)")


def require_within(
    project: Project, rulebook: Rulebook | None, role: str, resolved: Resolved, found: Found
) -> None:
    """Raise a refusal, or leave in the call the arguments with which it may go ahead."""
    call, named = resolved
    if rulebook:
        permissions.require_offered(project, rulebook, role, call)
    for path in named:
        if is_secret(project, path) or _linked(project, found.secret, path):
            raise secret_refusal(path)
    if call.tool == "edit":
        _check_edit(project, role, resolved, found)
    elif call.tool == "delegate":
        _check_delegation(project, rulebook, role, call)
    if rulebook:
        real = list(dict.fromkeys(map(project.relative, named)))
        permissions.require_permitted(project, rulebook, role, call, real)


def is_protected_by_any_name(project: Project, found: Found, path: str) -> bool:
    return is_protected(project, path) or _linked(project, found.protected, path)


def _linked(project: Project, entries: list[str], path: str) -> bool:
    """Whether one of these entries is a symlink that leads to the path, as AGENTS.md often is."""
    links = (entry for entry in entries if os.path.islink(project.absolute(entry)))
    return any(covers(project.relative(link), path) for link in links)


def _check_edit(project: Project, role: str, resolved: Resolved, found: Found) -> None:
    call, named = resolved
    if role in project.settings.read_only:
        raise Refusal(f"{role} changes nothing. Report what should change. {setting('read_only')}")
    if not call.paths:
        raise Refusal("The guard cannot tell which file this edit changes. Name the file.")
    for path in named:
        if is_protected_by_any_name(project, found, path):
            raise Refusal(
                f"{abridged(path)} is protected: only a person changes it. "
                f"Describe the change in your report. {setting('protected')}"
            )
    new_text = "\n".join(str(call.args.get(key, "")) for key in ("content", "newString", "patchText"))
    for mark in (MASK, WITHHELD):
        if mark in new_text:
            raise Refusal(
                f"{mark} stands for a value that you cannot see. Edit around it and leave it as it is."
            )


def _check_delegation(project: Project, rulebook: Rulebook | None, role: str, call: Call) -> None:
    if call.agent in PERSONAL_AGENTS:
        raise Refusal(f"{call.agent} is the person's own agent. Delegate to a role of the crew.")

    def is_closed(path: str) -> bool:
        if is_secret(project, path) or is_secret(project, project.relative(path)):
            return True
        if rulebook is None or not os.path.exists(project.absolute(path)):
            return False
        readers = [name for name in (role, call.agent) if name in rulebook.agents]
        return any(permissions.is_closed(project, rulebook.of(name), path) for name in readers)

    # OpenCode attaches the file that follows an @, past every rule.
    def defuse(mention: re.Match[str]) -> str:
        name = mention[1]
        endings = [name[: end.start()] for end in re.finditer(r"[^\w/]|$", name[:300])]
        paths = {os.path.expanduser(ending) for ending in endings if ending}
        return name if any(map(is_closed, paths)) else mention[0]

    if isinstance(call.args.get("prompt"), str):
        call.args["prompt"] = MENTION.sub(defuse, call.args["prompt"])
