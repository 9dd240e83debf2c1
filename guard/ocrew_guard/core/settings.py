"""The project's settings, with one person's own laid over them.

To add a setting, add a field with a default to a record here. A person's list adds to the project's, their
object is merged key by key, and their single value takes the place of the project's.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, Literal, NamedTuple
from unicodedata import normalize

from ocrew_guard.core import jsonfile
from ocrew_guard.core.duties import Duties
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.files import read_text
from ocrew_guard.core.records import EMPTY, Mismatch, decode

FORMAT = 1
SHARED = ".ocrew/settings.json"
PERSONAL = ".ocrew/local/settings.json"
EVERY_ROLE = "*"
AUTO = "auto"
LARGEST_CAP = 10**15  # the plugin's numbers are exact up to here
TIERS = ("reasoning", "standard", "fast", "review")
ADDRESS = re.compile(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[\w.~/-]*)?", re.ASCII)
LOOPBACK = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/[\w.~/-]*)?", re.IGNORECASE)
VARIABLE_PATTERN = re.compile(r"[A-Za-z0-9_*?]+")
DUTIES = ("lead", "researcher", "tester", "reviewer", "committer")
TYPO_LIKENESS = 0.8
# A blank one means that no role has the duty, which only the project may decide.
NOT_BLANKED_BY_A_PERSON = ("committer", "reviewer", "tester", "lead")


class Secrets(NamedTuple):
    files: tuple[str, ...] = ()
    except_: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    home: tuple[str, ...] = ()


class Needs(NamedTuple):
    """What one role's commands may have, which the sandbox keeps from all others."""

    env: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    sockets: tuple[str, ...] = ()
    ports: tuple[int, ...] = ()


class Sandbox(NamedTuple):
    mode: Literal["auto", "required", "off"] = "auto"
    writable: tuple[str, ...] = ()
    public_hosts: tuple[str, ...] = ("*",)


class Limits(NamedTuple):
    subagents: int
    fix_rounds: int
    tokens: int = 100_000_000  # for a unit of work
    minutes: float = 180  # for one turn
    repeats: int = 20  # of one failing call


class Settings(NamedTuple):
    protected: tuple[str, ...]
    secrets: Secrets
    committer: str
    reviewer: str
    budget: str
    budgets: Mapping[str, Limits]
    format: int = FORMAT
    roles: tuple[str, ...] = ()
    # A file from before these three keys has the crew of its time.
    lead: str = "orchestrator"
    tester: str = "qa"
    researcher: str = "research"
    read_only: tuple[str, ...] = ()
    house_denies: Mapping[str, tuple[str, ...]] = EMPTY  # by tool, for agents from outside the project
    needs: Mapping[str, Needs] = EMPTY
    sandbox: Sandbox = Sandbox()
    stack: tuple[str, ...] = ()
    test_command: str = ""
    test_timeout: int = 1800
    test_files: tuple[str, ...] = ()
    nothing_to_run: tuple[str, ...] = ()
    doc_files: tuple[str, ...] = ()
    router_url: str = ""
    require_router: bool = False
    tiers: Mapping[str, str] = EMPTY  # by role
    fallback_model: str = ""
    fallback_pause_seconds: float = 300
    direct_models: Mapping[str, str] = EMPTY
    forge: str = "forgejo"
    forge_url: str = ""
    forge_repo: str = ""

    @property
    def duties(self) -> Duties:
        return Duties(self.lead, self.researcher, self.tester, self.reviewer, self.committer, self.read_only)

    def named_agents(self) -> list[tuple[str, tuple[str, ...]]]:
        """Each name that should be an agent's, and the keys that lead to it."""
        names: list[tuple[str, tuple[str, ...]]] = []
        for duty in DUTIES:
            names.append((getattr(self, duty), (duty,)))
        names += [(name, ("read_only",)) for name in self.read_only]
        names += [(name, ("needs", name)) for name in self.needs if name != EVERY_ROLE]
        return names

    def tier_of(self, role: str) -> str:
        return self.tiers.get(role, "standard")

    def direct_model(self, tier: str) -> str:
        return self.direct_models.get(tier) or self.direct_models.get("standard", "")

    def needs_of(self, role: str) -> Needs:
        common, own = self.needs.get(EVERY_ROLE, Needs()), self.needs.get(role, Needs())
        return Needs._make((*for_all, *for_role) for for_all, for_role in zip(common, own))


def load(root: str) -> Settings:
    """Raises a GuardError that names the file and the line of whatever is wrong."""
    if not os.path.isfile(os.path.join(root, SHARED)):
        raise GuardError(f"{SHARED} is missing. Restore it from git, or run `ocrew sync`.")
    return parse(_read(root, SHARED), _read(root, PERSONAL))


def load_shared(root: str) -> Settings:
    """The project's settings, without the person's."""
    return parse(_read(root, SHARED))


@lru_cache(maxsize=8)
def parse(shared_text: str, personal_text: str = "") -> Settings:
    shared = jsonfile.parse(SHARED, shared_text)
    settings = _checked(shared, shared.value)
    personal = jsonfile.parse(PERSONAL, personal_text)
    if not personal.value:
        return settings
    # The project's part is sound, so any fault in the merged value is the personal file's.
    merged = _checked(personal, _merged(shared.value, personal.value))
    for key in NOT_BLANKED_BY_A_PERSON:
        if getattr(settings, key).strip() and not getattr(merged, key).strip():
            raise personal.error(Mismatch("is blank. Remove the key to use the project's value.", key))
    if settings.require_router:
        for key in ("require_router", "fallback_model"):
            if getattr(merged, key) != getattr(settings, key):
                raise personal.error(Mismatch("cannot be your own: this project requires the router", key))
    own_hosts = personal.value.get("sandbox", {}).get("public_hosts")
    if own_hosts is None:
        return merged
    _check_narrower(personal, own_hosts, settings.sandbox.public_hosts)
    return merged._replace(sandbox=merged.sandbox._replace(public_hosts=tuple(own_hosts)))


