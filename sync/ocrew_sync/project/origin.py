"""Which forge an address belongs to, as far as that can be told without asking the server."""

import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from ocrew_sync.core.git import ask_git

GITHUB = "https://github.com"
REMOTE = re.compile(
    r"(?:(?P<web>https?)://|ssh://|git://)?(?:[^@/]+@)?(?P<host>[\w.-]+)(?P<port>:\d+(?=/))?[:/]/?"
    r"(?P<base>(?:[\w.~-]+/)*?)(?P<repository>[\w~][\w.-]*/[\w.-]+?)(?:\.git)?/?",
    re.ASCII,
)
# GitHub's other host names, and the SSH aliases that people with two accounts give it.
GITHUB_ALIAS = re.compile(r"(www\.|ssh\.)?github\.com([-_][\w-]+)?|github([-_][\w-]+)?")
FORGEJO_HOSTS = re.compile(r"forgejo|gitea|codeberg")
OTHER_FORGES = re.compile(r"gitlab|bitbucket|azure|visualstudio|amazonaws|googlesource|sr\.ht")


class Remote(NamedTuple):
    forge: str
    """forgejo, github, or none for a forge that ocrew does not work with."""
    url: str
    repository: str


def is_github_cloud(url: str) -> bool:
    """Run by GitHub itself, unlike an Enterprise Server."""
    return bool(re.fullmatch(r"https://(github|[a-z0-9-]+\.ghe)\.com", url))


def forge_at(url: str) -> str:
    """Most servers that people run themselves are Forgejo or Gitea, so an unknown one is taken for that."""
    return _known_forge_at(url) or "forgejo"


def is_known_server(url: str) -> bool:
    return _known_forge_at(url) is not None


def _known_forge_at(url: str) -> str | None:
    host = urlsplit(url).netloc.lower()
    if url == os.environ.get("FORGEJO_URL", "").rstrip("/"):
        return "forgejo"
    if "github" in host or host.endswith(".ghe.com") or host == os.environ.get("GH_HOST", "").lower():
        return "github"
    if OTHER_FORGES.search(host):
        return "none"
    if FORGEJO_HOSTS.search(host):
        return "forgejo"
    return None


def parse_remote(address: str) -> Remote | None:
    """None for a folder, or an SSH alias that could be anything."""
    found = REMOTE.fullmatch(address)
    if found is None or ":" not in address:
        return None
    host = found["host"].lower()
    if GITHUB_ALIAS.fullmatch(host) and (not found["web"] or host.endswith("github.com")):
        url = GITHUB
    elif found["web"]:
        url = f"{found['web']}://{host}{found['port'] or ''}/{found['base']}".rstrip("/")
    elif "." in host.strip("."):
        url = f"https://{host}"
    else:
        return None
    return Remote(forge_at(url), url, found["repository"])


def origin_of(root: Path) -> Remote | None:
    written = ask_git(root, "config", "remote.origin.url")
    if not written:
        return None
    # What is written may be a short form, which git expands by its `insteadOf` settings.
    return parse_remote(written) or parse_remote(ask_git(root, "remote", "get-url", "origin") or "")
