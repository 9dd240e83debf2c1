"""The answers that follow from a project's forge, when it gets a crew and when it moves to another forge."""

import json
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from ocrew_sync.merging.result import Note
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.stored import Stored
from ocrew_sync.project import workflows
from ocrew_sync.project.folder import Files
from ocrew_sync.project.layout import SETTINGS_FILE
from ocrew_sync.project.origin import forge_at, is_github_cloud
from ocrew_sync.rendering.answers import Given

Answers = dict[str, Given]

ADDRESS_ANSWERS = ("forge_url", "forge_repo")
USUAL_RUNNERS = {"forgejo": "docker", "github": "ubuntu-latest"}


def first_forge_answers(files: Files, given: Answers, found: Answers) -> Answers:
    """The answers that were `found`, corrected for those that were `given` and for the owner's workflows."""
    found_forge = _text(found, "forge") or "forgejo"
    forge = _text(given, "forge") or found_forge
    if "forge" not in given and _text(given, "forge_url"):
        forge = "github" if forge_at(_text(given, "forge_url")) == "github" else "forgejo"
    # An unknown host is only guessed to be Forgejo, so it may be the Enterprise Server that is meant.
    if forge != found_forge and (found_forge, forge) != ("forgejo", "github"):
        found = _without(found, ADDRESS_ANSWERS)
    return _fitted_to(workflows.OwnersFiles(files), forge) | found | {"forge": Given(forge)}


def answers_after_move(draft: Draft, stored: Stored, given: Answers) -> Answers:
    """The stored answers, without those that were meant for the forge that the project is leaving."""
    if "forge" not in given and is_github_cloud(_text(given, "forge_url").rstrip("/")):
        # No other forge can be at this address.
        given = given | {"forge": Given("github")}
    forge = _text(given, "forge") or _text(stored.answers, "forge") or "forgejo"
    rendered = _rendered_settings(stored)
    before = rendered.get("forge", "forgejo")
    if forge == before:
        return stored.answers
    stale = [*ADDRESS_ANSWERS, "runner_label"]
    if "forge" not in given:
        # The answers file was edited by hand, and what changed along with `forge` is meant for the new one.
        rendered["runner_label"] = USUAL_RUNNERS.get(before, "docker")
        stale = [name for name in stale if _text(stored.answers, name).rstrip("/") == rendered.get(name)]
    old_url = _text(stored.answers, "forge_url")
    if old_url and "forge_url" in stale and "forge_url" not in given:
        cause = f"forge_url is no longer {old_url}; -d forge_url=URL sets it"
        draft.notes.append(Note(draft.answers_file, cause))
    owners = workflows.OwnersFiles(draft.files, stored.baseline.files if stored.baseline else ())
    if stored.baseline:
        for path in workflows.workflows_in(owners, f".{before}"):
            draft.notes.append(Note(path, "this workflow is your own, so it was not moved"))
    return _without(stored.answers, stale) | _fitted_to(owners, forge) | {"forge": Given(forge)}


def _fitted_to(files: workflows.OwnersFiles, forge: str) -> Answers:
    """The answers that keep the crew's workflows and templates out of the way of the owner's."""
    other_folder = ""
    if forge == "forgejo":
        other_folder = workflows.other_folder_of_forgejo(files)
    needless: set[str] = set()
    if forge != "none":
        needless.update(workflows.needless_workflows(files, other_folder or f".{forge}"))
        needless.update(workflows.needless_templates(files, f".{forge}"))
    return {"forge_skip": Given(sorted(needless)), "workflow_folder": Given(other_folder)}


def _text(answers: Answers, name: str) -> str:
    if name not in answers:
        return ""
    return str(answers[name].value or "")


def _without(answers: Answers, names: Collection[str]) -> Answers:
    return {name: answer for name, answer in answers.items() if name not in names}


def _rendered_settings(stored: Stored) -> dict[str, Any]:
    """The settings as they were last rendered. Without a baseline, the answers are taken to be unedited."""
    record = stored.baseline.files.get(SETTINGS_FILE) if stored.baseline else None
    if record and record.text:
        with suppress(ValueError):
            return dict(json.loads(record.text))
    return {"forge": _text(stored.answers, "forge") or "forgejo"}
