"""Which repository on which server a clone belongs to, and whether the token may go there."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ocrew.forge.checkout import remotes, setting
from ocrew.forge.keys import ENTERPRISE_VARIABLES, token_variables
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import git
from ocrew_sync.core.text import read_text
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.project.discovery import answers_path
from ocrew_sync.project.origin import GITHUB, forge_at, is_github_cloud, parse_remote

# Where the clone's git config remembers the server that the person named.
SERVER_SETTINGS = {"forgejo": "ocrew.forge", "github": "ocrew.github"}
# The variable that names the server that the token in the environment is for.
HOME_VARIABLES = {"forgejo": "FORGEJO_URL", "github": "GH_HOST"}
NAME = r"(?!\.{1,2}(?:/|$))[A-Za-z0-9_.-]+"
SSH_REMOTES = (
    re.compile(r"ssh://(?:[^@/]+@)?(?P<host>[^:/]+)(?::\d+)?/(?P<path>.+)"),
    re.compile(r"(?:[^@/]+@)?(?P<host>[^:/]+):(?!//)/?(?P<path>.+)"),
)
DEFAULT_PORTS = {"http": 80, "https": 443}


class Location(NamedTuple):
    kind: str
    """forgejo or github."""
    url: str
    repository: str
    """`owner/name`, or empty while neither an answer nor a remote names one."""


def server_url(text: str, source: str | os.PathLike[str]) -> str:
    """The address in one spelling, so that two can be compared. An error names `source` as its place."""
    try:
        parts = urlsplit(text.strip())
        port = parts.port
    except ValueError:
        parts, port = urlsplit(""), None
    if "@" in parts.netloc:
        raise OcrewError("The forge's address must hold no login. A token goes in the environment.", source)
    plain = re.fullmatch(r"[\w.:\[\]-]+(/[\w.~/-]*)?", parts.netloc + parts.path)
    if parts.scheme not in DEFAULT_PORTS or not plain or parts.query or parts.fragment:
        raise OcrewError("The forge's address must look like https://forge.example.com.", source)
    host = parts.netloc.lower()
    if port == DEFAULT_PORTS[parts.scheme]:
        host = host.rpartition(":")[0]
    if host in ("github.com", "www.github.com", "api.github.com"):
        return GITHUB
    path = re.sub(r"(/api/v[13])?/*$", "", parts.path)
    return f"{parts.scheme}://{host}{path}"


def repository_name(text: str, source: str | os.PathLike[str]) -> str:
    name = text.strip().removesuffix(".git")
    if not re.fullmatch(f"{NAME}/{NAME}", name):
        raise OcrewError(f"{text!r} is no repository name. Write it as OWNER/NAME.", source)
    return name


def repository_of(remote: str, url: str) -> str | None:
    """`owner/name` if the remote is a repository on the server at `url`."""
    name = _path_on_server(remote, url).rstrip("/").removesuffix(".git")
    if re.fullmatch(f"{NAME}/{NAME}", name):
        return name
    return None


def _path_on_server(remote: str, url: str) -> str:
    """Empty if the remote is on another server."""
    if url == GITHUB:
        # This also knows GitHub's other host names.
        parsed = parse_remote(remote)
        if parsed and parsed.url == GITHUB:
            return parsed.repository
        return ""
    for form in SSH_REMOTES:
        found = form.fullmatch(remote)
        if found and found["host"].lower() == urlsplit(url).hostname:
            return found["path"]
    without_login = re.sub(r"//[^/]*@", "//", remote, count=1)
    with suppress(OcrewError):
        address = server_url(without_login, "remote")
        if address.startswith(f"{url}/"):
            return address.removeprefix(f"{url}/")
    return ""


def url_from_environment(kind: str) -> str:
    name = HOME_VARIABLES[kind]
    text = os.environ.get(name, "").strip()
    if not text:
        return ""
    if kind == "github" and "://" not in text:
        text = f"https://{text}"
    return server_url(text, name)


def remember(root: Path, kind: str, url: str) -> None:
    """Record a server that the person has named, where no commit can put one: in the clone's git config."""
    git(root, "config", "--local", SERVER_SETTINGS[kind], server_url(url, "forge_url"))


