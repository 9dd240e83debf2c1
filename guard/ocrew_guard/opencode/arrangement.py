"""The plugin's questions about this person: are they on the crew, on which models, and with which tools."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core import settings as settings_file
from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.core.records import decode
from ocrew_guard.ledger.workflow_events import ModelSwitched
from ocrew_guard.models import choice, router
from ocrew_guard.models.fallback import fallback_model
from ocrew_guard.models.offer import Offer
from ocrew_guard.personal import access, opt_out, setup

# The profile of the slash commands that plan and decide. It has a tier, but is no agent.
ARCHITECT = "architect"


class Arrangement(NamedTuple):
    """What holds from one start of OpenCode to the next."""

    off: bool
    routed: bool
    default_model: str  # for a person whose config names none
    command_models: dict[str, str]  # for each direct model that a command may name, its profile
    enabled_providers: list[str] | None  # the person's list, which the project's lock hides on OpenCode 1
    access: access.Access


class Outage(NamedTuple):
    reason: str
    offer: Offer


class Notice(NamedTuple):
    notice: str


class Fallback(NamedTuple):
    model: str = ""
    pause: float = 0
    notice: str = ""
    problem: str = ""  # why there is none


def _arrange(project: Project, actor: Actor, request: dict[str, Any]) -> Arrangement:
    settings = project.settings
    shared = settings_file.load_shared(project.root)
    person = setup.of_person()
    projects_own = setup.of_project(project.root)
    off = opt_out.is_off(project)
    routed = router.in_use(settings)
    providers = person.value("enabled_providers")
    if providers is not None:
        providers = [*providers, router.PROVIDER]
    if off:
        return Arrangement(off, routed, "", {}, providers, access.without_crew(person, projects_own))

    default_model = router.profile_of(settings.lead) if routed else ""
    command_models = {}
    if shared.direct_models:
        for role in (settings.lead, ARCHITECT):
            command_models[shared.direct_model(shared.tier_of(role))] = router.profile_of(role)
    granted = access.with_crew(settings, person, projects_own, request["major"])
    return Arrangement(off, routed, default_model, command_models, providers, granted)


def _choose(project: Project, actor: Actor, request: dict[str, Any]) -> choice.Choice:
    shared = settings_file.load_shared(project.root)
    return choice.choose(project.settings, shared, decode(choice.Question, request))


def _announce(project: Project, actor: Actor, request: dict[str, Any]) -> Notice:
    model, reason = decode(choice.Choice, request)
    ledger.log(project, ModelSwitched(model, reason, None, actor.role, actor.session))
    return Notice(f"The crew runs on your own model, {model}, because {reason}.")


def _fall_back(project: Project, actor: Actor, request: dict[str, Any]) -> Fallback:
    reason, offer = decode(Outage, request)
    settings = project.settings
    try:
        model = fallback_model(settings, offer)
    except Refusal as why:
        return Fallback(problem=f"OmniRoute at {settings.router_url} {reason}, and {why}.")
    pause = settings.fallback_pause_seconds
    ledger.log(project, ModelSwitched(model, f"the router {reason}", pause, actor.role, actor.session))
    return Fallback(model, pause, f"OmniRoute {reason}. Using {model} for {pause} s.")


def _come_back(project: Project, actor: Actor, request: dict[str, Any]) -> Notice:
    ledger.log(project, ModelSwitched("router", "the router answers again", None, actor.role, actor.session))
    return Notice("OmniRoute answers again.")


ANSWERS: dict[str, Callable[[Project, Actor, dict[str, Any]], object]] = {
    "arrange": _arrange,
    "choose_model": _choose,
    "announce_model": _announce,
    "fall_back": _fall_back,
    "come_back": _come_back,
}
