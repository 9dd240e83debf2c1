"""A forge's token: where it comes from, how git gets it, and keeping keys out of text."""

import base64
import os
import shutil
import subprocess
from dataclasses import dataclass, field
from typing import NoReturn
from urllib.parse import urlsplit

from ocrew.git_settings import git_settings_as_variables
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.project.origin import is_github_cloud

# The GitHub names, and the server that each is for, are those of GitHub's own command line, gh.
CLOUD_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")
ENTERPRISE_VARIABLES = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
KEY_VARIABLES = (
    "FORGEJO_TOKEN",
    *CLOUD_VARIABLES,
    *ENTERPRISE_VARIABLES,
    "OMNIROUTE_API_KEY",
    "OPENAI_API_KEY",
)
SHORTEST_KEY = 8


@dataclass(frozen=True)
class Token:
    value: str = field(repr=False)
    source: str
    """What a message calls it: the variable's name, or gh's login."""

    def hidden_in(self, text: str) -> str:
        text = without_keys(text)
        if len(self.value) < SHORTEST_KEY:
            return text
        return text.replace(self.value, f"[{self.source}]")


def without_keys(text: str) -> str:
    for name in KEY_VARIABLES:
        key = os.environ.get(name, "").strip()
        if len(key) >= SHORTEST_KEY:
            text = text.replace(key, f"[{name}]")
    return text


def token_variables(kind: str, url: str) -> tuple[str, ...]:
    """The variables that may hold a token for this server; the first that is set counts."""
    if kind == "forgejo":
        return ("FORGEJO_TOKEN",)
    # In an Actions job, GITHUB_TOKEN is a token of the server that runs the job.
    job_server = os.environ.get("GITHUB_SERVER_URL", "").rstrip("/")
    if not is_github_cloud(url):
        if job_server == url:
            return ENTERPRISE_VARIABLES + CLOUD_VARIABLES
        return ENTERPRISE_VARIABLES
    if job_server in ("", url):
        return CLOUD_VARIABLES
    return ("GH_TOKEN",)


def crew_token(kind: str, url: str) -> Token:
    """Only from the environment: gh's login has all of a person's rights, such as that to merge."""
    return _from_environment(kind, url) or _refuse(kind, url)


def persons_token(kind: str, url: str) -> Token:
    token = _from_environment(kind, url)
    if token is None and kind == "github":
        token = _from_gh(url)
    return token or _refuse(kind, url, f", or run `gh auth login --hostname {urlsplit(url).netloc}`")


def _refuse(kind: str, url: str, other_way: str = "") -> NoReturn:
    if kind == "forgejo":
        raise OcrewError("FORGEJO_TOKEN is not set. Create one on the forge, under Settings > Applications.")
    name = token_variables(kind, url)[0]
    raise OcrewError(f"{name} is not set. Create a token at {url}/settings/tokens{other_way}.")


def _from_environment(kind: str, url: str) -> Token | None:
    for name in token_variables(kind, url):
        value = os.environ.get(name, "").strip()
        if not (value.isascii() and value.isprintable()):
            raise OcrewError(f"{name} holds characters that no token has. Copy it again.")
        if value:
            return Token(value, name)
    return None


def _from_gh(url: str) -> Token | None:
    if shutil.which("gh") is None:
        return None
    # If one of these variables is still set here, it is another server's, and gh must not answer with it.
    env = {name: value for name, value in os.environ.items() if name not in KEY_VARIABLES}
    command = ["gh", "auth", "token", "--hostname", urlsplit(url).netloc]
    done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode or not done.stdout.strip():
        return None
    return Token(done.stdout.strip(), "gh's login")


def git_login(url: str, token: Token) -> dict[str, str]:
    """Environment that makes git send the token to this server alone, and that no process list shows."""
    # GitHub wants this name with an app's token. With any other token, both forges ignore the name.
    login = base64.b64encode(f"x-access-token:{token.value}".encode()).decode()
    server = f"http.{url}/"
    return git_settings_as_variables(
        [
            # An empty value drops a header that is configured already, as actions/checkout does.
            (f"{server}.extraHeader", ""),
            (f"{server}.extraHeader", f"Authorization: Basic {login}"),
            # After a redirect, git would send the header on to the new host.
            (f"{server}.followRedirects", "false"),
            (f"{server}.lowSpeedLimit", "1"),
            (f"{server}.lowSpeedTime", "60"),
        ]
    )
