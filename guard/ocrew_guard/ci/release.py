"""The image and the release of a version tag."""

from __future__ import annotations

import json
import os
import re
import time
import urllib.error
import urllib.request
from typing import Any
from urllib.parse import urlsplit

from ocrew_guard.ci.runner import Failed, execute, variable
from ocrew_guard.core.files import read_text
from ocrew_guard.core.git import git
from ocrew_guard.core.project import Project

FINAL = re.compile(r"v\d+(\.\d+)*(\+.*)?")
MAX_SUBJECTS = 200
RETRY_SECONDS = (0, 1, 5)


def is_latest(project: Project, tag: str) -> bool:
    """Neither a pre-release nor a fix to an older version."""
    tags = git(project, "tag", "--list", "--sort=-version:refname").splitlines()
    return tag == next(filter(FINAL.fullmatch, tags), None)


def repository_in_event() -> dict[str, Any]:
    """The repository, as the forge describes it in the event that started the workflow."""
    event = json.loads(read_text(os.environ.get("GITHUB_EVENT_PATH", "")) or "{}")
    repository: dict[str, Any] = event.get("repository") or {}
    return repository


def public_address(project: Project) -> str:
    """The forge's own address. The runner may know it only by an internal one, such as http://forgejo:3000."""
    page: str = repository_in_event().get("html_url", "")
    if page:
        return page.rsplit("/", 2)[0]
    return (project.settings.forge_url or variable("GITHUB_SERVER_URL")).rstrip("/")


def registry_of(server: str, forge: str) -> str:
    host = urlsplit(server).netloc.lower()
    if forge != "github":
        return host
    if host == "github.com":
        return "ghcr.io"
    return f"containers.{host}"


def refuse_to_expose_private_code() -> None:
    """On Forgejo, whoever can see an account can pull its images, even those of its private repositories."""
    repository = repository_in_event()
    is_public = repository.get("private") is False
    has_private_owner = (repository.get("owner") or {}).get("visibility") == "private"
    if is_public or has_private_owner or os.environ.get("PUBLIC_IMAGE") == "true":
        return
    raise Failed(
        "No image was pushed. This repository is private but its owner is not, so people who cannot read "
        "the code could pull the image. Move the repository to a private organisation. If the image is "
        "meant for everyone, set the Actions variable PUBLIC_IMAGE to true."
    )


def push_image(project: Project) -> None:
    if not os.path.isfile("Dockerfile"):
        print("There is no Dockerfile, so there is no image to push.")
        return
    token = variable("PACKAGE_TOKEN", "Add an Actions secret of that name: a token with write:package.")
    if project.settings.forge != "github":
        refuse_to_expose_private_code()
    repository, tag = variable("GITHUB_REPOSITORY"), variable("GITHUB_REF_NAME")
    server = public_address(project)
    registry = registry_of(server, project.settings.forge)
    name = f"{registry}/{repository}".lower()
    version = re.sub(r"[^\w.-]", "-", tag[1:], flags=re.ASCII)
    images = [f"{name}:{version}"]
    if is_latest(project, tag):
        images.append(f"{name}:latest")
    source = f"--label=org.opencontainers.image.source={server}/{repository}"
    user = variable("PACKAGE_USER")
    execute("docker", "login", registry, "--username", user, "--password-stdin", stdin=token)
    try:
        execute("docker", "build", source, *(f"--tag={image}" for image in images), ".")
        for image in images:
            execute("docker", "push", image)
    finally:
        execute("docker", "logout", registry)


def notes(project: Project, tag: str) -> str:
    """The version's section of the changelog, or else the subjects since the version before."""
    heading = rf"^(#+)[^\n]*(?<![\w.])v?{re.escape(tag[1:])}(?![\w.+-])[^\n]*\n"
    changelog = read_text(project.absolute("CHANGELOG.md")).replace("\r\n", "\n")
    if start := re.search(heading, changelog, re.MULTILINE):
        same_level_or_higher = "(?m)^#{1," + str(len(start[1])) + "} "
        section = re.split(same_level_or_higher, changelog[start.end() :])[0].strip()
        if section:
            return section
    previous = git(project, "describe", "--tags", "--abbrev=0", "--match=v[0-9]*", "HEAD^", check=False)
    span = f"{previous}..HEAD" if previous else "HEAD"
    return git(project, "log", "--no-merges", f"--max-count={MAX_SUBJECTS}", "--format=- %s", span, "--")


def publish(project: Project) -> None:
    repository, tag = variable("GITHUB_REPOSITORY"), variable("GITHUB_REF_NAME")
    fields = {
        "tag_name": tag,
        "name": tag,
        "body": notes(project, tag),
        "prerelease": not FINAL.fullmatch(tag),
    }
    if project.settings.forge == "github":
        api = variable("GITHUB_API_URL")
        # GitHub would otherwise show a fix to an older version as the latest release.
        fields["make_latest"] = "true" if is_latest(project, tag) else "false"
    else:
        api = variable("GITHUB_SERVER_URL").rstrip("/") + "/api/v1"
    url = f"{api}/repos/{repository}/releases"
    request = urllib.request.Request(url, json.dumps(fields).encode(), {"Content-Type": "application/json"})
    request.add_unredirected_header("Authorization", f"token {variable('RELEASE_TOKEN')}")
    # A forge that is still recording the pushed tag answers 500.
    for wait in RETRY_SECONDS:
        time.sleep(wait)
        status, text = _send(request)
        if status < 500:
            break
    if status == 201:
        print(f"Published the release {tag}.")
    elif status == 409 or (status == 422 and "already_exists" in text):
        print(f"The release {tag} exists already.")
    else:
        raise Failed(f"{url} gave {status}, and made no release: {text}")


def _send(request: urllib.request.Request) -> tuple[int, str]:
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            return response.status, ""
    except urllib.error.HTTPError as error:
        return error.code, error.read(500).decode(errors="replace")
    except OSError as error:
        raise Failed(f"no answer from {request.full_url}: {error}") from None
