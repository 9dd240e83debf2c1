"""Work out which forge a repository is on: from its remote `origin`, or else from the files that it has."""

from pathlib import Path
from typing import NamedTuple

from ocrew_sync.core.git import ask_git
from ocrew_sync.project.discovery import repository_top
from ocrew_sync.project.origin import Remote, is_known_server, origin_of
from ocrew_sync.rendering.answers import Given

# The first of these files and folders that a repository has decides.
SIGNS = {
    ".forgejo": "forgejo",
    ".gitea": "forgejo",
    ".github": "github",
    ".gitlab-ci.yml": "none",
    "bitbucket-pipelines.yml": "none",
    "azure-pipelines.yml": "none",
}


class Guess(NamedTuple):
    """`reason` is for the person to check, and is empty if there is no doubt."""

    forge: str
    remote: Remote | None = None
    reason: str = ""

    def answers(self) -> dict[str, Given]:
        answers = {"forge": Given(self.forge)}
        if self.remote and self.forge != "none":
            answers["forge_url"] = Given(self.remote.url)
            answers["forge_repo"] = Given(self.remote.repository)
        return answers


def guess_forge(root: Path) -> Guess:
    origin = origin_of(root)
    if origin and is_known_server(origin.url):
        return Guess(origin.forge, origin)
    sign = _first_sign(repository_top(root) or root)
    if origin:
        # Forgejo reads .github too, so on a server of unknown kind that folder proves nothing.
        if SIGNS.get(sign) == "none":
            return Guess("none", reason=f"the repository has {sign}")
        return Guess("forgejo", origin, f"that is the likeliest for {origin.url}")
    if sign:
        return Guess(SIGNS[sign], reason=f"origin names no server, and the repository has {sign}")
    address = ask_git(root, "config", "remote.origin.url") or ""
    if address.startswith("file:") or (address and ":" not in address):
        return Guess("none", reason="origin is a folder")
    return Guess("forgejo", reason="nothing here names a forge, and that is the default")


def _first_sign(top: Path) -> str:
    for path in SIGNS:
        if (top / path).exists():
            return path
    return ""
