"""Which repository on which server a clone belongs to, and whether the token may go there."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ocrew.forge.checkout import remotes, setting
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import git
from ocrew_sync.core.text import read_text
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.project.discovery import ANSWERS_FILE

CHOSEN = "ocrew.forge"
NAME = r"(?!\.{1,2}(?:/|$))[A-Za-z0-9_.-]+"
SSH_REMOTE = re.compile(r"(?:ssh://(?:[^@/]+@)?([^:/]+)(?::\d+)?/|(?:[^@/]+@)?([^:/]+):(?!//)/?)(.+)")


class Location(NamedTuple):
    url: str
    repository: str
    """`owner/name`, or empty while neither an answer nor a remote names one."""


def server_url(text: str, source: str | os.PathLike[str]) -> str:
    try:
        parts = urlsplit(text.strip())
        port = parts.port
    except ValueError:
        parts, port = urlsplit(""), None
    if "@" in parts.netloc:
        raise OcrewError("The forge's address must hold no login. Put the token in FORGEJO_TOKEN.", source)
    plain = re.fullmatch(r"[\w.:\[\]-]+(/[\w.~/-]*)?", parts.netloc + parts.path)
    if parts.scheme not in ("http", "https") or not plain or parts.query or parts.fragment:
        raise OcrewError("The forge's address must look like https://forge.example.com.", source)
    host = parts.netloc.lower()
    if port == {"http": 80, "https": 443}[parts.scheme]:
        host = host.rpartition(":")[0]
    return f"{parts.scheme}://{host}{parts.path.rstrip('/').removesuffix('/api/v1')}"


def repository_name(text: str, source: str | os.PathLike[str]) -> str:
    if not re.fullmatch(f"{NAME}/{NAME}", name := text.strip().removesuffix(".git")):
        raise OcrewError(f"{text!r} is no repository name. Write it as OWNER/NAME.", source)
    return name


def repository_of(remote: str, url: str) -> str | None:
    """`owner/name` if the remote is a repository on the server at `url`."""
    if over_ssh := SSH_REMOTE.fullmatch(remote):
        if (over_ssh[1] or over_ssh[2]).lower() != urlsplit(url).hostname:
            return None
        path = over_ssh[3]
    else:
        try:
            address = server_url(re.sub(r"//[^/]*@", "//", remote, count=1), "remote")
        except OcrewError:
            return None
        if not address.startswith(f"{url}/"):
            return None
        path = address[len(url) + 1 :]
    name = path.rstrip("/").removesuffix(".git")
    return name if re.fullmatch(f"{NAME}/{NAME}", name) else None


def url_from_environment() -> str:
    text = os.environ.get("FORGEJO_URL", "").strip()
    return server_url(text, "FORGEJO_URL") if text else ""


def remember(root: Path, url: str) -> None:
    """Record a server that the person has named, where no commit can put one: in the clone's git config."""
    git(root, "config", "--local", CHOSEN, server_url(url, "forge_url"))


def locate(root: Path, url: str = "", repository: str = "") -> Location:
    """The arguments are what the person typed, and go before everything that is stored."""
    answers = read_answers(root)
    addresses = remotes(root).values()
    if url:
        url = server_url(url, "--url")
    elif named := str(answers.get("forge_url") or ""):
        url = server_url(named, root / ANSWERS_FILE)
        _require_choice(root, url, [remote for remote in addresses if repository_of(remote, url)])
    elif not (url := setting(root, CHOSEN) or url_from_environment()):
        raise OcrewError("This project has no forge. Name one: ocrew forge --url https://forge.example.com")
    if repository:
        return Location(url, repository_name(repository, "--repo"))
    if named := str(answers.get("forge_repo") or ""):
        return Location(url, repository_name(named, root / ANSWERS_FILE))
    return Location(url, next(filter(None, (repository_of(remote, url) for remote in addresses)), ""))


def _require_choice(root: Path, url: str, remotes_there: list[str]) -> None:
    """Anyone who can commit can change the answers, so they alone never say where the token goes."""
    home = url_from_environment()
    # An SSH remote vouches for the host, but not for sending the token there in clear.
    vouched = any(url.startswith("https:") or remote.startswith("http:") for remote in remotes_there)
    if url in (home, setting(root, CHOSEN)) or (vouched and not home):
        return
    why = f"FORGEJO_URL is {home}" if home else "only this file names it"
    raise OcrewError(
        f"FORGEJO_TOKEN was not sent to {url}: {why}.\nIf that is your forge, a person confirms it with:\n"
        f"  ocrew forge --url {url} --trust",
        root / ANSWERS_FILE,
    )


def read_answers(root: Path) -> dict[str, Any]:
    file = root / ANSWERS_FILE
    answers = parse_yaml(read_text(file), str(file)).value
    if not isinstance(answers, dict):
        raise OcrewError("The answers must be a map of names to values.", file)
    return answers
