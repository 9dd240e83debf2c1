"""What the router offers, which family a model belongs to, and a first choice for each tier."""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

from ocrew.router.client import Router
from ocrew_sync.core.errors import OcrewError

# `codex`, or `cx` for short, is OmniRoute's name for a ChatGPT login.
OPENAI_PROVIDERS = frozenset({"openai", "codex", "cx"})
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
STRONG = re.compile(r"opus|\bpro\b|\bmax\b|reason|thinking|\br1\b|large")
SMALL = re.compile(r"haiku|flash|\bmini\b|\blite\b|small|nano|\bair\b|instant")


class Catalog(NamedTuple):
    targets: list[str]
    unlisted: frozenset[str]  # providers that are connected, but do not say which models they have
    openai: frozenset[str]  # every provider name that leads to OpenAI


def provider_of(target: str) -> str:
    return target.partition("/")[0]


def model_of(target: str) -> str:
    return target.rpartition("/")[2].lower()


def family(target: str) -> str:
    name = model_of(target)
    known = (label for label, pattern in FAMILIES.items() if re.search(pattern, name))
    return next(known, re.split("[^a-z]", name)[0] or name)


def read_catalog(router: Router) -> Catalog:
    targets: set[str] = set()
    unlisted, openai = set(), set(OPENAI_PROVIDERS)
    # OmniRoute lists the models of a custom provider only once it has been asked for them.
    for connection in router.connections():
        custom = connection.get("providerSpecificData") or {}
        prefix = custom.get("prefix")
        if not prefix or not connection.get("isActive", True):
            continue
        if urlsplit(custom.get("baseUrl", "")).hostname == "api.openai.com":
            openai.add(prefix)
            continue
        try:
            offered = router.models_of(connection)
        except OcrewError:
            offered = []
        targets.update(f"{prefix}/{model['id']}" for model in offered)
        if not offered:
            unlisted.add(prefix)
    for model in router.models():
        if model.get("owned_by") in OPENAI_PROVIDERS:
            openai.add(provider_of(model["id"]))
        elif model.get("owned_by") != "combo" and model.get("type", "chat") == "chat":
            targets.add(model["id"])
    usable = sorted(target for target in targets if "/" in target and provider_of(target) not in openai)
    return Catalog(usable, frozenset(unlisted), frozenset(openai))


def _size(target: str) -> int:
    name = model_of(target)
    return 0 if SMALL.search(name) else 2 if STRONG.search(name) else 1


def _closest(targets: Iterable[str], size: int) -> list[str]:
    """The best fit, then the best on another provider, which is what a failover needs."""

    def version(target: str) -> list[int]:
        return [int(number) for number in re.findall(r"\b\d{1,2}\b", model_of(target))]

    newest_first = sorted(targets, key=version, reverse=True)
    ranked = sorted(newest_first, key=lambda target: (abs(_size(target) - size), -_size(target)))
    return ranked[:1] + [target for target in ranked if provider_of(target) != provider_of(ranked[0])][:1]


def suggest(targets: list[str], tiers: dict[str, list[str]]) -> dict[str, list[str]]:
    """Targets for the empty tiers, judged by their names, with one family kept for review."""
    authors = tiers.get("standard") or _closest(targets, 1)[:1]
    taken = set(map(family, authors))
    independent = [target for target in targets if family(target) not in taken]
    kept = set(map(family, tiers.get("review") or _closest(independent, 2)[:1]))
    choices = {
        "reasoning": _closest(targets, 2),
        "standard": _closest([target for target in targets if family(target) not in kept] or targets, 1),
        "fast": _closest(targets, 0),
        "review": _closest([target for target in independent if family(target) in kept] or targets, 2),
    }
    return {tier: choices.get(tier, choices["standard"]) for tier, chosen in tiers.items() if not chosen}
