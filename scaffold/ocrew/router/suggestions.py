"""A first choice of targets for each tier, judged by the models' names."""

import re
from collections.abc import Iterable

from ocrew.router.catalog import Model
from ocrew_guard.models.names import SPECIALISED, Size, size_of

FAMILIES = {
    "deepseek": "deepseek",
    "claude": "claude|opus|sonnet|haiku",
    "gemini": "gemini|gemma",
    "gpt": r"gpt|codex|\bo\d\b",
    "qwen": "qwen|qwq",
    "llama": "llama",
    "mistral": "mistral|mixtral|codestral|devstral|magistral|ministral",
    "kimi": "kimi|moonshot",
    "glm": "glm",
    "grok": "grok",
}


def family(target: str) -> str:
    name = _model_name(target)
    for label, pattern in FAMILIES.items():
        if re.search(pattern, name):
            return label
    return re.split("[^a-z]", name)[0] or name


def families(targets: Iterable[str]) -> set[str]:
    return {family(target) for target in targets}


def suggest(choices: dict[str, Model], tiers: dict[str, list[str]]) -> dict[str, list[str]]:
    """Targets for the empty tiers. One family is kept for review, so that no model reviews its own work."""
    general = [target for target in choices if not SPECIALISED.search(_model_name(target))]

    def best(targets: list[str], size: Size) -> list[str]:
        return _best_with_failover(targets or general, size, choices)

    # The authors choose first, then the reviewer. The authors' failover must avoid the reviewer's family.
    authors = families(tiers.get("standard") or best(general, Size.MEDIUM)[:1])
    reviewers = families(tiers.get("review") or best(_without(general, authors), Size.LARGE)[:1])
    standard = tiers.get("standard") or best(_without(general, reviewers), Size.MEDIUM)
    suggested = {
        "reasoning": best(general, Size.LARGE),
        "fast": best(general, Size.SMALL),
        "review": best(_without(general, families(standard)), Size.LARGE),
    }
    empty_tiers = [tier for tier, targets in tiers.items() if not targets]
    return {tier: suggested.get(tier, standard) for tier in empty_tiers}


def _without(targets: list[str], excluded_families: set[str]) -> list[str]:
    return [target for target in targets if family(target) not in excluded_families]


def _model_name(target: str) -> str:
    return target.rpartition("/")[2].lower()


def _version(target: str) -> list[int]:
    return [int(number) for number in re.findall(r"\b\d{1,2}\b", _model_name(target))]


def _best_with_failover(targets: list[str], size: Size, choices: dict[str, Model]) -> list[str]:
    """The best fit, then the best of another vendor, if there is one."""

    def misfit(target: str) -> tuple[int, int]:
        """The nearest size is best. Of two that are equally near, the larger is."""
        actual = size_of(_model_name(target))
        return abs(actual - size), -actual

    newest_first = sorted(targets, key=_version, reverse=True)
    ranked = sorted(newest_first, key=misfit)
    for target in ranked[1:]:
        if choices[target].vendor != choices[ranked[0]].vendor:
            return [ranked[0], target]
    return ranked[:1]
