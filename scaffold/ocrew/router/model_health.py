"""The doctor's view of the models: does this person's OpenCode offer what the crew will ask for?"""

from collections.abc import Callable, Iterator

from ocrew_guard.cli.health import Check
from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.settings import AUTO, Settings
from ocrew_guard.models import router
from ocrew_guard.models.fallback import fallback_model
from ocrew_guard.models.offer import HOW_TO_GET_A_MODEL, Model, Offer
from ocrew_sync.permissions.layers import Setup

# The one provider that OpenCode lists without a login.
OPENCODES_OWN = "opencode"


def read_offer(listing: str, list_logins: Callable[[], str]) -> Offer:
    """From the output of `opencode models`. `list_logins` gives that of `opencode auth list`."""
    names = [word for word in listing.split() if "/" in word]
    providers = {name.partition("/")[0] for name in names}
    # Asking for the logins starts OpenCode once more, so it is done only if no other provider will serve.
    is_only_one = providers - {router.PROVIDER} == {OPENCODES_OWN}
    if not (is_only_one and "OpenCode" in list_logins()):
        providers.discard(OPENCODES_OWN)
    models = [Model(name, login=name.partition("/")[0] in providers) for name in names]
    return Offer(tuple(models))


def check_models(settings: Settings, offer: Offer, routed: bool, setup: Setup) -> Iterator[Check]:
    yield from _named(settings, offer, setup)
    if routed:
        yield from _fallback(settings, offer)
    elif settings.direct_model("standard"):
        yield Check("router", "ok", "not used: the agents are on direct models")
    else:
        yield Check("router", "ok", f"not used: {router.absence(settings)}")
        if offer.own_model():
            yield Check("models", "ok", "the crew runs on your own model")
        else:
            yield Check("models", "fail", f"you have no model for the crew to run on; {HOW_TO_GET_A_MODEL}")


def _named(settings: Settings, offer: Offer, setup: Setup) -> Iterator[Check]:
    places = {}
    for definition in setup.definitions:
        model = definition.value.get("model")
        if not (definition.source.own and isinstance(model, str)):
            continue
        # A brace starts a reference such as {env:MODEL}, which only OpenCode fills in.
        if "{" not in model and not router.serves(model):
            places[model] = definition.source.path.name
    places |= dict.fromkeys(settings.direct_models.values(), "direct_models")
    for name, place in places.items():
        if offer.has(name):
            continue
        if any(model.provider == name.partition("/")[0] for model in offer.models):
            yield Check("models", "fail", f"OpenCode does not offer {name}, which {place} names; change it")
        else:
            yield Check("models", "warn", f"there is no login for {name}, which {place} names")


def _fallback(settings: Settings, offer: Offer) -> Iterator[Check]:
    is_automatic = settings.fallback_model == AUTO
    if not settings.fallback_model or (is_automatic and settings.require_router):
        return
    try:
        model = fallback_model(settings, offer)
    except Refusal as why:
        yield Check("fallback", "warn", str(why))
        return
    if is_automatic:
        model = "your own model"
    yield Check("fallback", "ok", f"{model} serves while the router is down")
