"""The two ways in which the guard says no."""

from __future__ import annotations

from collections.abc import Iterable


class Refusal(Exception):
    """A rule forbids this. The text says why, what to do instead, and which setting decides."""


class GuardError(Exception):
    """Unusable input, or a step that failed."""


def listed(names: Iterable[str], limit: int = 8) -> str:
    ordered = sorted(names)
    rest = f" and {len(ordered) - limit} more" if len(ordered) > limit else ""
    return ", ".join(ordered[:limit]) + rest


def setting(key: str) -> str:
    return f'(Setting: "{key}" in .ocrew/settings.json.)'
