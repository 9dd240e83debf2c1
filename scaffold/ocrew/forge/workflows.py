"""Which jobs of the crew's workflows report on every pull request. Only those can be required."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from ocrew.forge.checkout import committed_text
from ocrew.forge.records import Job
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import ask_git
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.project.workflows import as_map, events_of, jobs_of

CHECK_WORKFLOWS = ("workflows/ci.yml", "workflows/crew.yml")
MOST_VERSIONS = 20
EVENTS = ("pull_request_target", "pull_request")


class FoundJob(NamedTuple):
    job: Job
    doubt: str
    """Why it may not report on a pull request. Empty if it always does."""


def folder_of(kind: str, answers: dict[str, Any]) -> str:
    if kind == "forgejo" and answers.get("workflow_folder"):
        return str(answers["workflow_folder"])
    return f".{kind}"


def check_files(folder: str, answers: dict[str, Any]) -> list[str]:
    """A workflow that the crew left to the owner is the owner's to require."""
    skipped = answers.get("forge_skip") or ()
    return [f"{folder}/{name}" for name in CHECK_WORKFLOWS if name not in skipped]


def earlier_jobs(root: Path, file: str) -> Iterator[Job]:
    """The jobs in the file's recent versions. The forge may still require one that has been renamed."""
    commits = ask_git(root, "rev-list", f"--max-count={MOST_VERSIONS}", "HEAD", "--", f":/{file}") or ""
    for commit in commits.split():
        text = committed_text(root, commit, file) or ""
        with suppress(OcrewError):  # A version that does not parse never ran.
            for found in jobs_in(file, text, base=""):
                yield found.job


def jobs_in(file: str, text: str, base: str) -> Iterator[FoundJob]:
    """`base` is the branch that the pull requests are for."""
    workflow = as_map(parse_yaml(text, file).value)
    title = str(workflow.get("name") or file.rpartition("/")[2])
    events = events_of(workflow)
    event, doubt = "", "it does not run on pull requests"
    for name in EVENTS:
        if name in events:
            event, doubt = name, _why_filtered_out(events[name], base)
            break
    for key, details in jobs_of(workflow).items():
        job = Job(file, title, str(details.get("name") or key), event, _as_texts(details.get("runs-on")))
        matrix = as_map(details.get("strategy")).get("matrix") or {}
        if "${{" in job.name or "uses" in details or not _is_plain(matrix):
            yield FoundJob(job, doubt or "its name is not known until it runs")
        elif matrix and "if" in details:
            yield FoundJob(job, doubt or "it reports under another name when it is skipped")
        else:
            for values in itertools.product(*map(_as_texts, matrix.values())):
                yield FoundJob(_with_matrix(job, tuple(zip(matrix, values, strict=True))), doubt)


def _with_matrix(job: Job, matrix: tuple[tuple[str, str], ...]) -> Job:
    variables = {"${{matrix." + key + "}}": value for key, value in matrix}
    labels = tuple(variables.get(label.replace(" ", ""), label) for label in job.runner_labels)
    return job._replace(matrix=matrix, runner_labels=labels)


def _why_filtered_out(filters: dict[str, Any], base: str) -> str:
    if "paths" in filters or "paths-ignore" in filters:
        return "it runs only when certain paths change"
    if "types" in filters and not {"opened", "synchronize"} <= set(_as_texts(filters["types"])):
        return "it does not run on every push to a pull request"
    is_listed = "branches" not in filters or _matches(base, filters["branches"])
    if not is_listed or _matches(base, filters.get("branches-ignore")):
        return f"it does not run on pull requests into {base}"
    return ""


def _matches(branch: str, patterns: Any) -> bool:
    """The last pattern that matches decides, and one that starts with ! excludes."""
    for pattern in reversed(_as_texts(patterns)):
        if fnmatchcase(branch, pattern.removeprefix("!")):
            return not pattern.startswith("!")
    return False


def _is_plain(matrix: Any) -> bool:
    """Only lists of texts and whole numbers, which every forge spells alike in a job's name."""
    if not isinstance(matrix, dict):
        return False
    for values in matrix.values():
        if not isinstance(values, list) or "${{" in str(values):
            return False
        if any(type(value) not in (str, int) for value in values):
            return False
    return True


def _as_texts(value: Any) -> tuple[str, ...]:
    if value is None:
        return ()
    if isinstance(value, list):
        return tuple(map(str, value))
    return (str(value),)
