"""The models that the router offers, and who serves each."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple
from urllib.parse import urlsplit

from ocrew.router.client import Json, Router
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.nodes import value_at

OPENAI = "openai"
# OmniRoute has a provider for each way to log in to a vendor, and they all fail together.
VENDORS = {
    "codex": OPENAI,
    "cx": OPENAI,
    "claude": "anthropic",
    "gemini-cli": "gemini",
    "antigravity": "gemini",
}
# What OmniRoute lists as the output limit of every model that it knows nothing about.
UNKNOWN_OUTPUT = 8192
PROVIDERS_AT_A_TIME = 8


class Model(NamedTuple):
    """`window` and `output` are in tokens. A field is None where the router does not state it."""

    vendor: str
    window: int | None = None
    output: int | None = None
    sees_images: bool | None = None


class Catalog(NamedTuple):
    models: dict[str, Model]  # by every name that the router accepts
    connected: frozenset[str]  # the vendors that the person has connected
    choices: dict[str, Model]  # their models, each under one name, without OpenAI's
    unlisted: dict[str, str]  # the vendor of each connected provider that does not say which models it has

    def vendor_of(self, target: str) -> str:
        if target in self.models:
            return self.models[target].vendor
        provider = provider_of(target)
        return self.unlisted.get(provider) or _vendor(provider.lower())


class Connection(NamedTuple):
    """A provider that the person has connected. Only a custom one has a `prefix` for its targets."""

    id: str
    vendor: str
    prefix: str


def provider_of(target: str) -> str:
    return target.partition("/")[0]


def listed_models(listing: list[Json]) -> dict[str, Model]:
    """The chat models in the answer to `/v1/models`."""
    models = {}
    for entry in listing:
        owner = entry.get("owned_by") or provider_of(entry["id"])
        if owner == "combo" or entry.get("type", "chat") != "chat" or "/" not in entry["id"]:
            continue
        model = _model(entry, _vendor(owner))
        if model.output == UNKNOWN_OUTPUT:
            model = model._replace(output=None)
        models[entry["id"]] = model
    return models


def read_catalog(router: Router) -> Catalog:
    connections = _active_connections(router)
    connected = {connection.vendor for connection in connections}
    custom_providers = [connection for connection in connections if connection.prefix]
    # For each list the router has to ask the provider, which can take seconds.
    with ThreadPoolExecutor(PROVIDERS_AT_A_TIME) as pool:
        lists = list(pool.map(partial(_entries_of, router), custom_providers))
    custom: dict[str, Model] = {}
    unlisted = {}
    for connection, entries in zip(custom_providers, lists, strict=True):
        for entry in entries:
            custom[f"{connection.prefix}/{entry['id']}"] = _model(entry, connection.vendor)
        if not entries:
            unlisted[connection.prefix] = connection.vendor

    listing = router.models()
    models = listed_models(listing)
    for target, model in models.items():
        if provider_of(target) in unlisted:
            models[target] = model._replace(vendor=unlisted[provider_of(target)])
    for target, model in custom.items():
        models[target] = _completed(model, models.get(target, model))

    # OmniRoute lists a built-in provider's models twice, and some public providers that nobody connected.
    second_names = {entry["id"] for entry in listing if entry.get("parent") in models}
    choices = {}
    for target, model in sorted(models.items()):
        if model.vendor in connected - {OPENAI} and target not in second_names:
            choices[target] = model
    return Catalog(models, frozenset(connected), choices, unlisted)


def _active_connections(router: Router) -> list[Connection]:
    connections = []
    for item in router.connections():
        if not item.get("isActive", True):
            continue
        details = item.get("providerSpecificData") or {}
        prefix = details.get("prefix") or ""
        if prefix:
            vendor = _vendor_at(details.get("baseUrl", "")) or prefix
        else:
            vendor = _vendor(item.get("provider", ""))
        connections.append(Connection(item["id"], vendor, prefix))
    return connections


def _vendor(provider: str) -> str:
    return VENDORS.get(provider, provider)


def _vendor_at(address: str) -> str:
    """`https://api.anthropic.com` is `anthropic`, as the built-in provider is. Any other is its host."""
    match urlsplit(address).netloc.split("."):
        case ["api", name, _]:
            return name
        case labels:
            return ".".join(labels)


def _entries_of(router: Router, connection: Connection) -> list[Json]:
    """A custom provider's own list of models. Unlike the router's list, it has their limits."""
    if connection.vendor == OPENAI:
        return []  # None of its models may be a target.
    try:
        return router.models_of(connection.id)
    except OcrewError:
        return []


def _model(entry: Json, vendor: str) -> Model:
    """Reads the fields of OmniRoute, and those of OpenRouter, vLLM and Groq, which it passes on."""
    window = _count(entry, "max_input_tokens", "context_length", "context_window", "max_model_len")
    output = _count(entry, "max_output_tokens", "max_completion_tokens", "top_provider.max_completion_tokens")
    inputs = entry.get("input_modalities") or value_at(entry, ("architecture", "input_modalities"))
    if isinstance(inputs, list):
        return Model(vendor, window, output, "image" in inputs)
    return Model(vendor, window, output, value_at(entry, ("capabilities", "vision")))


def _count(entry: Json, *fields: str) -> int | None:
    for field in fields:
        value = value_at(entry, field.split("."))
        if type(value) is int and value > 0:
            return value
    return None


def _completed(model: Model, other: Model) -> Model:
    """`model`, with what it leaves unstated taken from `other`."""
    sees_images = model.sees_images
    if sees_images is None:
        sees_images = other.sees_images
    return Model(model.vendor, model.window or other.window, model.output or other.output, sees_images)
