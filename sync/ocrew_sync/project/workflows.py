"""The workflows and templates that a project's owner has, and which of the crew's they make needless."""

import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import decode
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.project.folder import Files

Workflow = dict[str, Any]

# A word such as test, pytest or rspec (but not `latest`), or a tool that runs tests.
TESTS = re.compile(
    r"(?<![a-z])(py|unit|vi|c|nex|php|r|go)?(tests?|spec|unit)(sum)?(?![a-z])"
    r"|\b(tox|nox|jest|mocha|mvnw?|gradlew?|rake|(make|just|run) (check|ci))\b"
)
# As in `test -f FILE`, which runs no tests.
SHELLS_OWN_TEST = re.compile(r"(^|[;&|(!]|\bif) *test ", re.MULTILINE)
RELEASES = re.compile(r"release|publish|docker push|build-push")


class OwnersFiles(NamedTuple):
    """A project's files, apart from those that came from the template."""

    files: Files
    crews: Collection[str] = ()

    def under(self, folder: str) -> list[str]:
        return [path for path in self.files.under(folder) if path not in self.crews]

    def read(self, path: str) -> bytes | None:
        return self.files.read(path)


def as_map(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    return {}


def events_of(workflow: Workflow) -> dict[str, dict[str, Any]]:
    """A workflow's events with their filters, in whichever of the three forms they are written."""
    written = workflow.get("on")
    if isinstance(written, dict):
        return {event: as_map(filters) for event, filters in written.items()}
    if isinstance(written, list):
        return {str(name): {} for name in written}
    return {str(written): {}}


def jobs_of(workflow: Workflow) -> dict[str, dict[str, Any]]:
    return {key: as_map(job) for key, job in as_map(workflow.get("jobs")).items()}


def workflows_in(files: OwnersFiles, folder: str) -> dict[str, Workflow]:
    """By path. One that does not parse is empty, since the forge cannot run it either."""
    workflows: dict[str, Workflow] = {}
    for path in files.under(f"{folder}/workflows"):
        if path.endswith((".yml", ".yaml")):
            try:
                workflows[path] = as_map(parse_yaml(decode(files.read(path) or b""), path).value)
            except OcrewError:
                workflows[path] = {}
    return workflows


def other_folder_of_forgejo(files: OwnersFiles) -> str:
    """The folder whose workflows Forgejo runs today, if a new .forgejo/workflows would switch them off."""
    # Forgejo reads only the first of these three that exists.
    if files.under(".forgejo/workflows"):
        return ""
    for folder in (".gitea", ".github"):
        if files.under(f"{folder}/workflows"):
            return folder
    return ""


def needless_workflows(files: OwnersFiles, folder: str) -> Iterator[str]:
    """The crew's workflows for which the owner has one of the same name or purpose in this folder."""
    for path, workflow in workflows_in(files, folder).items():
        name = PurePosixPath(path).stem.lower()
        if name == "ci" or _runs_tests(workflow):
            yield "workflows/ci.yml"
        if name in ("release", "publish") or _releases(workflow):
            yield "workflows/release.yml"


def _runs_tests(workflow: Workflow) -> bool:
    events = events_of(workflow)
    push = events.get("push")
    on_branches = push is not None and ("tags" not in push or "branches" in push)
    commands = SHELLS_OWN_TEST.sub("", _commands(workflow))
    return ("pull_request" in events or on_branches) and bool(TESTS.search(commands))


def _releases(workflow: Workflow) -> bool:
    events = events_of(workflow)
    on_versions = "release" in events or "tags" in events.get("push", {})
    return on_versions and bool(RELEASES.search(_commands(workflow)))


def _commands(workflow: Workflow) -> str:
    """What the jobs run and use."""
    lines = []
    for job in jobs_of(workflow).values():
        lines.append(job.get("uses", ""))
        steps = job.get("steps")
        if not isinstance(steps, list):
            continue
        for step in map(as_map, steps):
            lines += [step.get("run", ""), step.get("uses", "")]
    return "\n".join(map(str, lines)).lower()


def needless_templates(files: OwnersFiles, folder: str) -> Iterator[str]:
    """The forges look for templates in several folders, and under any case."""
    for path in {*files.under(folder), *files.under(".github")}:
        name = path.partition("/")[2].lower()
        if name.startswith("pull_request_template"):
            yield "pull_request_template.md"
        if issue := re.fullmatch(r"issue_template/(epic|implementation|escalation)\.\w+", name):
            yield f"ISSUE_TEMPLATE/{issue[1]}.md"
    for name in ("pull_request_template.md", "PULL_REQUEST_TEMPLATE.md"):
        if files.read(name) or files.read(f"docs/{name}"):
            yield "pull_request_template.md"
