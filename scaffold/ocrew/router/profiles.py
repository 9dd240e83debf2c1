"""The project's profiles file, and the address of its router."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import encode, read_bytes, read_text
from ocrew_sync.documents.jsonc import parse_jsonc
from ocrew_sync.documents.nodes import Document
from ocrew_sync.documents.rewrite import rewrite
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.project.folder import replace_file

FILE = ".ocrew/profiles.yml"
FORMAT = 1
SETTINGS = (".ocrew/settings.json", ".ocrew/local/settings.json")
COMPRESSION_MODES = ("off", "standard", "lite", "rtk", "stacked", "aggressive", "ultra")
NAME = re.compile(r"[A-Za-z0-9_./-]{1,100}")
TARGET = re.compile(r"[^\s/,]+/[^\s,]+")
URL = re.compile(
    r"(https?://(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?(?:/[\w.~/-]*?)??)(?:/v1)?/*", re.ASCII
)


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


def plain_url(url: object, file: str | None = None, line: int | None = None) -> str:
    if not isinstance(url, str) or not (match := URL.fullmatch(url)):
        raise OcrewError("the router's address must look like http://localhost:20128", file, line)
    return match[1]


def router_url(project: Path) -> str | None:
    """None if the project is on direct models. One person's override beats the shared settings."""
    found: dict[str, Document] = {}
    for path in (project / name for name in SETTINGS):
        if path.exists() and (text := read_text(path)).strip():
            document = parse_jsonc(text, str(path))
            found |= dict.fromkeys(_map(document), document)
    if "direct_models" in found and found["direct_models"].value["direct_models"]:
        return None
    if "router_url" not in found:
        raise OcrewError('"router_url" is missing', project / SETTINGS[0])
    document = found["router_url"]
    return plain_url(document.value["router_url"], document.file, document.line_of("router_url"))


def _map(document: Document, *path: str, keys: tuple[str, ...] = ()) -> dict[str, Any]:
    value = document.value
    for key in path:
        value = value.get(key)
    if not isinstance(value, dict):
        raise document.error(f"{path[-1] if path else 'the file'} must be a map", *path)
    for key in value:
        if keys and key not in keys:
            raise document.error(f"unknown key {key}; the keys here are {', '.join(keys)}", *path, key)
    return value


def _targets(document: Document, value: object, *path: str) -> list[Target]:
    names = value if isinstance(value, list) else [] if value is None else [value]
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
    if _map(document).get("format", FORMAT) != FORMAT:
        raise document.error(f"this ocrew reads format {FORMAT}; upgrade it", "format")
    _map(document, keys=("format", "tiers", "profiles"))
    tiers = {
        tier: _targets(document, value, "tiers", tier) for tier, value in _map(document, "tiers").items()
    }
    profiles = {name: _profile(document, name, tiers) for name in _map(document, "profiles")}
    return Profiles(
        document, {tier: [one.name for one in targets] for tier, targets in tiers.items()}, profiles
    )


def read_profiles(project: Path) -> Profiles:
    return _profiles(parse_yaml(read_text(project / FILE), str(project / FILE)))


def with_tiers(file: Profiles, chosen: dict[str, list[str]]) -> Profiles:
    for tier in chosen:
        if tier not in file.tiers:
            raise file.document.error(f"there is no tier {tier}, only {', '.join(file.tiers)}", "tiers")
    value = file.document.value
    return _profiles(rewrite(file.document, value | {"tiers": value["tiers"] | chosen})) if chosen else file


def save(file: Profiles) -> None:
    path = Path(file.document.file)
    replace_file(path, encode(file.document.text, like=read_bytes(path)))
