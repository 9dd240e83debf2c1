"""Whether an agent may run a shell command, judged by each program that it will run."""

from __future__ import annotations

import os
import shlex
import tempfile

from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.project import Project
from ocrew_guard.policy.denials import REPORT_IT, cited, denial, shown
from ocrew_guard.policy.paths import covers
from ocrew_guard.policy.reading import require_nothing_closed_is_named
from ocrew_guard.rules.denies import closing_rule
from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.git_commands import GitCommand, git_command
from ocrew_guard.rules.invocations import Invocation, invocations
from ocrew_guard.rules.rulebook import AgentRules
from ocrew_guard.rules.shell import split
from ocrew_guard.rules.syntax import UnreadableCommand
from ocrew_guard.rules.words import TEMPORARY

# These reach beyond the repository that they run in.
SENDING = ("push", "send-pack")
AS_ROOT = ("sudo", "doas", "su")
TAKE_BACK = "To take back your own changes, call crew_claim with those `paths` and `undo: true`."
PLAIN_WAYS = {
    "mv": "Rename with plain `mv`; the commit records it.",
    "rm": "Delete with plain `rm`; the commit records it.",
    "clean": "Delete your own files by name, with `rm`.",
    "add": "Nothing needs staging: the commit takes the files that you changed.",
    "stash": "To see a file as it was, run `git show HEAD:./FILE`. " + TAKE_BACK,
    **dict.fromkeys(("restore", "checkout", "reset"), TAKE_BACK),
}


def admit(project: Project, rules: AgentRules, source: str, folder: str) -> str:
    """Raise a refusal, or return the command as OpenCode is to receive it."""
    try:
        found = invocations(source, folder)
        in_scratch = [invocation for invocation in found if _writes_scratch_repository(project, invocation)]
        source = _with_named_repositories(source, in_scratch)
        texts = [command.text for command in split(source, rules.major) if command.checked]
    except UnreadableCommand as error:
        raise Refusal(
            f"The guard {error}, so it cannot apply the rules. Mend the command, or put it in a script."
        ) from None
    verdicts = {text: rules.decide("bash", text) for text in texts}
    person_is_asked = any(rule.action == "ask" for rule in verdicts.values())
    for invocation in found:
        if not _writes_scratch_repository(project, invocation):
            _require_allowed(project, rules, invocation, person_is_asked)
    for text, rule in verdicts.items():
        if rule.action == "deny":
            raise denial(shown(text), rules, rule, _way_on(rules, rule))
    require_nothing_closed_is_named(project, rules, found)
    return source


def _require_allowed(project: Project, rules: AgentRules, invocation: Invocation, is_asked: bool) -> None:
    rule = closing_rule(rules, invocation, project.root)
    part = shown(invocation.text)
    git = git_command(invocation)
    if git and git.writes:
        source = cited(rules, rule) if rule and rule.action == "deny" else "a rule of the guard"
        way_on = _instead_of_git(project, rules.name, git)
        raise Refusal(f"{part} is denied by {source}, since no agent's shell may write git. {way_on}")
    if rule is None:
        return
    if rule.action == "deny" and invocation.program in AS_ROOT:
        raise denial(part, rules, rule, "Run it without root, or report what the person has to install.")
    if rule.action == "deny":
        raise denial(part, rules, rule, _way_on(rules, rule))
    if not is_asked:
        raise Refusal(
            f"{part} needs the person's consent, by {cited(rules, rule)}. "
            "Write the command as that rule does, with nothing before it, so that OpenCode asks."
        )


def _way_on(rules: AgentRules, rule: Rule) -> str:
    allowed = [
        other.pattern for other in rules.for_tool("bash") if other.action == "allow" and other.tool != "*"
    ]
    if rule.pattern == "*" and allowed:
        return f"Use a command that is allowed: {shown(', '.join(allowed))}."
    return REPORT_IT


def _instead_of_git(project: Project, role: str, git: GitCommand) -> str:
    if role in project.settings.read_only:
        return "Read another version with `git show REVISION:./FILE`, and report what should change."
    changes_branch = git.verb == "checkout" and not git.options.isdisjoint({"-b", "-B"})
    if git.verb in PLAIN_WAYS and not changes_branch:
        return PLAIN_WAYS[git.verb]
    if role == project.settings.committer:
        return "Use the crew_git tool."
    if role in project.settings.roles:
        return f"Leave it to {project.settings.committer}; a scratch repository under /tmp is open to you."
    return "Ask the person to run it."


def _writes_scratch_repository(project: Project, invocation: Invocation) -> bool:
    git = git_command(invocation)
    if git is None or git.folder is None or not git.writes or git.verb in SENDING:
        return False
    folder = os.path.realpath(git.folder)
    temporary = {os.path.realpath(place) for place in ("/tmp", tempfile.gettempdir())}
    if not any(covers(place, folder) for place in temporary):
        return False
    persons = (os.path.realpath(os.path.expanduser("~")), project.common_dir, *project.worktrees().values())
    return not any(covers(place, folder) for place in persons)


def _with_named_repositories(source: str, in_scratch: list[Invocation]) -> str:
    """Give each such git command its folder with `-C`.

    OpenCode's patterns know nothing of folders, and would deny `git commit` in a scratch repository too.
    And should the `cd` before it fail, the command cannot fall on the project.
    """
    for invocation in sorted(in_scratch, key=lambda invocation: invocation.command.start, reverse=True):
        command = invocation.command
        if invocation.wrapper is None and command.text.startswith("git ") and command.words[1] != "-C":
            folder = "." if covers(TEMPORARY, invocation.folder) else invocation.folder
            at = command.start + len("git")
            source = f"{source[:at]} -C {shlex.quote(folder)}{source[at:]}"
    return source
