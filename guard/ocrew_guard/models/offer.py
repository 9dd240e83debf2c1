"""The models that OpenCode offers this person now, and which of them is their own."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ocrew_guard.models import router
from ocrew_guard.models.names import SPECIALISED, Size, size_of
from ocrew_guard.personal import setup

HOW_TO_GET_A_MODEL = 'log in with `opencode auth login`, or set "model" in your own OpenCode config'
# Taken when a person has several logins, and nothing says which they prefer.
PREFERRED_PROVIDER = "openai"
# A model that costs more than this many times its provider's middle price is never picked unasked.
HIGHEST_PRICE_FACTOR = 2


class Model(NamedTuple):
    name: str  # provider/model
    login: bool  # the person has logged in to its provider, or has defined that provider themselves
    tools: bool = True
    released: float = 0
    price: float = 0

    @property
    def provider(self) -> str:
        return self.name.partition("/")[0]

    @property
    def id(self) -> str:
        return self.name.rpartition("/")[2].lower()


class Offer(NamedTuple):
    models: tuple[Model, ...]
    configured: str = ""  # `model` in OpenCode's config

    def has(self, name: str) -> bool:
        return any(model.name == name for model in self.models)

    def is_own(self, name: str) -> bool:
        return any(model.name == name for model in self._own())

    def own_model(self, preferred: str = "") -> str:
        """Empty if the person has none."""
        own = {model.name: model for model in self._own()}
        for name in (preferred, *self._configured(), *setup.recent_models()):
            if name in own:
                return name
        return _best(own.values())

    def _own(self) -> list[Model]:
        """OpenCode also offers models that need no key. Code goes to one only if a config names it."""
        named = {*self._configured(), *setup.listed_models()}
        direct = [model for model in self.models if not router.serves(model.name)]
        return [model for model in direct if model.login or model.name in named]

    def _configured(self) -> tuple[str, str]:
        # A `model` in the project's config hides the person's.
        return self.configured, setup.configured_model()


def _best(models: Iterable[Model]) -> str:
    """The newest general model of one provider, neither a small one nor an expensive one."""
    able = [model for model in models if model.tools and not SPECIALISED.search(model.id)]
    if not able:
        return ""
    provider = able[0].provider
    if any(model.provider == PREFERRED_PROVIDER for model in able):
        provider = PREFERRED_PROVIDER
    able = [model for model in able if model.provider == provider]
    full_size = [model for model in able if size_of(model.id) != Size.SMALL] or able
    middle_price = sorted(model.price for model in full_size)[len(full_size) // 2]
    everyday = [model for model in full_size if model.price <= middle_price * HIGHEST_PRICE_FACTOR]
    # A model's faster and more expensive variants come out on the same day, under longer names.
    return max(everyday, key=lambda model: (model.released, -len(model.name))).name
