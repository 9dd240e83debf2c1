"""The difference between a profile and its combo on the router, and the call that removes it."""

from typing import Any, Literal, NamedTuple

from ocrew.router.client import Json, Router
from ocrew.router.profiles import Profile

STRATEGY = "priority"


class Difference(NamedTuple):
    router: Any
    file: Any


class Change(NamedTuple):
    profile: Profile
    combo: Json | None
    differences: dict[str, Difference]
    state: Literal["missing", "differs", "same", "created", "updated"]

    @property
    def is_pending(self) -> bool:
        return self.state in ("missing", "differs")

    @property
    def targets_in_use(self) -> list[str]:
        if self.combo and self.is_pending:
            return _targets_of(self.combo)
        return self.profile.target_names


def compare(profile: Profile, combo: Json | None) -> Change:
    if combo is None:
        return Change(profile, None, {}, "missing")
    config = combo.get("config") or {}
    fields = {
        "targets": Difference(_targets_of(combo), profile.target_names),
        "strategy": Difference(combo.get("strategy") or STRATEGY, STRATEGY),
        # A combo with no mode follows the router's default, which anybody may change.
        "compression": Difference(config.get("compressionMode") or "inherited", profile.compression),
        "active": Difference(combo.get("isActive") is not False, True),
    }
    differences = {name: field for name, field in fields.items() if field.router != field.file}
    if differences:
        return Change(profile, combo, differences, "differs")
    return Change(profile, combo, {}, "same")


def apply_all(router: Router, changes: list[Change], overwrite: bool) -> list[Change]:
    applied = []
    for change in changes:
        if change.state == "missing" or (change.state == "differs" and overwrite):
            change = _apply(router, change)
        applied.append(change)
    return applied


def _apply(router: Router, change: Change) -> Change:
    profile, combo = change.profile, change.combo
    if combo is None:
        # Without retries, a failing target costs a tenth of a second before the next is tried, not several.
        config = {"maxRetries": 0, "compressionMode": profile.compression}
        router.create(
            {"name": profile.name, "models": profile.target_names, "strategy": STRATEGY, "config": config}
        )
        return change._replace(state="created")

    fields: Json = {}
    if "targets" in change.differences:
        fields["models"] = profile.target_names
    if "strategy" in change.differences:
        fields["strategy"] = STRATEGY
    if "compression" in change.differences:
        # The router replaces `config` whole, so what the dashboard put there goes back with it.
        fields["config"] = (combo.get("config") or {}) | {"compressionMode": profile.compression}
    if "active" in change.differences:
        fields["isActive"] = True
    router.update(combo, fields)
    return change._replace(state="updated")


def _targets_of(combo: Json) -> list[str]:
    targets = []
    for step in combo.get("models") or []:
        if isinstance(step, dict):
            step = step.get("model") or step.get("comboName")
        targets.append(str(step))
    return targets
