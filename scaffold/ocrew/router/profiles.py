"""The project's profiles file."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from ocrew_sync.core.staging import replace_file
from ocrew_sync.core.text import encode, read_bytes, read_text
from ocrew_sync.documents.nodes import Document, value_at
from ocrew_sync.documents.rewrite import rewrite
from ocrew_sync.documents.yaml_nodes import parse_yaml

FILE = ".ocrew/profiles.yml"
FORMAT = 1
COMPRESSION_MODES = ("off", "standard", "lite", "rtk", "stacked", "aggressive", "ultra")
NAME = re.compile(r"[A-Za-z0-9_./-]{1,100}")
TARGET = re.compile(r"[^\s/,]+/[^\s,]+")


class Target(NamedTuple):
    name: str
    line: int


class Profile(NamedTuple):
    name: str
    tier: str  # empty if it has models of its own
    targets: list[Target]
    compression: str
    line: int

    @property
    def target_names(self) -> list[str]:
        return [target.name for target in self.targets]


class Profiles(NamedTuple):
    document: Document
    tiers: dict[str, list[str]]
    profiles: dict[str, Profile]


def _map(document: Document, *path: str, keys: tuple[str, ...] = ()) -> dict[str, Any]:
    """The map at this path. With `keys`, it may have no others."""
    value = value_at(document.value, path)
    if not isinstance(value, dict):
        subject = path[-1] if path else "the file"
        raise document.error(f"{subject} must be a map", *path)
    for key in value:
        if keys and key not in keys:
            raise document.error(f"unknown key {key}; the keys here are {', '.join(keys)}", *path, key)
    return value


def _targets(document: Document, value: object, *path: str) -> list[Target]:
    if value is None:
        return []
    names = value if isinstance(value, list) else [value]
    targets: dict[str, Target] = {}
    for index, name in enumerate(names):
        if not isinstance(name, str) or not (TARGET.fullmatch(name) and name.isprintable()):
            raise document.error(f"{name!r} is not of the form provider/model", *path, index)
        targets.setdefault(name, Target(name, document.line_of(*path, index)))
    return list(targets.values())


def _profile(document: Document, name: str, tiers: dict[str, list[Target]]) -> Profile:
    path = ("profiles", name)
    if not NAME.fullmatch(name):
        raise document.error("a profile's name is up to 100 letters, digits and _ / . -", *path)
    fields = _map(document, *path, keys=("tier", "models", "compression"))
    # Some editors and formatters take a bare `off` for false.
    compression = fields.get("compression") or "off"
    if compression not in COMPRESSION_MODES:
        raise document.error(f"compression is one of {', '.join(COMPRESSION_MODES)}", *path, "compression")
    if own := _targets(document, fields.get("models"), *path, "models"):
        return Profile(name, "", own, compression, document.line_of(*path))
    tier = fields.get("tier")
    if not isinstance(tier, str) or tier not in tiers:
        raise document.error(f"{name} needs models, or one of the tiers {', '.join(tiers)}", *path, "tier")
    return Profile(name, tier, tiers[tier], compression, document.line_of(*path))


def _profiles(document: Document) -> Profiles:
    # The format is checked before the keys, since a newer one may have others.
    if _map(document).get("format", FORMAT) != FORMAT:
        raise document.error(f"this ocrew reads format {FORMAT}; upgrade it", "format")
    _map(document, keys=("format", "tiers", "profiles"))
    tiers = {}
    tier_names = {}
    for tier, value in _map(document, "tiers").items():
        tiers[tier] = _targets(document, value, "tiers", tier)
        tier_names[tier] = [target.name for target in tiers[tier]]
    profiles = {name: _profile(document, name, tiers) for name in _map(document, "profiles")}
    return Profiles(document, tier_names, profiles)


def read_profiles(project: Path) -> Profiles:
    return _profiles(parse_yaml(read_text(project / FILE), str(project / FILE)))


def with_tiers(file: Profiles, chosen: dict[str, list[str]]) -> Profiles:
    for tier in chosen:
        if tier not in file.tiers:
            raise file.document.error(f"there is no tier {tier}, only {', '.join(file.tiers)}", "tiers")
    value = file.document.value
    return _profiles(rewrite(file.document, value | {"tiers": value["tiers"] | chosen}))


def save(document: Document) -> None:
    """Keeps the file's line endings and byte order mark."""
    path = Path(document.file)
    replace_file(path, encode(document.text, like=read_bytes(path)))
