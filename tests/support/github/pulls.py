"""Pull requests, their reviews, and what rulesets demand of a merge."""

from tests.support.github.issues import issue_of, new_issue, now
from tests.support.github.state import ACTIONS_APP, Refused, found, handles, ids

ADMINISTRATOR_ROLE = 5
VERDICTS = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}


def _fields(call, number):
    issue, pull = call.repo.issues[number], call.repo.pulls[number]
    repo = {"id": call.repo.id}
    return {
        key: issue[key] for key in ("id", "number", "title", "body", "state", "user", "labels", "html_url")
    } | {
        "head": {"ref": pull["head"], "sha": pull["sha"], "repo": repo},
        "base": {"ref": pull["base"], "repo": repo},
        "merged_at": pull["merged_at"],
    }


def _pull_of(call):
    number = issue_of(call)["number"]
    return number, found(call.repo.pulls.get(number))


def _matching(repo, state, head):
    for number, pull in reversed(repo.pulls.items()):
        if state in ("all", repo.issues[number]["state"]) and head in (
            None,
            f"{repo.owner.login}:{pull['head']}",
        ):
            yield number


def _diff(repo, pull, *options):
    return repo.git("diff", *options, f"{pull['base']}...{pull['sha']}")


@handles("pulls/create")
def create(call):
    repo, head, base = call.repo, call.body["head"], call.body["base"]
    problem = None
    if not repo.git("rev-list", "-1", f"{base}..{head}"):
        problem = f"No commits between {base} and {head}"
    if any(_matching(repo, "open", f"{repo.owner.login}:{head}")):
        problem = f"A pull request already exists for {repo.owner.login}:{head}."
    if problem:
        raise Refused(422, "Validation Failed", [{"code": "custom", "message": problem}])
    issue = new_issue(call, "pull")
    issue["pull_request"] = {"html_url": issue["html_url"]}
    repo.pulls[issue["number"]] = {"head": head, "base": base, "merged_at": None}
    repo.after_push()
    return 201, _fields(call, issue["number"])


@handles("pulls/list")
def listing(call):
    numbers = _matching(call.repo, call.query.get("state", "open"), call.query.get("head"))
    return 200, [_fields(call, number) for number in call.page(numbers)]


@handles("pulls/get")
def read(call):
    number, pull = _pull_of(call)
    if call.accept == "application/vnd.github.diff":
        return 200, _diff(call.repo, pull).encode()
    return 200, _fields(call, number)


@handles("pulls/create-review")
def review(call):
    number, pull = _pull_of(call)
    if call.body["event"] != "COMMENT" and issue_of(call)["user"]["login"] == call.user.login:
        raise Refused(422, "Can not approve your own pull request")
    notes = call.body.get("comments", [])
    if not {note["path"] for note in notes} <= set(_diff(call.repo, pull, "--name-only").splitlines()):
        raise Refused(422, "Path could not be resolved")
    fields = {"id": next(ids), "user": call.user.fields(), "body": call.body.get("body", "")}
    fields |= {"state": VERDICTS[call.body["event"]], "commit_id": call.body.get("commit_id", pull["sha"])}
    call.repo.reviews.append((number, fields))
    call.repo.notes += [(number, note | {"pull_request_review_id": fields["id"]}) for note in notes]
    return 200, fields


@handles("pulls/list-reviews")
def reviews(call):
    return 200, call.page(fields for number, fields in call.repo.reviews if number == _pull_of(call)[0])


@handles("pulls/list-review-comments")
def notes(call):
    return 200, call.page(fields for number, fields in call.repo.notes if number == _pull_of(call)[0])


def _may_bypass(call, ruleset):
    actors = {(actor["actor_type"], actor["actor_id"]) for actor in ruleset["bypass_actors"]}
    is_administrator = call.repo.access_of(call.user.login) == "admin"
    return ("User", call.user.id) in actors or (
        is_administrator and ("RepositoryRole", ADMINISTRATOR_ROLE) in actors
    )


def _has_passed(repo, commit, check):
    jobs = [job for job in repo.jobs if (job["head_sha"], job["name"]) == (commit, check["context"])]
    if jobs and check.get("integration_id", ACTIONS_APP) == ACTIONS_APP:
        return jobs[-1]["conclusion"] == "success"
    status = repo.statuses.get((commit, check["context"]), {})
    return "integration_id" not in check and status.get("state") == "success"


def _violations(repo, number, rule):
    commit = repo.pulls[number]["sha"]
    if rule["type"] == "update":
        yield "Cannot update this protected ref."
    if rule["type"] == "pull_request":
        verdicts = [(fields["state"], fields["commit_id"]) for of, fields in repo.reviews if of == number]
        if verdicts.count(("APPROVED", commit)) < rule["parameters"]["required_approving_review_count"]:
            yield "More approvals are required."
    if rule["type"] == "required_status_checks":
        for check in rule["parameters"]["required_status_checks"]:
            if not _has_passed(repo, commit, check):
                yield f"Required status check {check['context']} is expected."


@handles("pulls/merge")
def merge(call):
    repo, (number, pull) = call.repo, _pull_of(call)
    violations = []
    for ruleset in repo.rulesets_on(pull["base"]):
        if not _may_bypass(call, ruleset):
            violations += [text for rule in ruleset["rules"] for text in _violations(repo, number, rule)]
    if violations:
        raise Refused(405, f"Repository rule violations found: {' '.join(violations)}")
    tree = repo.git("merge-tree", "--write-tree", pull["base"], pull["sha"])
    parents = ["-p", pull["base"]] + (
        [] if call.body.get("merge_method") == "squash" else ["-p", pull["sha"]]
    )
    commit = repo.git("commit-tree", tree, *parents, "-m", f"Merge #{number}")
    repo.git("update-ref", f"refs/heads/{pull['base']}", commit)
    repo.issues[number]["state"], pull["merged_at"] = "closed", now()
    return 200, {"sha": commit, "merged": True}
