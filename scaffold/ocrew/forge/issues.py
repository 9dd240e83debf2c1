"""What an agent may write on issues and pull requests."""

from collections.abc import Collection, Sequence

from ocrew.forge import editing
from ocrew.forge.errors import ForgeError
from ocrew.forge.interface import Repository
from ocrew.forge.records import Issue, LineNote, as_title, marks_escalation


def _refuse_escalation(title: str, labels: Sequence[str]) -> None:
    if marks_escalation(title, labels):
        raise ForgeError("Escalate with crew_escalate, which freezes the work and opens the issue.")


def create(repo: Repository, title: str, body: str, labels: Sequence[str]) -> str:
    _refuse_escalation(title, labels)
    for issue in repo.issues("open"):
        if issue.title == as_title(title):
            raise ForgeError(f"#{issue.number} is open with this title. Comment there, or choose another.")
    issue = repo.create_issue(title, body, labels)
    return f"Opened #{issue.number}: {issue.url}"


def require_label(repo: Repository, label: str) -> None:
    known = repo.labels()
    if label.lower() not in map(str.lower, known):
        raise ForgeError(f"There is no label {label!r}. Labels: {', '.join(known) or 'none'}.")


def editable(repo: Repository, number: int, new_title: str) -> Issue:
    _refuse_escalation(new_title, ())
    issue = repo.issue(number)
    if issue.is_pull:
        raise ForgeError(f"#{number} is a pull request. Comment on it instead.")
    if issue.is_escalation:
        raise ForgeError(f"#{number} is an escalation, which only a person resolves. Comment on it instead.")
    return issue


def new_body(issue: Issue, text: str, replaces: str) -> str | None:
    """Appends, or replaces one passage. Never the whole text, as a model may have read only one page."""
    body = issue.body.replace("\r\n", "\n")
    replaces = replaces.replace("\r\n", "\n")
    if replaces:
        if (count := body.count(replaces)) != 1:
            raise ForgeError(f"`replaces` must occur once in #{issue.number}; it occurs {count} times.")
        return body.replace(replaces, text)
    if text:
        return f"{body.rstrip()}\n\n{text}".lstrip("\n")
    return None


def relabel(repo: Repository, issue: Issue, add: Sequence[str], remove: Collection[str]) -> None:
    _refuse_escalation("", add)
    if add:
        repo.add_labels(issue.number, add)
    for label in filter(issue.has_label, set(remove)):
        repo.remove_label(issue.number, label)


def relink(repo: Repository, number: int, add: Collection[int], remove: Collection[int]) -> None:
    if (add or remove) and not repo.has_dependencies():
        raise ForgeError(f"Issue dependencies are turned off in the settings of {repo.name}.")
    for blocker in remove:
        if repo.issue(blocker).is_escalation:
            raise ForgeError(f"#{blocker} is an escalation; it stops blocking when a person resolves it.")
        editing.unblock(repo, number, blocker)
    for blocker in add:
        repo.issue(blocker)  # raises if there is no such issue
        editing.block(repo, number, blocker)


def new_state(repo: Repository, issue: Issue, state: str) -> str | None:
    if state in ("unchanged", issue.state):
        return None
    # Forgejo refuses this itself. GitHub would let an agent close a plan that an escalation blocks.
    if state == "closed" and any(blocker.state == "open" for blocker in repo.blockers(issue.number)):
        raise ForgeError(f"#{issue.number} still has open dependencies, so it cannot be closed.")
    return state


def review(repo: Repository, number: int, passed: bool, summary: str, notes: Sequence[LineNote]) -> str:
    """Posts the verdict as a comment.

    An approval would count toward branch protection. A request for changes would block the merge until
    somebody dismisses it, and the forge refuses one from the account that opened the pull request.
    """
    pull = repo.pull(number)
    verdict = "no blocking findings" if passed else "changes requested"
    repo.review(pull, f"**Crew review: {verdict}**\n\n{summary}", notes)
    return f"Reviewed: {pull.url}"
