"""Whether this person's crew runs on the router."""

from __future__ import annotations

import os

from ocrew_guard.core.settings import LOOPBACK, Settings

PROVIDER = "omniroute"
KEY_VARIABLE = "OMNIROUTE_API_KEY"
SECONDS_TO_ANSWER = 3


def inference_key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()


def is_loopback(url: str) -> bool:
    return bool(LOOPBACK.fullmatch(url))


def serves(model: str) -> bool:
    return model.startswith(f"{PROVIDER}/")


def profile_of(role: str) -> str:
    return f"{PROVIDER}/agent-{role}"


def in_use(settings: Settings) -> bool:
    """With a key the router is in use even if it does not answer. That is then an outage."""
    if settings.direct_model("standard"):
        return False
    return settings.require_router or bool(inference_key()) or _answers(settings.router_url)


def absence(settings: Settings) -> str:
    return f"{KEY_VARIABLE} is not set and no router answers at {settings.router_url}"


def _answers(url: str) -> bool:
    # Slow to import, and most starts do not get here.
    from http.client import HTTPException
    from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler, UnknownHandler

    # Unlike the standard opener, this one follows no redirect and takes any status as an answer.
    opener = OpenerDirector()
    for handler in (HTTPHandler(), HTTPSHandler(), UnknownHandler()):
        opener.add_handler(handler)
    if not is_loopback(url):
        opener.add_handler(ProxyHandler())
    try:
        with opener.open(f"{url.rstrip('/')}/v1/models", timeout=SECONDS_TO_ANSWER) as response:
            # A gateway with no router behind it answers 502, and another program on that port 404.
            return bool(response.status < 500 and response.status != 404)
    except (OSError, HTTPException, ValueError):
        return False
