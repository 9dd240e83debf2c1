"""Issues with their labels, comments and dependencies."""

import shlex
from datetime import UTC, datetime

from tests.support.github.state import Refused, found, handles, ids

LONGEST_BODY = 65_536


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def issue_of(call):
    number = call.arguments.get("issue_number") or call.arguments["pull_number"]
    return found(call.repo.issues.get(int(number)))


def _body(call):
    if len(call.body.get("body") or "") > LONGEST_BODY:
        raise Refused(422, "Validation Failed", [{"code": "custom", "message": "body is too long"}])
    return call.body.get("body") or None


def _label(repo, name, color="ededed"):
    """A label that an issue is given comes into being."""
    return repo.labels.setdefault(name.lower(), {"id": next(ids), "name": name, "color": color})


def new_issue(call, kind="issues"):
    repo = call.repo
    number = len(repo.issues) + 1
    repo.issues[number] = {
        "id": next(ids),
        "number": number,
        "title": call.body["title"],
        "body": _body(call),
        "state": "open",
        "user": call.user.fields(),
        "labels": [_label(repo, name) for name in call.body.get("labels", [])],
        "html_url": f"{repo.url}/{kind}/{number}",
        "repository_url": f"{call.hub.url}/api/v3/repos/{repo.full_name}",
        "updated_at": now(),
    }
    return repo.issues[number]


@handles("issues/list-labels-for-repo")
def labels(call):
    return 200, call.page(call.repo.labels.values())


@handles("issues/create-label")
def create_label(call):
    if call.body["name"].lower() in call.repo.labels:
        raise Refused(422, "Validation Failed", [{"code": "already_exists", "field": "name"}])
    if call.body["color"].startswith("#"):
        raise Refused(422, "Validation Failed", [{"code": "invalid", "field": "color"}])
    return 201, _label(call.repo, call.body["name"], call.body["color"])


@handles("issues/add-labels")
def add_labels(call):
    present = issue_of(call)["labels"]
    wanted = [_label(call.repo, name) for name in call.body["labels"]]
    present += [label for label in wanted if label not in present]
    return 200, present


@handles("issues/remove-label")
def remove_label(call):
    present = issue_of(call)["labels"]
    label = call.repo.labels.get(call.arguments["name"].lower())
    present.remove(found(label if label in present else None))
    return 200, present


@handles("issues/create")
def create(call):
    return 201, new_issue(call)


@handles("issues/get")
def read(call):
    return 200, issue_of(call)


@handles("issues/update")
def update(call):
    _body(call)
    issue_of(call).update(call.body, updated_at=now())
    return 200, issue_of(call)


def _filtered(repo, state, label):
    for issue in reversed(repo.issues.values()):
        names = [one["name"].lower() for one in issue["labels"]]
        if state in ("all", issue["state"]) and (not label or label.lower() in names):
            yield issue


@handles("issues/list-for-repo")
def listing(call):
    """Pull requests are among them."""
    issues = _filtered(call.repo, call.query.get("state", "open"), call.query.get("labels"))
    return 200, call.page(issue for issue in issues if issue["updated_at"] >= call.query.get("since", ""))


@handles("search/issues-and-pull-requests")
def search(call):
    terms = shlex.split(call.query["q"], posix=False)
    words = [term.strip('"').lower() for term in terms if term.startswith('"')]
    qualifiers = dict(term.split(":", 1) for term in terms if not term.startswith('"'))
    if qualifiers.get("is") not in ("issue", "pull-request"):
        raise Refused(422, "Query must include 'is:issue' or 'is:pull-request'")
    repo = call.hub.repos[qualifiers["repo"].lower()]
    items = []
    for issue in _filtered(repo, qualifiers.get("state", "all"), qualifiers.get("label", "").strip('"')):
        if all(word in f"{issue['title']} {issue['body']}".lower() for word in words):
            items.append(issue)
    return 200, call.wrapped("items", items)


@handles("issues/create-comment")
def comment(call):
    issue, id = issue_of(call), next(ids)
    fields = {"id": id, "body": _body(call), "user": call.user.fields(), "created_at": now()}
    fields["html_url"] = f"{issue['html_url']}#issuecomment-{id}"
    call.repo.comments.append((issue["number"], fields))
    return 201, fields


@handles("issues/list-comments")
def comments(call):
    wanted = issue_of(call)["number"]
    return 200, call.page(fields for number, fields in call.repo.comments if number == wanted)


def _dependency(call, id):
    blockers = [issue["number"] for issue in call.repo.issues.values() if issue["id"] == id]
    return issue_of(call)["number"], found(next(iter(blockers), None))


@handles("issues/add-blocked-by-dependency")
def add_dependency(call):
    pair = _dependency(call, call.body["issue_id"])
    if pair in call.repo.dependencies:
        raise Refused(422, "Validation failed: Target issue has already been taken")
    call.repo.dependencies.append(pair)
    return 201, issue_of(call)


@handles("issues/remove-dependency-blocked-by")
def remove_dependency(call):
    call.repo.dependencies.remove(_dependency(call, int(call.arguments["issue_id"])))
    return 200, issue_of(call)


@handles("issues/list-dependencies-blocked-by")
def blockers(call):
    number = issue_of(call)["number"]
    return 200, call.page(call.repo.issues[by] for waiting, by in call.repo.dependencies if waiting == number)


@handles("issues/list-dependencies-blocking")
def blocked(call):
    number = issue_of(call)["number"]
    return 200, call.page(call.repo.issues[waiting] for waiting, by in call.repo.dependencies if by == number)
