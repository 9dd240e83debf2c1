"""Get the crew's files past the owner's ignore rules, which keep their meaning for every other file."""

import os
import posixpath
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from ocrew_sync.core.git import ask_git, git
from ocrew_sync.core.text import decode, split_lines
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.guest.edits import Wish, as_pattern, block, with_lines
from ocrew_sync.planning.guest.paths import STATE_FILE, is_made_by_opencode
from ocrew_sync.project.discovery import repository_top
from ocrew_sync.project.folder import Folder
from ocrew_sync.project.tree import Tree

GITIGNORE = ".gitignore"
STATE_LINES = (f"/{STATE_FILE}", "/.ocrew/local/")
# The first line of the template's .gitignore, which 0.1.0 appended to the owner's.
TEMPLATE_HEADING = "# The crew's working state, and secrets\n"
# npm and Hatch leave out what git ignores, and these may be what a package is made of.
PUBLISHED = ("dist/", "build/")


def ignored(draft: Draft, paths: Collection[str]) -> set[str]:
    """Those of the paths, and of the folders that lead to them, that git would ignore after the draft.

    Git decides, in a scratch repository that has only the ignore files.
    """
    prefix, private_rules = _place_in_repository(draft)
    folders = {folder for path in paths for folder in PurePosixPath(prefix + path).parents}
    with TemporaryDirectory(prefix="ocrew-ignores-") as name:
        scratch = Path(name)
        git(scratch, "init", "--quiet", "--template=")
        (scratch / ".git/info").mkdir()
        (scratch / ".git/info/exclude").write_bytes(private_rules)
        for folder in folders:
            (scratch / folder).mkdir(parents=True, exist_ok=True)
            path = posixpath.relpath(f"/{folder}/{GITIGNORE}", f"/{prefix}")
            rules = draft.read(path) if path in draft.changes else draft.files.look(path)
            (scratch / folder / GITIGNORE).write_bytes(rules or b"")
        asked = {prefix + path for path in paths} | {str(folder) for folder in folders if folder.name}
        # The leading ./ keeps a colon from being read as pathspec magic.
        listing = os.fsencode("\0".join(f"./{path}" for path in asked))
        found = ask_git(scratch, "check-ignore", "-z", "--stdin", stdin=listing) or ""
    return {path.removeprefix(f"./{prefix}") for path in found.split("\0") if path}


def _place_in_repository(draft: Draft) -> tuple[str, bytes]:
    """The project's folder as a prefix of paths, and the ignore rules that only this clone has."""
    if isinstance(draft.files, Tree):
        return draft.files.prefix, b""
    if isinstance(draft.files, Folder) and (top := repository_top(Path(draft.files.root))):
        rules = top / (ask_git(top, "rev-parse", "--git-path", "info/exclude") or "")
        return f"{draft.files.root}/".removeprefix(f"{top}/"), rules.read_bytes() if rules.is_file() else b""
    return "", b""


def defaults_first(draft: Draft, template: str) -> Iterator[Wish]:
    """These lines go above the owner's, so that each of the owner's exceptions outranks them."""
    mine = draft.text(GITIGNORE)
    samples = {".env": ".env", ".env*.local": ".env.local", "__pycache__/": "__pycache__/a.pyc"}
    covered = ignored(draft, samples.values())
    lines = [line for line, sample in samples.items() if sample not in covered]
    if mine is None:
        for line in template.partition("\n\n")[2].splitlines():
            is_folder = line.endswith("/") and line[0] not in "#!*"
            if is_folder and line not in PUBLISHED and not draft.files.under(line.strip("/")):
                lines.append("/" + line.lstrip("/"))
    if lines:
        yield Wish("git", GITIGNORE, block(lines) + (f"\n{mine}" if mine else ""))


def split_off_template(mine: str, template: str) -> tuple[str, list[str]]:
    """The owner's text, and the template's lines that follow the template's heading in it."""
    before, heading, rest = mine.partition(TEMPLATE_HEADING)
    if not heading:
        return mine, []
    known = set(template.splitlines())
    owners, crews = [], []
    for line in split_lines(rest):
        if line.rstrip("\n") in known:
            crews.append(line.rstrip("\n"))
        else:
            owners.append(line)
    if before.endswith("\n\n") and not owners:
        before = before[:-1]
    return before + "".join(owners), crews


def exceptions(draft: Draft, files: Collection[str]) -> Iterator[Wish]:
    """An exception goes in the nearest ignore file, since that one outranks those above it."""
    hidden = ignored(draft, [*files, STATE_FILE])
    lines: dict[str, dict[str, None]] = {"": {}}
    if STATE_FILE not in hidden:
        lines[""] = dict.fromkeys(STATE_LINES)
    for file in sorted(hidden.intersection(files)):
        for path in [*map(str, reversed(PurePosixPath(file).parents[:-1])), file]:
            home = _nearest_ignore_folder(draft, path)
            if path not in hidden or (home and is_made_by_opencode(path)):
                continue
            pattern = as_pattern(path.removeprefix(home))
            # Git never looks inside an ignored folder. So the folder is let in, and all in it is ignored.
            wanted = [f"!{pattern}"] if path == file else [f"!{pattern}/", f"{pattern}/*"]
            lines.setdefault(home, {}).update(dict.fromkeys(wanted))
    for home, added in lines.items():
        if added:
            yield with_lines(draft, "git", home + GITIGNORE, added)


def _nearest_ignore_folder(draft: Draft, path: str) -> str:
    """OpenCode writes an ignore file that ignores itself. No clone has that one, so it does not count."""
    for folder in PurePosixPath(path).parents[:-1]:
        rules = decode(draft.files.look(f"{folder}/{GITIGNORE}") or b"").split()
        if rules and GITIGNORE not in rules and folder.name != "node_modules":
            return f"{folder}/"
    return ""
