"""Management access: a token on OmniRoute 3.8, the dashboard's password on any version."""

import getpass
import os
import sys
from contextlib import suppress

from ocrew.router.client import NotAuthorised, Router
from ocrew_guard.models.router import inference_key, is_loopback
from ocrew_sync.core.errors import OcrewError

TOKEN = "OMNIROUTE_MANAGEMENT_TOKEN"
PASSWORD = "OMNIROUTE_PASSWORD"


def manage(url: str, chosen_by_person: bool, may_ask: bool = True) -> Router:
    """A client that is logged in. `chosen_by_person` is false for an address from a project's file."""
    token = os.environ.get(TOKEN, "").strip()
    password = os.environ.get(PASSWORD)
    if (token or password) and not (chosen_by_person or is_loopback(url)):
        raise OcrewError(
            "this project names a router on another machine, which would get your management login.\n"
            f"If you trust it, add --url {url}"
        )
    # The inference key will do if it has the `manage` scope, or if the router asks for no login.
    router = Router(url, token or inference_key())
    if token or not password:
        with suppress(NotAuthorised):
            router.combos()
            return router
    if not password and may_ask and sys.stdin.isatty():
        password = getpass.getpass(f"Dashboard password of OmniRoute at {url}: ")
    if not password:
        refused = f"refused {TOKEN}" if token else "needs a management login"
        raise OcrewError(
            f"OmniRoute at {url} {refused}.\nSet {PASSWORD} to the dashboard's password or, "
            f"on 3.8 and newer,\n{TOKEN} to an access token with write scope"
        )
    router.log_in(password)
    return router
