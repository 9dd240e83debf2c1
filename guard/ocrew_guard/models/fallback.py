"""The model that stands in while the router is down."""

from __future__ import annotations

from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.settings import AUTO, SHARED, Settings
from ocrew_guard.models import router
from ocrew_guard.models.offer import HOW_TO_GET_A_MODEL, Offer


def fallback_model(settings: Settings, offer: Offer) -> str:
    """Raises a Refusal whose text ends the sentence "The router is down, and"."""
    name = settings.fallback_model
    if not name:
        raise Refusal(f"fallback_model is off in {SHARED}")
    if name == AUTO:
        return _automatic(settings, offer)
    provider, _, model_id = name.partition("/")
    if router.serves(name) or not model_id:
        raise Refusal(f'fallback_model must look like PROVIDER/MODEL, or be "{AUTO}"')
    if offer.is_own(name):
        return name
    if not any(model.provider == provider and model.login for model in offer.models):
        raise Refusal(f"there is no login for {name}: set its key, or run `opencode auth login`")
    raise Refusal(f'OpenCode does not offer {name}: set fallback_model to "{AUTO}" in {SHARED}')


def _automatic(settings: Settings, offer: Offer) -> str:
    if settings.require_router:
        raise Refusal("this project requires it")
    own = offer.own_model()
    if not own:
        raise Refusal(f"you have no model of your own to fall back to: {HOW_TO_GET_A_MODEL}")
    return own
