"""The forge's token: where it comes from, how git gets it, and keeping keys out of text."""

import base64
import os

from ocrew_sync.core.errors import OcrewError

KEY_VARIABLES = ("FORGEJO_TOKEN", "OMNIROUTE_API_KEY", "OPENAI_API_KEY")
SHORTEST_KEY = 8


def without_keys(text: str) -> str:
    for name in KEY_VARIABLES:
        if len(key := os.environ.get(name, "").strip()) >= SHORTEST_KEY:
            text = text.replace(key, f"[{name}]")
    return text


def token_from_environment() -> str:
    token = os.environ.get("FORGEJO_TOKEN", "").strip()
    if not token:
        raise OcrewError("FORGEJO_TOKEN is not set. Create one on the forge, under Settings > Applications.")
    if not (token.isascii() and token.isprintable()):
        raise OcrewError("FORGEJO_TOKEN holds characters that no token has. Copy it again.")
    return token


def git_login(url: str) -> dict[str, str]:
    """Environment that makes git send the token to this server alone, and that no process list shows."""
    login = base64.b64encode(f"ocrew:{token_from_environment()}".encode()).decode()
    settings = {
        f"http.{url}/.extraHeader": f"Authorization: Basic {login}",
        # After a redirect, git would send the header on to the new host.
        f"http.{url}/.followRedirects": "false",
        f"http.{url}/.lowSpeedLimit": "1",
        f"http.{url}/.lowSpeedTime": "60",
    }
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    env = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for index, (key, value) in enumerate(settings.items(), first):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return env
