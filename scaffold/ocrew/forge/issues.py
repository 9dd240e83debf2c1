"""What an agent may write on issues and pull requests."""

from collections.abc import Collection

from ocrew.forge.client import ForgeError, Json
from ocrew.forge.repository import Repository, is_escalation, one_line


def _refuse_escalation(title: str, labels: Collection[str]) -> None:
    if is_escalation({"title": one_line(title), "labels": [{"name": name} for name in labels]}):
        raise ForgeError("Escalate with crew_escalate, which freezes the work and opens the issue.")


def create(repo: Repository, title: str, body: str, labels: Collection[str]) -> str:
    _refuse_escalation(title, labels)
    for issue in repo.issues(state="open"):
        if issue["title"] == one_line(title):
            raise ForgeError(f"#{issue['number']} is open with this title. Comment there, or choose another.")
    issue = repo.create_issue(title, body, labels)
    return f"Opened #{issue['number']}: {issue['html_url']}"


def editable(repo: Repository, number: int) -> Json:
    issue = repo.issue(number)
    if issue.get("pull_request"):
        raise ForgeError(f"#{number} is a pull request. Comment on it instead.")
    if is_escalation(issue):
        raise ForgeError(f"#{number} is an escalation, which only a person resolves. Comment on it instead.")
    return issue


def changed_fields(issue: Json, title: str, text: str, replaces: str) -> dict[str, str]:
    """There is no way to replace the whole text, which a model may have read only a page of."""
    _refuse_escalation(title, ())
    fields = {"title": one_line(title)} if title.strip() else {}
    body, replaces = (part.replace("\r\n", "\n") for part in (issue["body"] or "", replaces))
    if replaces:
        if (count := body.count(replaces)) != 1:
            raise ForgeError(f"`replaces` must occur once in #{issue['number']}; it occurs {count} times.")
        fields["body"] = body.replace(replaces, text)
    elif text:
        fields["body"] = f"{body.rstrip()}\n\n{text}".lstrip("\n")
    return fields


def relabel(repo: Repository, issue: Json, add: Collection[str], remove: Collection[str]) -> None:
    _refuse_escalation("", add)
    if add:
        repo.add_labels(issue["number"], add)
    repo.remove_labels(issue, remove)


def relink(repo: Repository, number: int, add: Collection[int], remove: Collection[int]) -> None:
    if (add or remove) and not repo.has_dependencies():
        raise ForgeError(f"Issue dependencies are turned off in the settings of {repo.name}.")
    for blocker in remove:
        if is_escalation(repo.issue(blocker)):
            raise ForgeError(f"#{blocker} is an escalation; it stops blocking when a person resolves it.")
        repo.set_dependency(number, blocker, wanted=False)
    for blocker in add:
        repo.issue(blocker)
        repo.set_dependency(number, blocker)


def review(repo: Repository, number: int, passed: bool, summary: str, notes: list[Json]) -> str:
    """Never an approval, since branch protection counts those."""
    pull = repo.pull(number)
    body = f"**Crew review: {'no blocking findings' if passed else 'changes requested'}**\n\n{summary}"
    fields = {"body": body, "comments": notes, "commit_id": pull["head"]["sha"]}
    # A request for changes is not used either: only an approval or a dismissal would ever lift it,
    # and the forge refuses it from the account that opened the pull request.
    repo.forge.send("POST", f"{repo.path}/pulls/{number}/reviews", event="COMMENT", **fields)
    return f"Reviewed: {pull['html_url']}"
