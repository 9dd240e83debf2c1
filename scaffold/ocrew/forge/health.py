"""What `ocrew doctor` says about the forge. Nothing here asks a server."""

import os
from pathlib import Path
from typing import Any

from ocrew.forge.checkout import setting
from ocrew.forge.keys import token_variables
from ocrew.forge.location import read_answers, repository_of, server_url
from ocrew_guard.cli.health import Check
from ocrew_guard.core.settings import Settings
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.project.discovery import answers_path
from ocrew_sync.project.folder import Folder
from ocrew_sync.project.origin import GITHUB, Remote, is_github_cloud, origin_of
from ocrew_sync.project.workflows import OwnersFiles, other_folder_of_forgejo


def token_variable(settings: Settings) -> str:
    """The variable that the crew's token comes from, or should."""
    names = token_variables(settings.forge, settings.forge_url)
    for name in names:
        if os.environ.get(name):
            return name
    return names[0]


def check_forge(root: Path) -> Check:
    try:
        answers = read_answers(root)
        forge = str(answers.get("forge") or "forgejo")
        check = _check_origin(root, answers, forge)
        if check.level == "ok" and forge == "forgejo" and not answers.get("workflow_folder"):
            return _hidden_workflows(root) or check
    except (OcrewError, OSError) as error:
        return Check("forge", "fail", str(error))
    return check


def _check_origin(root: Path, answers: dict[str, Any], forge: str) -> Check:
    origin = origin_of(root)
    if origin is None or forge == "none":
        return Check("forge", "ok", f"the answer is {forge}")
    url = str(answers.get("forge_url") or "")
    if url:
        url = server_url(url, answers_path(root))
    # The answer `forge` is believed about any server but github.com, which cannot be Forgejo.
    if _is_origin_on(root, origin, url) and (forge == "github" or not is_github_cloud(url)):
        repository = str(answers.get("forge_repo") or origin.repository)
        if repository.lower() == origin.repository.lower():
            return Check("forge", "ok", f"{forge}, where origin is")
        difference = f"origin is {origin.repository}, but the answer forge_repo is {repository}"
        options = f"-d forge_repo={origin.repository}"
    elif not url and origin.forge == forge:
        return Check("forge", "ok", f"{forge}, without the agents' forge tools")
    else:
        difference = f"origin is on {origin.url}, but the crew is set up for {url or forge}"
        options = _answers_for(origin, forge)
    return Check("forge", "warn", f"{difference}; to follow origin: ocrew sync {options}")


def _hidden_workflows(root: Path) -> Check | None:
    """A warning if the crew's .forgejo/workflows keeps Forgejo from reading the owner's workflows."""
    crews = [f".forgejo/workflows/{name}.yml" for name in ("ci", "crew", "release")]
    folder = other_folder_of_forgejo(OwnersFiles(Folder(root), crews))
    if not folder or not (root / ".forgejo/workflows").exists():
        return None
    problem = f"Forgejo does not run {folder}/workflows while .forgejo/workflows exists"
    remedy = f"to put the crew's beside yours: ocrew sync -d workflow_folder={folder}"
    return Check("forge", "warn", f"{problem}; {remedy}")


def _is_origin_on(root: Path, origin: Remote, url: str) -> bool:
    if not url:
        return False
    return url == origin.url or repository_of(setting(root, "remote.origin.url"), url) is not None


def _answers_for(origin: Remote, forge: str) -> str:
    options = []
    if origin.forge != forge:
        options.append(f"-d forge={origin.forge}")
    if origin.forge != "none" and (origin.url != GITHUB or forge == "github"):
        options.append(f"-d forge_url={origin.url}")
    return " ".join(options)