def _check_narrower(personal: jsonfile.JsonFile, hosts: list[str], allowed: tuple[str, ...]) -> None:
    """This list permits, so adding to it would drop a protection. A person's can only narrow it."""
    for host in hosts:
        if not any(fnmatchcase(host.lower(), pattern.lower()) for pattern in allowed):
            cause = f'holds "{host}", which the project does not allow. Give it to a role under "needs".'
            raise personal.error(Mismatch(cause, "sandbox", "public_hosts"))


def _read(root: str, name: str) -> str:
    try:
        return read_text(os.path.join(root, name), 4 * jsonfile.MAX_CHARACTERS + 1)
    except OSError as error:
        raise GuardError(f"{name}: cannot be read: {error.strerror}") from None


def _merged(shared: Any, personal: Any) -> Any:
    if isinstance(shared, list) and isinstance(personal, list):
        present = set(map(repr, shared))
        return shared + [item for item in personal if repr(item) not in present]
    if isinstance(shared, dict) and isinstance(personal, dict):
        merged = dict(shared)
        for key, value in personal.items():
            merged[key] = _merged(shared.get(key), value)
        return merged
    return personal


def _checked(file: jsonfile.JsonFile, value: dict[str, Any]) -> Settings:
    try:
        version = value.get("format", FORMAT)
        if isinstance(version, int) and version > FORMAT:
            raise Mismatch("is newer than this guard. Run `ocrew sync`.", "format")
        settings = decode(Settings, value, strict=True)
        _check_values(settings)
    except Mismatch as mismatch:
        raise file.error(mismatch) from None
    secrets = settings.secrets._replace(files=_with_meant_forms(settings.secrets.files))
    return settings._replace(protected=_with_meant_forms(settings.protected), secrets=secrets)


def _with_meant_forms(patterns: tuple[str, ...]) -> tuple[str, ...]:
    """People write paths as in .gitignore. As a wildcard, `infra/` or `./key` would protect nothing."""
    forms = list(patterns)
    for pattern in patterns:
        meant = pattern.strip().removeprefix("./").lstrip("/").removeprefix("**/").replace("/**/", "/")
        forms += [normalize("NFC", meant), normalize("NFD", meant)]
        may_be_a_folder = not re.search(r"[.*?]", meant.rpartition("/")[2].removeprefix("."))
        if meant and may_be_a_folder:
            forms.append(meant.rstrip("/") + "/*")
    return tuple(dict.fromkeys(forms))


def _check_values(settings: Settings) -> None:
    if settings.budget not in settings.budgets:
        known = ", ".join(settings.budgets)
        raise Mismatch(f'is "{settings.budget}", but "budgets" has only: {known}', "budget")
    for name, limits in settings.budgets.items():
        if min(limits) < 0:
            raise Mismatch("has a limit below 0", "budgets", name)
        for cap in ("tokens", "minutes", "repeats"):
            if not 0 < getattr(limits, cap) <= LARGEST_CAP:
                raise Mismatch(f"must be above 0, and at most {LARGEST_CAP:,}", "budgets", name, cap)
    if settings.test_timeout < 0:
        raise Mismatch("must not be below 0", "test_timeout")
    _check_models(settings)
    _check_spelling_of_roles(settings)
    _check_variables(settings.secrets.env, "secrets", "env")
    for role, needs in settings.needs.items():
        _check_variables(needs.env, "needs", role, "env")


def _check_spelling_of_roles(settings: Settings) -> None:
    """A name that is no role's may be one of the person's own agents, such as `review` or `backend-2`."""
    in_tiers = [(name, ("tiers", name)) for name in settings.tiers]
    for name, keys in (*settings.named_agents(), *in_tiers):
        if not name or name in settings.roles:
            continue
        from difflib import get_close_matches  # slow to import, and few settings get here

        plain = name.strip().lower()
        for role in get_close_matches(plain, settings.roles, 1, TYPO_LIKENESS):
            is_variant = plain != role and (plain.startswith(role) or role.startswith(plain))
            if not is_variant:
                raise Mismatch(f'names "{name}", which is not a role. Did you mean "{role}"?', *keys)


def _check_models(settings: Settings) -> None:
    if settings.router_url and not ADDRESS.fullmatch(settings.router_url):
        raise Mismatch("must look like http://localhost:20128", "router_url")
    if settings.require_router and settings.direct_models:
        raise Mismatch('must be empty: this project requires the router ("require_router")', "direct_models")
    for role, tier in settings.tiers.items():
        if tier not in TIERS:
            raise Mismatch(f"must be one of: {', '.join(TIERS)}", "tiers", role)
    for tier, model in settings.direct_models.items():
        if tier not in TIERS:
            raise Mismatch(f"is not a tier. The tiers are: {', '.join(TIERS)}", "direct_models", tier)
        if "/" not in model.strip("/"):
            raise Mismatch("must look like PROVIDER/MODEL", "direct_models", tier)


def _check_variables(names: tuple[str, ...], *path: str) -> None:
    for name in names:
        if not VARIABLE_PATTERN.fullmatch(name):
            cause = f'holds "{name}", which is not the name of a variable (letters, digits, _, * and ?)'
            raise Mismatch(cause, *path)
