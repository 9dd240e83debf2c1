"""The answers that follow from a project's forge, when it gets a crew and when it moves to another forge."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import decode
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.merging.result import Note
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.stored import Stored
from ocrew_sync.project.discovery import ANSWERS_FILE
from ocrew_sync.project.folder import Files
from ocrew_sync.project.origin import forge_at, origin_of
from ocrew_sync.rendering.answers import Given

Answers = dict[str, Given]

FORGES = ("forgejo", "github")
ADDRESS_ANSWERS = ("forge_url", "forge_repo")
USUAL_RUNNERS = {"forgejo": "docker", "github": "ubuntu-latest"}
TESTS = re.compile(
    r"(?<![a-z])(py|unit|vi|c|nex|php|r)?(tests?|spec|unit)(?![a-z])"
    r"|\b(tox|nox|jest|mocha|mvnw?|gradlew?|rake|make (check|ci))\b"
)
RELEASES = re.compile(r"release|publish|docker push|build-push")


def origin_answers(root: Path) -> Answers:
    origin = origin_of(root)
    if origin is None:
        return {}
    if origin.forge == "none":
        return {"forge": Given("none")}
    return {
        "forge": Given(origin.forge),
        "forge_url": Given(origin.url),
        "forge_repo": Given(origin.repository),
    }


def first_forge_answers(files: Files, given: Answers, found: Answers) -> Answers:
    """`found`, made to fit what the caller gave and what the project has already."""
    found_forge = _text(found, "forge") or "forgejo"
    forge = _text(given, "forge") or found_forge
    if "forge" not in given and _text(given, "forge_url"):
        forge = "github" if forge_at(_text(given, "forge_url")) == "github" else "forgejo"
    # An unknown host is only guessed to be Forgejo, so it may be the Enterprise Server that is meant.
    if forge != found_forge and (found_forge, forge) != ("forgejo", "github"):
        found = _without(found, ADDRESS_ANSWERS)
    return {"forge_skip": Given(_owners_equivalents(files, forge))} | found | {"forge": Given(forge)}


def answers_after_move(draft: Draft, stored: Stored, given: Answers) -> Answers:
    """The stored answers, without those that were meant for the forge that the project is leaving."""
    forge = _text(given, "forge") or _text(stored.answers, "forge") or "forgejo"
    before = _rendered_forge(stored)
    if forge == before:
        return stored.answers
    # The person may have edited the answers file, so only what is still as it was rendered is dropped.
    rendered = _rendered_settings(stored)
    stale = [
        name for name in ADDRESS_ANSWERS if _text(stored.answers, name).rstrip("/") == rendered.get(name)
    ]
    if "forge" in given:
        stale += ADDRESS_ANSWERS
    if "forge" in given or _text(stored.answers, "runner_label") == USUAL_RUNNERS.get(before, "docker"):
        stale.append("runner_label")
    if "forge_url" in stale and "forge_url" not in given and (url := _text(stored.answers, "forge_url")):
        draft.notes.append(Note(ANSWERS_FILE, f"forge_url is no longer {url}; -d forge_url=URL sets it"))
    for path in _owners_workflows(draft.files, before):
        if stored.baseline and path not in stored.baseline.files:
            draft.notes.append(Note(path, f"this is your own, so it stays here, where only {before} runs it"))
    return _without(stored.answers, stale) | {"forge_skip": Given(_owners_equivalents(draft.files, forge))}


def _text(answers: Answers, name: str) -> str:
    return str(answers[name].value or "") if name in answers else ""


def _without(answers: Answers, names: Collection[str]) -> Answers:
    return {name: answer for name, answer in answers.items() if name not in names}


def _rendered_forge(stored: Stored) -> str:
    """The forge that the project's files were last made for."""
    answered = _text(stored.answers, "forge") or "forgejo"
    if stored.baseline is None:
        return answered
    # After a move, a file in conflict can still be on record under the earlier forge.
    for forge in (answered, *FORGES):
        if f".{forge}/workflows/crew.yml" in stored.baseline.files:
            return forge
    # A fork of the template may have no workflows, and then no such answer either.
    return "none" if "forge" in stored.answers else "forgejo"


def _rendered_settings(stored: Stored) -> dict[str, Any]:
    record = stored.baseline.files.get(".ocrew/settings.json") if stored.baseline else None
    try:
        return dict(json.loads(record.text)) if record and record.text else {}
    except ValueError:
        return {}


def _owners_workflows(files: Files, forge: str) -> list[str]:
    return [path for path in files.under(f".{forge}/workflows") if path.endswith((".yml", ".yaml"))]


def _owners_equivalents(files: Files, forge: str) -> list[str]:
    """The crew's workflows and templates whose place or whose work the owner's have taken."""
    if forge not in FORGES:
        return []
    taken: set[str] = set()
    for path in _owners_workflows(files, forge):
        taken.update(_work_of(files, path))
    # The forges look for templates in several folders, under any case.
    for path in [*files.under(f".{forge}"), *files.under(".github")]:
        name = path.partition("/")[2].lower()
        if name.startswith("pull_request_template"):
            taken.add("pull_request_template.md")
        if issue := re.fullmatch(r"issue_template/(epic|implementation|escalation)\.\w+", name):
            taken.add(f"ISSUE_TEMPLATE/{issue[1]}.md")
    for folder in ("", "docs/"):
        if files.read(f"{folder}pull_request_template.md") or files.read(f"{folder}PULL_REQUEST_TEMPLATE.md"):
            taken.add("pull_request_template.md")
    return sorted(taken)


def _work_of(files: Files, path: str) -> Iterator[str]:
    """Which of the crew's workflows this one makes needless."""
    if (name := Path(path).stem.lower()) in ("ci", "release"):
        yield f"workflows/{name}.yml"
    try:
        workflow = parse_yaml(decode(files.read(path) or b""), path).value
    except OcrewError:
        return  # The forge cannot run it either.
    if not isinstance(workflow, dict):
        return
    events = events_of(workflow)
    push = events.get("push") or {}
    on_tags = "tags" in push
    on_branches = "push" in events and (not on_tags or "branches" in push)
    work = "\n".join(_commands(workflow)).lower()
    if ("pull_request" in events or on_branches) and TESTS.search(work):
        yield "workflows/ci.yml"
    if (on_tags or "release" in events or name.startswith(("release", "publish"))) and RELEASES.search(
        f"{name} {work}"
    ):
        yield "workflows/release.yml"


def events_of(workflow: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """A workflow's events with their filters, in whichever of the three forms they are written."""
    written = workflow.get("on")
    if isinstance(written, dict):
        return {event: filters if isinstance(filters, dict) else {} for event, filters in written.items()}
    names = written if isinstance(written, list) else [written]
    return {str(name): {} for name in names}


def _commands(workflow: dict[str, Any]) -> Iterator[str]:
    """What the jobs run and use."""
    jobs = workflow.get("jobs")
    for job in jobs.values() if isinstance(jobs, dict) else ():
        if not isinstance(job, dict):
            continue
        steps = job.get("steps")
        for step in [job, *steps] if isinstance(steps, list) else [job]:
            if isinstance(step, dict):
                yield f"{step.get('run', '')} {step.get('uses', '')}"
