"""The difference between a profile and its combo on the router, and the call that removes it."""

from typing import Any, NamedTuple

from ocrew.router.client import Json, Router
from ocrew.router.profiles import Profile


class Change(NamedTuple):
    profile: Profile
    combo: Json | None
    differences: dict[str, tuple[Any, Any]]  # field -> on the router, in the file

    @property
    def state(self) -> str:
        return "missing" if self.combo is None else "differs" if self.differences else "same"


def _step_name(step: Any) -> str:
    return str(step.get("model") or step.get("comboName") if isinstance(step, dict) else step)


def compare(profile: Profile, combo: Json | None) -> Change:
    if combo is None:
        return Change(profile, None, {})
    pairs = {
        "targets": ([_step_name(step) for step in combo.get("models") or []], profile.target_names),
        "strategy": (combo.get("strategy") or "priority", "priority"),
        # A combo with no mode follows the router's default, which anybody may change.
        "compression": (
            (combo.get("config") or {}).get("compressionMode") or "inherited",
            profile.compression,
        ),
        "active": (combo.get("isActive") is not False, True),
    }
    return Change(profile, combo, {field: pair for field, pair in pairs.items() if pair[0] != pair[1]})


def apply(router: Router, change: Change) -> None:
    profile, combo, differences = change
    # Without retries, a failing target costs a tenth of a second before the next is tried, and not several.
    config = {"maxRetries": 0} if combo is None else combo.get("config") or {}
    fields: dict[str, Json] = {
        "targets": {"models": profile.target_names},
        "strategy": {"strategy": "priority"},
        # The router replaces `config` whole, so what the dashboard put there goes back with it.
        "compression": {"config": config | {"compressionMode": profile.compression}},
        "active": {"isActive": True},
    }
    chosen = ("targets", "strategy", "compression") if combo is None else differences
    body = {key: value for field in chosen for key, value in fields[field].items()}
    if combo is None:
        router.create({"name": profile.name} | body)
    else:
        router.update(combo, body)
