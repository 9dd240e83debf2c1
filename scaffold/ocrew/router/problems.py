"""What is wrong with a profiles file, given what the router offers."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Literal, NamedTuple

from ocrew.router.catalog import OPENAI, Catalog, provider_of
from ocrew.router.profiles import Profile, Profiles, Target
from ocrew.router.suggestions import families, family
from ocrew_guard.core.settings import Settings

LOSSLESS_MODES = ("off", "standard")
ROUTER_CUTS_CODE = (
    "compression is switched on for the whole router, which then cuts the files in a long conversation "
    "to 2,000 characters whatever a profile says; switch it off in the dashboard"
)


class Problem(NamedTuple):
    id: str
    severity: Literal["error", "warning"]  # an error stops --apply
    line: int
    message: str


def find_problems(
    file: Profiles, catalog: Catalog, settings: Settings, router_compresses: bool
) -> list[Problem]:
    problems = set(_of_reviewer(file.profiles, settings))
    if router_compresses:
        line = file.document.line_of("profiles")
        problems.add(Problem("router-compresses", "warning", line, ROUTER_CUTS_CODE))
    for profile in file.profiles.values():
        if not profile.targets:
            line = file.document.line_of("tiers", profile.tier)
            problems.add(Problem("empty-tier", "error", line, f"the tier {profile.tier} has no targets"))
        for target in profile.targets:
            problems.update(_of_target(target, catalog))
        problems.update(_of_compression(profile, router_compresses))
    return sorted(problems, key=lambda problem: (problem.line, problem.message))


def _of_target(target: Target, catalog: Catalog) -> Iterator[Problem]:
    name, line = target
    provider, vendor = provider_of(name), catalog.vendor_of(name)
    if vendor == OPENAI:
        message = f"{name} is on OpenAI, which OpenCode reaches directly; name it as fallback_model instead"
        yield Problem("openai-target", "error", line, message)
    elif name in catalog.models:
        if vendor not in catalog.connected:
            message = f"{name} would send your code to {vendor}, a provider that you have not connected"
            yield Problem("unconnected-target", "warning", line, message)
    elif provider in catalog.unlisted:
        yield Problem("unchecked-target", "warning", line, f"cannot check {name}: {provider} lists no models")
    else:
        hint = "see `ocrew router --models`"
        if close := get_close_matches(name, catalog.choices, 1):
            hint = f"did you mean {close[0]}?"
        yield Problem("unknown-target", "error", line, f"the router does not offer {name}; {hint}")


def _of_compression(profile: Profile, router_compresses: bool) -> Iterator[Problem]:
    mode = profile.compression
    if mode not in LOSSLESS_MODES:
        message = f"{mode} compression cuts the files that {profile.name} reads; set it to off"
        yield Problem("lossy-compression", "error", profile.line, message)
    elif mode != "off" and not router_compresses:
        message = (
            f"{mode} has no effect, because the router's compression is off, as it must be; set it to off"
        )
        yield Problem("compression-inactive", "warning", profile.line, message)


def _of_reviewer(profiles: dict[str, Profile], settings: Settings) -> Iterator[Problem]:
    reviewer = profiles.get(f"agent-{settings.reviewer}")
    if reviewer is None:
        return
    authors = set()
    for role in settings.roles:
        profile = profiles.get(f"agent-{role}")
        if profile and profile is not reviewer and settings.tier_of(role) == "standard":
            authors |= families(profile.target_names)
    for name, line in reviewer.targets:
        if family(name) in authors:
            message = f"the reviewer's {name} is of the same family as the authors' models"
            yield Problem("same-family", "warning", line, message)
