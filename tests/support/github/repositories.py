"""Accounts, repositories, their contents and their settings."""

import base64

from tests.support.github.state import ACTIONS_APP, Refused, found, handles, ids


@handles("meta/get")
def meta(call):
    return 200, {"verifiable_password_authentication": False}


@handles("apps/get-by-slug")
def app(call):
    return 200, {"id": ACTIONS_APP, "owner": call.user.fields()}


@handles("users/get-authenticated", "users/get-by-username")
def user(call):
    name = call.arguments.get("username", call.user.login)
    return 200, found(call.hub.accounts.get(name.lower())).fields()


@handles("repos/create-in-org", "repos/create-for-authenticated-user")
def create(call):
    owner = found(call.hub.accounts.get(call.arguments.get("org", call.user.login)))
    if "org" in call.arguments and owner.type != "Organization":
        raise Refused(404, "Not Found")
    repo = call.hub.add_repository(owner, call.body["name"], call.body.get("private", False))
    return 201, repo.fields(call.user)


@handles("repos/list-for-org", "repos/list-for-user", "repos/list-for-authenticated-user")
def listing(call):
    repos = [repo for repo in call.hub.repos.values() if repo.access_of(call.user.login) != "none"]
    if "org" in call.arguments:
        repos = [repo for repo in repos if repo.owner.login == call.arguments["org"]]
    elif "username" in call.arguments:
        repos = [
            repo for repo in repos if repo.owner.login == call.arguments["username"] and not repo.private
        ]
    else:
        repos = [repo for repo in repos if repo.access_of(call.user.login) != "read"]
    return 200, [repo.fields(call.user) for repo in call.page(repos)]


@handles("repos/get", "repos/update")
def details(call):
    call.repo.settings.update(call.body)
    return 200, call.repo.fields(call.user)


@handles("repos/replace-all-topics")
def topics(call):
    call.repo.settings["topics"] = call.body["names"]
    return 200, call.body


def _branch(repo, name, commit):
    return {"name": name, "commit": {"sha": commit}, "protected": bool(repo.rulesets_on(name))}


@handles("repos/list-branches")
def branches(call):
    return 200, [_branch(call.repo, *item) for item in call.page(call.repo.branches().items())]


@handles("repos/get-branch")
def branch(call):
    name = call.arguments["branch"]
    return 200, _branch(call.repo, name, found(call.repo.branches().get(name)))


@handles("repos/get-content")
def content(call):
    path = call.arguments["path"]
    text = found(call.repo.git("cat-file", "blob", f"{call.query.get('ref', 'HEAD')}:{path}"))
    return 200, {"type": "file", "encoding": "base64", "content": base64.encodebytes(text.encode()).decode()}


@handles("repos/compare-commits")
def compare(call):
    base, head = call.arguments["base"], call.arguments["head"]
    log = found(call.repo.git("log", "-z", "--reverse", "--format=%H %B", f"{base}..{head}"))
    commits = [entry.split(" ", 1) for entry in log.split("\0") if entry]
    return 200, {"commits": [{"sha": id, "commit": {"message": text}} for id, text in call.page(commits)]}


@handles("repos/get-collaborator-permission-level")
def permission(call):
    return 200, {"permission": call.repo.access_of(call.arguments["username"])}


@handles("repos/add-collaborator")
def invite(call):
    call.require_admin()
    if call.body["permission"] != "push":
        raise Refused(422, "Validation Failed")
    invitee = found(call.hub.accounts.get(call.arguments["username"]))
    call.repo.invitations.append({"id": next(ids), "invitee": invitee.fields(), "permissions": "write"})
    return 201, call.repo.invitations[-1]


@handles("repos/list-invitations")
def invitations(call):
    return 200, call.page(call.repo.invitations)


def _require_plan(call):
    if call.repo.private and not call.repo.owner.is_paying:
        raise Refused(403, "Upgrade to GitHub Pro or make this repository public to enable this feature.")


@handles("repos/get-repo-rulesets")
def rulesets(call):
    _require_plan(call)
    brief = ("id", "name", "source_type", "enforcement")
    return 200, [{key: ruleset[key] for key in brief} for ruleset in call.page(call.repo.rulesets.values())]


@handles("repos/get-repo-ruleset")
def ruleset(call):
    return 200, found(call.repo.rulesets.get(int(call.arguments["ruleset_id"])))


@handles("repos/create-repo-ruleset")
def create_ruleset(call):
    call.require_admin()
    _require_plan(call)
    if any(other["name"] == call.body["name"] for other in call.repo.rulesets.values()):
        raise Refused(422, "Validation Failed", [{"code": "custom", "message": "Name must be unique"}])
    id = next(ids)
    call.repo.rulesets[id] = {"id": id, "source_type": "Repository", "bypass_actors": []} | call.body
    return 201, call.repo.rulesets[id]


@handles("repos/update-repo-ruleset")
def update_ruleset(call):
    call.require_admin()
    ruleset(call)[1].update(call.body)
    return ruleset(call)


@handles("repos/create-release")
def create_release(call):
    if any(other["tag_name"] == call.body["tag_name"] for other in call.repo.releases):
        raise Refused(422, "Validation Failed", [{"code": "already_exists", "field": "tag_name"}])
    call.repo.releases.append({key: call.body[key] for key in ("tag_name", "body", "prerelease")})
    return 201, call.repo.releases[-1]


@handles("repos/list-releases")
def releases(call):
    return 200, call.page(call.repo.releases)
