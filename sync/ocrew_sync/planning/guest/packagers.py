"""Keep the crew's files out of the packages that a repository publishes."""

import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.jsonc import parse_jsonc
from ocrew_sync.documents.nodes import value_at
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.guest.edits import NewText, appended, as_pattern, block, with_lines
from ocrew_sync.planning.guest.ignoring import GITIGNORE
from ocrew_sync.planning.guest.lists import Style, extended, with_json_items
from ocrew_sync.planning.guest.paths import MADE_BY_OPENCODE, STATE_FILE, CrewPaths, top_folders
from ocrew_sync.project.folder import Folder
from ocrew_sync.project.tree import Tree

GEMSPEC = re.compile(r"^Gem::Specification\.new.* do \|(?P<name>\w+)\|[\s\S]*?\n(?=end\b)", re.MULTILINE)
FOR_NPM_ALONE = "/@("
TOML = Style(trailing_comma=True)
NEXT_TABLE = re.compile(r"^[ \t]*\[+[\w.\"' -]+\]+[ \t]*(#.*)?$|\Z", re.MULTILINE)
CLOSING_COMMENTS = re.compile(r"(^[ \t]*(#.*)?\n)+\Z", re.MULTILINE)

# Several packagers read the same pyproject.toml.
_parse_toml = lru_cache(maxsize=4)(tomllib.loads)


def npm(draft: Draft, paths: CrewPaths) -> Iterator[NewText]:
    """A new .npmignore at the top would switch .gitignore off, so each of the crew's folders gets one."""
    package = draft.value("package.json")
    if not isinstance(package, dict) or package.get("private") is True:
        return
    files = package.get("files")
    at_the_top = [path for path in (*paths.added, STATE_FILE) if "/" not in path]
    if isinstance(files, list):
        yield from _negated_in_files(draft, [str(pattern) for pattern in files], at_the_top)
        if not any(str(pattern).startswith(("*", ".")) for pattern in files):
            return
    if files is None and draft.read(".npmignore") is not None:
        yield with_lines(draft, "npm", ".npmignore", map(as_pattern, [*paths.added, STATE_FILE]))
        return
    for top in sorted(top_folders(paths.added)):
        yield with_lines(draft, "npm", f"{top}/.npmignore", _npmignore_lines(draft, paths, top))
    if files is None:
        lines = ["# npm reads @(a|b) as a or b, and git does not.", f"{FOR_NPM_ALONE}{'|'.join(at_the_top)})"]
        yield with_lines(draft, "npm", GITIGNORE, lines)


def _negated_in_files(draft: Draft, patterns: list[str], names: list[str]) -> Iterator[NewText]:
    """Where package.json has `files`, npm reads no ignore file at the top."""
    globs = [pattern.removeprefix("./").removeprefix("**/").strip("/") for pattern in patterns]
    negations = []
    for name in names:
        if any(glob in ("", ".") or fnmatchcase(name, glob) for glob in globs):
            negations.append(f"!/{name}")
    if negations:
        package = parse_jsonc(draft.text("package.json") or "", "package.json")
        yield NewText("npm", "package.json", with_json_items(package, ["files"], negations, Style(0)))


def _npmignore_lines(draft: Draft, paths: CrewPaths, folder: str) -> list[str]:
    prefix = f"{folder}/"
    inside = [path.removeprefix(prefix) for path in paths.added if path.startswith(prefix)]
    lines = [as_pattern(path) for path in inside if path]
    if not lines:
        # The whole folder is the crew's.
        return ["*"]
    if draft.read(f"{folder}/.npmignore") is None:
        # Once this file exists, npm stops reading the folder's .gitignore.
        lines += (draft.text(f"{folder}/.gitignore") or "").splitlines()
        if folder == ".opencode":
            lines += [name for name in MADE_BY_OPENCODE if name not in lines]
    return lines


def hatch(draft: Draft, paths: CrewPaths) -> Iterator[NewText]:
    project = _toml(draft, "pyproject.toml")
    if not _backend(project).startswith("hatchling"):
        return
    file, build = "pyproject.toml", "tool.hatch.build"
    if "build" in _toml(draft, "hatch.toml"):
        file, build = "hatch.toml", "build"
    shared = value_at(_toml(draft, file), build.split(".")) or {}
    sdist = value_at(shared, ("targets", "sdist")) or {}
    if "only-include" in shared | sdist:
        return
    table = f"{build}.targets.sdist"
    if "exclude" in shared and "exclude" not in sdist:
        # A new list for the sdist would take the place of the shared one.
        table = build
    yield _with_excludes(draft, "Hatch", file, table, _anchored(paths))


def flit(draft: Draft, paths: CrewPaths) -> Iterator[NewText]:
    """`flit build` takes all that git tracks."""
    if _backend(_toml(draft, "pyproject.toml")).startswith("flit"):
        yield _with_excludes(draft, "Flit", "pyproject.toml", "tool.flit.sdist", paths.added)