def kind_in(root: Path, answers: dict[str, Any]) -> str:
    kind = str(answers.get("forge") or "forgejo")
    if kind not in SERVER_SETTINGS:
        remedy = "Choose one: ocrew sync -d forge=github, or -d forge=forgejo"
        raise OcrewError(f"The answer forge is {kind}. {remedy}", answers_path(root))
    return kind


def locate(root: Path, url: str = "", repository: str = "") -> Location:
    """The arguments are what the person typed, and go before everything that is stored."""
    answers = read_answers(root)
    kind = kind_in(root, answers)
    if url:
        url = server_url(url, "--url")
    elif named := str(answers.get("forge_url") or ""):
        url = server_url(named, answers_path(root))
        _require_named_by_person(root, kind, url)
    elif url := setting(root, SERVER_SETTINGS[kind]):
        _require_named_by_person(root, kind, url)
    else:
        url = url_from_environment(kind)
    if not url:
        raise OcrewError(
            "This project names no server. Name a Forgejo server with: ocrew forge --url https://forge.example.com\n"
            "Or choose GitHub with: ocrew sync -d forge=github"
        )
    if kind == "forgejo" and is_github_cloud(url):
        raise OcrewError(f"{url} is GitHub. Move the project there first: ocrew sync -d forge=github")
    if repository:
        return Location(kind, url, repository_name(repository, "--repo"))
    if named := str(answers.get("forge_repo") or ""):
        return Location(kind, url, repository_name(named, answers_path(root)))
    for remote in remotes(root).values():
        if name := repository_of(remote, url):
            return Location(kind, url, name)
    return Location(kind, url, "")


def _require_named_by_person(root: Path, kind: str, url: str) -> None:
    """Only the person says where the token goes. Anyone can commit an answer, or offer a clone."""
    home = url_from_environment(kind)
    # github.com shares its token variables with ghe.com, and with no other server.
    if url == home or (url == GITHUB and not is_github_cloud(home)):
        return
    refusal = f"{token_variables(kind, url)[0]} was not sent to {url}"
    if home:
        # The token beside this variable is that server's, whatever the clone remembers.
        variable = HOME_VARIABLES[kind]
        raise OcrewError(
            f"{refusal}: {variable} is {home}.\n"
            f"If this project's forge is yours too, set {variable} and the token to those of that forge."
        )
    if url != setting(root, SERVER_SETTINGS[kind]):
        raise OcrewError(
            f"{refusal}: you have not named that server.\n"
            f"If that is your forge, a person confirms it with:\n  ocrew forge --url {url} --trust",
            answers_path(root),
        )


def locate_server(named: str) -> Location:
    """For work on many repositories. `named` is an address, `github`, or empty for the environment's."""
    if named == "github":
        job_server = os.environ.get("GITHUB_SERVER_URL") or GITHUB
        url = url_from_environment("github") or server_url(job_server, "GITHUB_SERVER_URL")
        return Location("github", url, "")
    if named:
        url = server_url(named, "--forge")
        # An Enterprise Server can have any host name. Then the kind of token that is set decides.
        has_enterprise_token = any(map(os.environ.get, ENTERPRISE_VARIABLES))
        if forge_at(url) == "github" or (has_enterprise_token and not os.environ.get("FORGEJO_TOKEN")):
            return Location("github", url, "")
        return Location("forgejo", url, "")
    for kind in HOME_VARIABLES:
        if url := url_from_environment(kind):
            return Location(kind, url, "")
    raise OcrewError("name the server with --forge URL or --forge github, or set FORGEJO_URL")


def read_answers(root: Path) -> dict[str, Any]:
    file = answers_path(root)
    answers = parse_yaml(read_text(file), str(file)).value
    if not isinstance(answers, dict):
        raise OcrewError("The answers must be a map of names to values.", file)
    return answers
