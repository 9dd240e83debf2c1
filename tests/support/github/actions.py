"""Statuses, and Actions as far as it shows through the API. No step is run here; act does that."""

import yaml

from tests.support.github.state import Refused, found, handles, ids

JOB_FIELDS = ("id", "name", "head_sha", "status", "conclusion")


def _workflows(repo, revision):
    for path in (repo.git("ls-tree", "--name-only", revision, ".github/workflows/") or "").splitlines():
        yield path, yaml.load(repo.git("cat-file", "blob", f"{revision}:{path}"), yaml.BaseLoader)


def _is_allowed(repo, path, event):
    """A public repository needs a policy for pull_request_target."""
    for policy in repo.policies.values():
        if policy["enforcement"] == "active" and path in policy["conditions"]["workflow_path"]["include"]:
            return event in policy["rules"][0]["parameters"]["allowed_events"]
    return repo.private or event != "pull_request_target"


def run_jobs(repo, number, failures):
    """Record the jobs that a pull request starts. `failures` has the log of each that is to fail."""
    commit = repo.pulls[number]["sha"]
    for event, revision in (("pull_request", commit), ("pull_request_target", repo.default_branch)):
        for path, workflow in _workflows(repo, revision):
            if not (repo.actions["enabled"] and event in workflow["on"] and _is_allowed(repo, path, event)):
                continue
            run = {"id": next(ids), "workflow_id": hash(path) % 10**6, "path": path, "event": event}
            for key, details in workflow["jobs"].items():
                name = details.get("name", key)
                job = {"id": next(ids), "name": name, "head_sha": commit, "status": "completed", "run": run}
                job |= {
                    "conclusion": "failure" if key in failures else "success",
                    "log": failures.get(key, ""),
                }
                repo.jobs.append(job)


def _brief(job):
    return {key: job[key] for key in JOB_FIELDS}


def _commit(call):
    if (commit := call.repo.git("rev-parse", "--verify", f"{call.arguments['ref']}^{{commit}}")) is None:
        raise Refused(422, "No commit found for SHA")
    return commit


@handles("repos/create-commit-status")
def post_status(call):
    call.repo.statuses[call.arguments["sha"], call.body["context"]] = call.body
    return 201, call.body


@handles("repos/get-combined-status-for-ref")
def statuses(call):
    commit = _commit(call)
    return 200, call.wrapped("statuses", [one for (of, _), one in call.repo.statuses.items() if of == commit])


@handles("checks/list-for-ref")
def check_runs(call):
    if call.login.scopes is None:
        raise Refused(403, "Resource not accessible by personal access token")
    commit = _commit(call)
    latest = {job["name"]: _brief(job) for job in call.repo.jobs if job["head_sha"] == commit}
    return 200, call.wrapped("check_runs", latest.values())


@handles("actions/list-workflow-runs-for-repo", "actions/list-workflow-runs")
def runs(call):
    matching = {}
    for job in reversed(call.repo.jobs):
        is_of_commit = call.query.get("head_sha", job["head_sha"]) == job["head_sha"]
        if is_of_commit and job["run"]["path"].endswith(call.arguments.get("workflow_id", "")):
            matching[job["run"]["id"]] = job["run"]
    return 200, call.wrapped("workflow_runs", matching.values())


@handles("actions/list-jobs-for-workflow-run")
def jobs(call):
    run = int(call.arguments["run_id"])
    return 200, call.wrapped("jobs", [_brief(job) for job in call.repo.jobs if job["run"]["id"] == run])


@handles("actions/download-job-logs-for-workflow-run")
def log(call):
    job = found(next((job for job in call.repo.jobs if job["id"] == int(call.arguments["job_id"])), None))
    call.hub.files[f"/files/{job['id']}"] = job["log"].encode()
    call.headers["Location"] = f"{call.hub.url}/files/{job['id']}"
    return 302, None


@handles("actions/get-github-actions-permissions-repository")
def permissions(call):
    call.require_admin()
    return 200, call.repo.actions


@handles("actions/list-self-hosted-runners-for-repo")
def runners(call):
    call.require_admin()
    return 200, call.wrapped("runners", [{"labels": [{"name": label}]} for label in call.repo.runners])


@handles("actions/list-self-hosted-runners-for-org")
def runners_of_organisation(call):
    raise Refused(403, "You must be an org admin or have the runners fine-grained permission.")


@handles("actions/get-repo-actions-policies")
def policies(call):
    call.require_admin()
    return 200, call.wrapped("policies", call.repo.policies.values())


@handles("actions/create-repo-actions-policy")
def create_policy(call):
    call.require_admin()
    id = next(ids)
    call.repo.policies[id] = {"id": id} | call.body
    return 201, call.repo.policies[id]
