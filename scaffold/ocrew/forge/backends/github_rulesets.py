"""Branch protection on GitHub, as rulesets of ocrew's own. The owner's other rulesets are left alone."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

from ocrew.forge.backends.github_api import GitHubApi
from ocrew.forge.backends.http import Json
from ocrew.forge.backends.protection import approvals_wanted, protection_summary
from ocrew.forge.errors import ForgeError, NotOffered
from ocrew.forge.records import Job, Protection, Step

MAIN = "ocrew"
# Whoever may bypass a ruleset bypasses all of it, so the list of mergers needs one of its own.
MERGERS = "ocrew mergers"
SETTINGS = ("name", "target", "enforcement", "conditions", "bypass_actors", "rules")
# Nobody can approve their own pull request, so without this a lone owner could never merge.
ADMINISTRATORS = {"actor_type": "RepositoryRole", "actor_id": 5, "bypass_mode": "pull_request"}
ACTIONS_APP = 15368
REVIEW_DEFAULTS = {
    "required_approving_review_count": 0,
    "require_code_owner_review": False,
    # The crew pushes with its person's git login, and this would bar that person from approving.
    "require_last_push_approval": False,
    "required_review_thread_resolution": False,
}


def protection(api: GitHubApi, repository: str, branch: str, wanted: Protection) -> Step:
    path = f"{repository}/rulesets"
    ids = _own_rulesets(api, path)
    before = {name: _settings(api.get(f"{path}/{id}")) for name, id in ids.items()}

    after = {MAIN: _with_rules(before, MAIN, "deletion", "non_fast_forward")}
    review = _parameters(after[MAIN], "pull_request", REVIEW_DEFAULTS)
    approvals = approvals_wanted(wanted, review["required_approving_review_count"], MERGERS in before)
    review.update(required_approving_review_count=approvals, dismiss_stale_reviews_on_push=True)
    has_checks = _require_checks(api, after[MAIN], wanted)
    mergers = None
    if wanted.mergers or MERGERS in before:
        after[MERGERS] = _with_rules(before, MERGERS, "update")
        _let_merge(api, after[MERGERS], wanted)
        mergers = wanted.mergers or ["those listed"]
    # The list of mergers goes first, since it may be what makes fewer approvals safe.
    changed = [name for name in reversed(after) if after[name] != before.get(name)]

    def protect() -> None:
        with _explaining_free_plan():
            for name in changed:
                if name in ids:
                    api.send("PUT", f"{path}/{ids[name]}", **after[name])
                else:
                    api.send("POST", path, **after[name])

    summary = protection_summary(approvals, mergers, has_checks=has_checks, has_pushers=False)
    if not changed:
        return Step("protection", f"{branch}: {summary}")
    return Step("protection", f"{branch}: {summary}", protect)


def _own_rulesets(api: GitHubApi, path: str) -> dict[str, int]:
    """The id of each by its name. An organisation's ruleset of the same name is not ours to change."""
    with _explaining_free_plan():
        listed = api.each_if_any(path)
    ids = {}
    for item in listed:
        if item["name"] in (MAIN, MERGERS) and item.get("source_type", "Repository") == "Repository":
            ids[item["name"]] = item["id"]
    return ids


@contextmanager
def _explaining_free_plan() -> Iterator[None]:
    try:
        yield
    except ForgeError as error:
        if error.status != 403 or "upgrade" not in error.cause.lower():
            raise
        raise NotOffered(
            "On this plan, GitHub protects no branch of a private repository. Any token with write access, "
            "the crew's too, can push to the default branch, and can merge without an approval or green "
            "checks. Upgrade the plan or make the repository public, and run `ocrew forge` again."
        ) from None


def _settings(ruleset: Json) -> Json:
    return {field: ruleset[field] for field in SETTINGS if field in ruleset}


def _with_rules(present: dict[str, Json], name: str, *rule_types: str) -> Json:
    """A copy of the ruleset, or a new one, that holds the default branch to at least these rules."""
    ruleset = copy.deepcopy(present.get(name)) or {"name": name, "bypass_actors": [ADMINISTRATORS]}
    ruleset.update(target="branch", enforcement="active")
    ruleset["conditions"] = ruleset.get("conditions") or {}
    branches = ruleset["conditions"].setdefault("ref_name", {"include": [], "exclude": []})
    if "~DEFAULT_BRANCH" not in branches["include"]:
        branches["include"].append("~DEFAULT_BRANCH")
    rules = ruleset.setdefault("rules", [])
    known = {rule["type"] for rule in rules}
    for rule_type in rule_types:
        if rule_type not in known:
            rules.append({"type": rule_type})
    return ruleset


def _parameters(ruleset: Json, rule_type: str, defaults: Json) -> Json:
    """The parameters of the ruleset's rule of this type. The rule is added if it is missing."""
    for rule in ruleset["rules"]:
        if rule["type"] == rule_type:
            parameters: Json = rule["parameters"]
            return parameters
    parameters = dict(defaults)
    ruleset["rules"].append({"type": rule_type, "parameters": parameters})
    return parameters


def _require_checks(api: GitHubApi, ruleset: Json, wanted: Protection) -> bool:
    """Returns whether any check is required now."""
    defaults = {"strict_required_status_checks_policy": False, "required_status_checks": []}
    parameters = _parameters(ruleset, "required_status_checks", defaults)
    required = dict.fromkeys(map(_check_name, wanted.required))
    withdrawn = set(map(_check_name, wanted.withdrawn)) - required.keys()
    checks = [check for check in parameters["required_status_checks"] if check["context"] not in withdrawn]
    present = {check["context"] for check in checks}
    missing = [name for name in required if name not in present]
    if missing:
        reporter = _only_from_actions(api)
        checks += [{"context": name} | reporter for name in missing]
    parameters["required_status_checks"] = checks
    if not checks:
        ruleset["rules"] = [rule for rule in ruleset["rules"] if rule["type"] != "required_status_checks"]
    return bool(checks)


def _check_name(job: Job) -> str:
    if not job.matrix:
        return job.name
    values = [value for _, value in job.matrix]
    return f"{job.name} ({', '.join(values)})"


def _only_from_actions(api: GitHubApi) -> Json:
    """Tied to the Actions app, a check cannot be passed by a token that posts its own green status."""
    if not api.is_enterprise_server():
        return {"integration_id": ACTIONS_APP}
    app = api.peek("/apps/github-actions")
    if not app:
        return {}
    return {"integration_id": app["id"]}


def _let_merge(api: GitHubApi, ruleset: Json, wanted: Protection) -> None:
    for name in wanted.mergers:
        actor = {
            "actor_type": "User",
            "actor_id": api.get(f"/users/{name}")["id"],
            "bypass_mode": "pull_request",
        }
        if actor not in ruleset["bypass_actors"]:
            ruleset["bypass_actors"].append(actor)