def setuptools(draft: Draft, paths: CrewPaths) -> Iterator[NewText]:
    """With setuptools-scm it packs all that git tracks, and check-manifest fails unless it does."""
    setup = "".join(draft.text(file) or "" for file in ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini"))
    backend = _backend(_toml(draft, "pyproject.toml")) or "setuptools"
    manifest = draft.text("MANIFEST.in")
    takes_all = re.search(r"setuptools[-_]scm|use_scm_version|check-manifest|\bpbr\b", setup)
    reaches_everywhere = re.search(r"^(global-include|graft \.$|include \*)", manifest or "", re.MULTILINE)
    if backend.startswith(("setuptools", "pbr")) and (takes_all or reaches_everywhere):
        lines = list(map(_as_manifest_command, paths.added))
        if manifest is None:
            lines.append("exclude MANIFEST.in")
        yield with_lines(draft, "setuptools", "MANIFEST.in", lines)


def _as_manifest_command(path: str) -> str:
    if path.endswith("/"):
        return f"prune {path.removesuffix('/')}"
    return f"exclude {path}"


def cargo(draft: Draft, paths: CrewPaths) -> Iterator[NewText]:
    package = _toml(draft, "Cargo.toml").get("package")
    if isinstance(package, dict) and "include" not in package and package.get("publish") is not False:
        yield _with_excludes(draft, "Cargo", "Cargo.toml", "package", _anchored(paths))


def rubygems(draft: Draft, paths: CrewPaths) -> Iterator[NewText]:
    """A gemspec is code, so a statement at its end filters whatever list it has made."""
    for file in _names_at_the_top(draft):
        if not file.endswith(".gemspec"):
            continue
        text = draft.text(file) or ""
        if "ls-files" not in text:
            continue
        found = GEMSPEC.search(text)
        if found is None:
            yield NewText("RubyGems", file, None)
            continue
        files = f"{found['name']}.files"
        lines = [
            "  crew = %w[",
            *(f"    {path}" for path in paths.added),
            "  ]",
            f"  {files} = {files}.reject {{ |path| path.start_with?(*crew) }}",
        ]
        yield NewText("RubyGems", file, text[: found.end()] + block(lines) + text[found.end() :])


def composer(draft: Draft, paths: CrewPaths) -> Iterator[NewText]:
    """`composer archive` reads only the attributes at the top."""
    package = draft.value("composer.json")
    if isinstance(package, dict) and "name" in package and package.get("type") != "project":
        lines = [f"{path} export-ignore" for path in [*_anchored(paths), f"/{STATE_FILE}"]]
        if draft.read(".gitattributes") is None:
            lines.append("/.gitattributes export-ignore")
        yield with_lines(draft, "Composer", ".gitattributes", lines)


def _names_at_the_top(draft: Draft) -> list[str]:
    if isinstance(draft.files, Tree):
        return [path for path in draft.files.blobs if "/" not in path]
    if isinstance(draft.files, Folder):
        return sorted(os.listdir(draft.files.root))
    return []


def _anchored(paths: CrewPaths) -> list[str]:
    return [as_pattern(path.rstrip("/")) for path in paths.added]


def _backend(project: dict[str, Any]) -> str:
    return str(value_at(project, ("build-system", "build-backend")) or "")


def _toml(draft: Draft, file: str) -> dict[str, Any]:
    try:
        return _parse_toml(draft.text(file) or "")
    except tomllib.TOMLDecodeError as error:
        raise OcrewError(str(error), file) from None


def _with_excludes(draft: Draft, tool: str, file: str, table: str, items: Sequence[str]) -> NewText:
    """TOML has several ways to write a table. The edit is for the usual one, and is checked by parsing."""
    keys = [*table.split("."), "exclude"]
    held = value_at(_toml(draft, file), keys) or []
    text = _with_exclude_list(draft.text(file) or "", table, items)
    try:
        is_right = isinstance(held, list) and value_at(tomllib.loads(text), keys) == [*held, *items]
    except tomllib.TOMLDecodeError:
        is_right = False
    return NewText(tool, file, text if is_right else None)


def _with_exclude_list(text: str, table: str, items: Sequence[str]) -> str:
    new_list = extended("exclude = []\n", len("exclude = "), items, TOML)
    header = re.search(rf"^[ \t]*\[{re.escape(table)}\].*\n", text, re.MULTILINE)
    if header is None:
        return appended(text, block([f"[{table}]", *new_list.splitlines()]))
    following = NEXT_TABLE.search(text, header.end())
    body_end = following.start() if following else len(text)
    body = text[header.end() : body_end]
    if found := re.search(r"^[ \t]*exclude[ \t]*=[ \t]*\[", body, re.MULTILINE):
        return extended(text, header.end() + found.end() - 1, items, TOML)
    # Comments at the end of the body belong to the next table.
    end = header.end() + len(CLOSING_COMMENTS.sub("", body))
    return text[:end].removesuffix("\n") + "\n" + new_list + text[end:]
