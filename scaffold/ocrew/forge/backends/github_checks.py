"""A commit's checks on GitHub, which keeps the statuses of other services apart from its check runs."""

from collections.abc import Iterator

from ocrew.forge.backends.github_api import GitHubApi
from ocrew.forge.backends.http import Json
from ocrew.forge.errors import ForgeError
from ocrew.forge.records import Check, CheckState, JobLog

# Any other conclusion, such as cancelled or timed_out, is a failure.
STATES: dict[str | None, CheckState] = {
    None: "pending",
    "success": "success",
    "neutral": "success",
    "skipped": "skipped",
    "action_required": "pending",
}


def checks(api: GitHubApi, repository: str, commit: str) -> list[Check]:
    try:
        statuses = list(api.each(f"{repository}/commits/{commit}/status", "statuses"))
        runs = _check_runs(api, repository, commit)
    except ForgeError as error:
        if error.status not in (404, 422):
            raise
        return []  # The commit is not pushed.
    found = []
    for item in statuses:
        found.append(
            Check(item["context"], item["state"], item["description"] or "", item["target_url"] or "")
        )
    for run in runs:
        state = STATES.get(run["conclusion"], "failure")
        detail = run["conclusion"] or run["status"]
        if detail == state:
            detail = ""
        found.append(Check(run["name"], state, detail, run["html_url"] or ""))
    return found


def _check_runs(api: GitHubApi, repository: str, commit: str) -> list[Json]:
    try:
        return list(api.each(f"{repository}/commits/{commit}/check-runs", "check_runs"))
    except ForgeError as error:
        if error.status != 403:
            raise
    # A fine-grained token may not read check runs, but it may read the Actions jobs behind them.
    return list(_jobs(api, repository, commit))


def _jobs(api: GitHubApi, repository: str, commit: str) -> Iterator[Json]:
    """The jobs of the latest run of each workflow, for each event that started it."""
    seen = set()
    for run in api.each(f"{repository}/actions/runs", "workflow_runs", head_sha=commit):
        if (run["workflow_id"], run["event"]) not in seen:
            seen.add((run["workflow_id"], run["event"]))
            yield from api.each(f"{repository}/actions/runs/{run['id']}/jobs", "jobs")


def failed_job_logs(api: GitHubApi, repository: str, commit: str) -> Iterator[JobLog]:
    for job in _jobs(api, repository, commit):
        if job["conclusion"] in ("failure", "timed_out"):
            yield JobLog(job["name"], api.download(f"{repository}/actions/jobs/{job['id']}/logs"))
