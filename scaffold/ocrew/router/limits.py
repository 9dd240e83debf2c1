"""What OpenCode is told about each profile: when to compact a conversation, and whether to send images."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ocrew.router.catalog import Model
from ocrew.router.changes import Change
from ocrew.router.client import Json
from ocrew.router.profiles import save
from ocrew_sync.core.text import read_text
from ocrew_sync.documents.jsonc import parse_jsonc
from ocrew_sync.documents.nodes import Document, value_at, with_value
from ocrew_sync.documents.rewrite import rewrite
from ocrew_sync.project.layout import CONFIG_FILES

PROFILES_KEY = ("provider", "omniroute", "models")
# OmniRoute assumes the same of a model that it does not know.
DEFAULT_WINDOW = 128_000
# OpenCode never asks for a longer answer.
LONGEST_OUTPUT = 32_000
# A router that compresses cuts every tool result once a request fills this share of the window.
UNCUT_PERCENT = 70


class Limits(NamedTuple):
    window: int
    output: int
    images: bool

    def as_config(self) -> Json:
        """OpenCode compacts a conversation before it reaches `input`, so the router never cuts it."""
        inputs = ["text"]
        if self.images:
            inputs.append("image")
        uncut = self.window * UNCUT_PERCENT // 100
        return {
            "limit": {"context": self.window, "input": uncut, "output": self.output},
            "modalities": {"input": inputs, "output": ["text"]},
        }


DEFAULT_LIMITS = Limits(DEFAULT_WINDOW, LONGEST_OUTPUT, images=True)
UNKNOWN_MODEL = Model(vendor="")


def read_config(project: Path) -> Document | None:
    """The OpenCode config that lists the profiles."""
    for name in CONFIG_FILES:
        path = project / name
        if path.is_file():
            config = parse_jsonc(read_text(path), str(path))
            if isinstance(value_at(config.value, PROFILES_KEY), dict):
                return config
    return None


def misfits(
    config: Document, targets: dict[str, list[str]], models: dict[str, Model], changed: Collection[str] = ()
) -> dict[str, Limits]:
    """The right limits for each profile whose entry in the config does not fit its targets.

    Where the router states no figure, the config's stays, since a person may have put it there. For a profile
    whose targets have just `changed`, it stays only if it is below the default.
    """
    found = {}
    for name, entry in value_at(config.value, PROFILES_KEY).items():
        if not targets.get(name) or not isinstance(entry, dict):
            continue
        assumed = _declared(entry)
        if name in changed:
            assumed = DEFAULT_LIMITS._replace(window=min(assumed.window, DEFAULT_WINDOW))
        target_models = [models.get(target, UNKNOWN_MODEL) for target in targets[name]]
        limits = _fitted(target_models, assumed)
        if not limits.as_config().items() <= entry.items():
            found[name] = limits
    return found


def refit(config: Document, changes: list[Change], models: dict[str, Model]) -> dict[str, Limits]:
    """Fit the config to the targets that the router now has. Returns the limits that were written."""
    targets = {}
    changed = set()
    for change in changes:
        targets[change.profile.name] = change.targets_in_use
        if change.state == "updated" and "targets" in change.differences:
            changed.add(change.profile.name)
    found = misfits(config, targets, models, changed)
    entries = dict(value_at(config.value, PROFILES_KEY))
    for name, limits in found.items():
        entries[name] = entries[name] | limits.as_config()
    if found:
        save(rewrite(config, with_value(config.value, PROFILES_KEY, entries)))
    return found


def _declared(entry: Json) -> Limits:
    window = value_at(entry, ("limit", "context"))
    output = value_at(entry, ("limit", "output"))
    if not (isinstance(window, int) and isinstance(output, int) and window > 0 and output > 0):
        window, output = DEFAULT_WINDOW, LONGEST_OUTPUT
    inputs = value_at(entry, ("modalities", "input"))
    return Limits(window, output, images=not isinstance(inputs, list) or "image" in inputs)


def _fitted(models: list[Model], assumed: Limits) -> Limits:
    """A conversation must fit whichever target it fails over to. Images follow the first target."""
    window = min(model.window or assumed.window for model in models)
    output = min(model.output or assumed.output for model in models)
    images = models[0].sees_images
    if images is None:
        images = assumed.images
    return Limits(window, min(output, LONGEST_OUTPUT, window // 4), images)
