"""The doctor's view of the router."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from ocrew.router import limits
from ocrew.router.catalog import listed_models, provider_of
from ocrew.router.client import Json, NotAuthorised, Router, plain_url
from ocrew.router.consent import require_trusted_router
from ocrew.router.login import PASSWORD, manage
from ocrew.router.problems import ROUTER_CUTS_CODE
from ocrew.router.profiles import read_profiles
from ocrew_guard.cli.health import Check
from ocrew_guard.core.errors import listed
from ocrew_guard.core.settings import Settings
from ocrew_guard.models.router import KEY_VARIABLE, inference_key
from ocrew_sync.core.errors import OcrewError, describe

TIMEOUT_SECONDS = 10


def check_router(project: Path, settings: Settings) -> list[Check]:
    """For a crew that runs on the router."""
    try:
        url = plain_url(settings.router_url)
        require_trusted_router(project, url)
        listing = Router(url, inference_key(), TIMEOUT_SECONDS).models()
        return [Check("router", "ok", f"{url} answers"), *_profiles(project, listing), _compression(url)]
    except NotAuthorised:
        fault = f"needs a key in {KEY_VARIABLE}"
        if inference_key():
            fault = f"refuses {KEY_VARIABLE}"
        return [Check("router", "fail", f"{url} {fault}; create one in its dashboard")]
    except (OcrewError, OSError) as error:
        return [Check("router", "fail", describe(error).replace("\n", " "))]


def _profiles(project: Path, listing: list[Json]) -> Iterator[Check]:
    targets = {name: profile.target_names for name, profile in read_profiles(project).profiles.items()}
    missing = targets.keys() - {entry["id"] for entry in listing}
    if missing:
        names = "all are" if missing == targets.keys() else listed(missing)
        yield Check("profiles", "fail", f"{names} missing, or not allowed for this key; run `ocrew router`")
    else:
        yield Check("profiles", "ok", f"all {len(targets)} are on the router")

    models = listed_models(listing)
    # A provider with nothing listed may only be hidden from this key.
    providers = {provider_of(target) for target in models}
    named = set(chain.from_iterable(targets.values()))
    gone = [target for target in named - models.keys() if provider_of(target) in providers]
    if gone:
        detail = f"the router no longer offers {listed(gone)}; choose again with `ocrew router --set`"
        yield Check("profiles", "warn", detail)

    config = limits.read_config(project)
    if config is None:
        return
    if misfits := limits.misfits(config, targets, models):
        detail = f"OpenCode's limits for {listed(misfits)} do not fit the targets; run `ocrew router --apply`"
        yield Check("profiles", "warn", detail)


def _compression(url: str) -> Check:
    try:
        compresses = manage(url, chosen_by_person=False, may_ask=False).compresses()
    except OcrewError:
        detail = f"cannot see whether it cuts source code; set {PASSWORD}, or run `ocrew router`"
        return Check("router", "warn", detail)
    if compresses:
        return Check("router", "fail", ROUTER_CUTS_CODE)
    return Check("router", "ok", "its compression is off, so files reach the models whole")
