"""The doctor's view of the router, with nothing but the inference key."""

from pathlib import Path

from ocrew.router.client import NotAuthorised, Router
from ocrew.router.login import inference_key
from ocrew.router.profiles import read_profiles, router_url
from ocrew_sync.core.errors import OcrewError, describe

TIMEOUT_SECONDS = 10


def diagnose(project: Path) -> list[tuple[str, bool, str]]:
    """Rows of name, whether it is fine, and detail."""
    try:
        url = router_url(project)
        if url is None:
            return [("router", True, "not used: the agents are on direct models")]
        wanted = read_profiles(project).profiles
        offered = {model["id"] for model in Router(url, inference_key(), TIMEOUT_SECONDS).models()}
    except NotAuthorised:
        key = "refuses OMNIROUTE_API_KEY" if inference_key() else "needs a key in OMNIROUTE_API_KEY"
        return [("router", False, f"{url} {key}; create one in its dashboard")]
    except (OcrewError, OSError) as error:
        return [("router", False, describe(error).replace("\n", " "))]
    missing = [name for name in wanted if name not in offered]
    if not missing:
        detail = f"all {len(wanted)} are on the router"
    else:
        names = "all are" if len(missing) == len(wanted) else ", ".join(missing)
        detail = f"{names} missing, or not allowed for this key; run `ocrew router`"
    return [("router", True, f"{url} answers"), ("profiles", not missing, detail)]
