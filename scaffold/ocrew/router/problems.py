"""What is wrong with a profiles file, given what the router offers."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import NamedTuple

from ocrew.router.catalog import Catalog, family, provider_of
from ocrew.router.profiles import Profile, Profiles, Target

REVIEWER = "agent-reviewer"
AUTHORS = ("agent-frontend", "agent-backend", "agent-qa", "agent-devops")
READ_NO_CODE = ("agent-research", "agent-blogger")
SPARE_FILE_CONTENTS = ("off", "standard")


class Problem(NamedTuple):
    id: str
    severity: str  # an error stops --apply
    line: int
    message: str


def _of_target(target: Target, catalog: Catalog) -> Iterator[Problem]:
    name, line = target
    provider = provider_of(name)
    if provider.lower() in catalog.openai:
        message = f"{name} is on OpenAI, which OpenCode reaches directly; name it as fallback_model instead"
        yield Problem("openai-target", "error", line, message)
    elif name in catalog.targets:
        return
    elif provider in catalog.unlisted:
        yield Problem("unchecked-target", "warning", line, f"cannot check {name}: {provider} lists no models")
    else:
        close = get_close_matches(name, catalog.targets, 1)
        hint = f"did you mean {close[0]}?" if close else "see `ocrew router --models`"
        yield Problem("unknown-target", "error", line, f"the router does not offer {name}; {hint}")


def _of_compression(profile: Profile, router_compresses: bool) -> Iterator[Problem]:
    mode = profile.compression
    if mode not in SPARE_FILE_CONTENTS and profile.name not in READ_NO_CODE:
        message = f"{profile.name} reads code, and {mode} compression cuts file contents; set it to off"
        yield Problem("lossy-compression", "warning", profile.line, message)
    if mode != "off" and not router_compresses:
        message = f"{mode} has no effect until compression is switched on in the router's dashboard"
        yield Problem("compression-inactive", "warning", profile.line, message)


def _of_reviewer(profiles: dict[str, Profile]) -> Iterator[Problem]:
    written_by = {
        family(target.name) for name in AUTHORS if name in profiles for target in profiles[name].targets
    }
    for name, line in profiles[REVIEWER].targets if REVIEWER in profiles else []:
        if family(name) in written_by:
            message = f"the reviewer's {name} is of the same family as the authors' models"
            yield Problem("same-family", "warning", line, message)


def find_problems(file: Profiles, catalog: Catalog, router_compresses: bool) -> list[Problem]:
    problems = list(_of_reviewer(file.profiles))
    for profile in file.profiles.values():
        if not profile.targets:
            line = file.document.line_of("tiers", profile.tier)
            problems.append(Problem("empty-tier", "error", line, f"the tier {profile.tier} has no targets"))
        for target in profile.targets:
            problems += _of_target(target, catalog)
        problems += _of_compression(profile, router_compresses)
    return sorted(set(problems), key=lambda problem: (problem.line, problem.message))
