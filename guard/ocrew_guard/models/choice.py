"""The model for one prompt."""

from __future__ import annotations

from typing import NamedTuple

from ocrew_guard.core.errors import Refusal, setting
from ocrew_guard.core.settings import PERSONAL, Settings
from ocrew_guard.models import router
from ocrew_guard.models.offer import HOW_TO_GET_A_MODEL, Offer


class Question(NamedTuple):
    role: str
    wanted: str  # what OpenCode would use
    offer: Offer
    routed: bool  # whether the router was in use when OpenCode started
    agents_model: str = ""  # `model` in the agent's definition
    parents_model: str = ""


class Choice(NamedTuple):
    model: str
    reason: str = ""  # why this is the person's own model, in place of the project's choice


def choose(settings: Settings, shared: Settings, question: Question) -> Choice:
    """`shared` is the project's settings without the person's. Raises a Refusal if no model may serve."""
    offer = question.offer
    named = _direct_model(settings, shared, question)
    wanted = named or question.wanted
    if router.serves(wanted) and question.routed and offer.has(wanted):
        return Choice(wanted)

    is_crew = question.role in settings.roles
    if is_crew and settings.require_router and wanted != settings.fallback_model:
        raise Refusal(
            f"This project requires the router, so {question.role} cannot run on {wanted}. "
            f"Choose the model {router.profile_of(question.role)}. {setting('require_router')}"
        )
    named_by_hand = wanted == question.agents_model and not router.serves(wanted)
    if offer.has(wanted) and (named or named_by_hand):
        return Choice(wanted)
    if named and named not in shared.direct_models.values():
        raise Refusal(f'OpenCode does not offer {named}. Change "direct_models" in {PERSONAL}.')

    reason = _why_not(wanted, settings, question)
    if offer.is_own(wanted):
        misses_the_router = router.serves(question.agents_model) and not question.routed
        if is_crew and misses_the_router and not settings.direct_models:
            return Choice(wanted, reason)
        return Choice(wanted)
    own = offer.own_model(question.parents_model)
    if own and is_crew:
        return Choice(own, reason)
    if own:
        return Choice(own)
    leads_profile = router.profile_of(settings.lead)
    if question.routed and offer.has(leads_profile):
        return Choice(leads_profile)
    raise Refusal(
        f"There is no model to run on: {reason}, and you have no model of your own. "
        f"To get one, {HOW_TO_GET_A_MODEL}. To use OmniRoute, start it and set {router.KEY_VARIABLE}."
    )


def _direct_model(settings: Settings, shared: Settings, question: Question) -> str:
    """The model named for the agent's tier, unless somebody has put the agent on another one."""
    if question.wanted.startswith(router.profile_of("")):
        role = question.wanted.removeprefix(router.profile_of(""))
        return settings.direct_model(settings.tier_of(role))
    tier = settings.tier_of(question.role)
    if question.wanted == shared.direct_model(tier):
        return settings.direct_model(tier)
    return ""


def _why_not(wanted: str, settings: Settings, question: Question) -> str:
    if not question.routed and not settings.direct_model("standard"):
        return router.absence(settings)
    if question.offer.has(wanted):
        return f"you have not logged in to the provider of {wanted}"
    return f"OpenCode does not offer {wanted}"
