"""Get the crew's files past the owner's ignore rules, which keep their meaning for every other file."""

import os
import posixpath
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from ocrew_sync.core.git import ask_git, git
from ocrew_sync.core.text import decode, split_lines
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.guest.edits import NewText, as_pattern, block, with_lines
from ocrew_sync.planning.guest.paths import ALLOW_RECORDS, STATE_FILE, is_made_by_opencode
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

    Git decides, on a scratch working tree that has only the ignore files.
    """
    top, prefix = _place_in_repository(draft)
    folders: set[PurePosixPath] = set()
    for path in paths:
        folders.update(PurePosixPath(prefix + path).parents)
    with TemporaryDirectory(prefix="ocrew-ignores-") as name:
        scratch = Path(name)
        if top is None:
            git(scratch, "init", "--quiet", "--template=")
            top = scratch
        git_dir = top / ".git" if (top / ".git").exists() else top
        for folder in folders:
            (scratch / folder).mkdir(parents=True, exist_ok=True)
            path = posixpath.relpath(f"/{folder}/{GITIGNORE}", f"/{prefix}")
            rules = draft.read(path) if path in draft.changes else draft.files.look(path)
            (scratch / folder / GITIGNORE).write_bytes(rules or b"")
        asked = {prefix + path for path in paths} | {str(folder) for folder in folders if folder.name}
        # The leading ./ keeps a colon from being read as pathspec magic.
        listing = os.fsencode("\0".join(f"./{path}" for path in asked))
        repository = (f"--git-dir={git_dir.absolute()}", "--work-tree=.")
        found = ask_git(scratch, *repository, "check-ignore", "--no-index", "-z", "--stdin", stdin=listing)
    return {path.removeprefix(f"./{prefix}") for path in (found or "").split("\0") if path}


def _place_in_repository(draft: Draft) -> tuple[Path | None, str]:
    """The repository, which may be a bare one, and the project's folder in it as a prefix of paths."""
    if isinstance(draft.files, Tree):
        return draft.files.repository, draft.files.prefix
    if isinstance(draft.files, Folder) and (top := repository_top(Path(draft.files.root))):
        return top, f"{draft.files.root}/".removeprefix(f"{top}/")
    return None, ""


def defaults_first(draft: Draft, template: str) -> Iterator[NewText]:
    """These lines go above the owner's, so that each of the owner's exceptions outranks them."""
    mine = draft.text(GITIGNORE)
    samples = {".env": ".env", ".env*.local": ".env.local", "__pycache__/": "__pycache__/a.pyc"}
    covered = ignored(draft, samples.values())
    lines = [line for line, sample in samples.items() if sample not in covered]
    if mine is None:
        # Without any ignore rules, the repository also gets the template's for the folders of build output.
        for line in template.partition("\n\n")[2].splitlines():
            is_folder = line.endswith("/") and line[0] not in "#!*"
            if is_folder and line not in PUBLISHED and not draft.files.under(line.strip("/")):
                lines.append("/" + line.lstrip("/"))
    if lines and mine:
        yield NewText("git", GITIGNORE, f"{block(lines)}\n{mine}")
    elif lines:
        yield NewText("git", GITIGNORE, block(lines))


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


def exceptions(draft: Draft, files: Collection[str]) -> Iterator[NewText]:
    """An exception goes in the nearest ignore file, since that one outranks those above it."""
    hidden = ignored(draft, [*files, STATE_FILE])
    lines_by_folder: dict[str, list[str]] = {}
    if STATE_FILE not in hidden:
        lines_by_folder[""] = list(STATE_LINES)
    for file in sorted(hidden.intersection(files)):
        folders_from_top = map(str, reversed(PurePosixPath(file).parents[:-1]))
        for path in [*folders_from_top, file]:
            home = _nearest_ignore_folder(draft, path)
            if path not in hidden or (home and is_made_by_opencode(path)):
                continue
            pattern = as_pattern(path.removeprefix(home))
            if path == ALLOW_RECORDS:
                pattern = f"/{path.removeprefix(home)}"
            lines = lines_by_folder.setdefault(home, [])
            if path == file:
                lines.append(f"!{pattern}")
            else:
                # Git never looks inside an ignored folder. So the folder is let in, and all in it is ignored.
                lines += [f"!{pattern}/", f"{pattern}/*"]
    for home, lines in lines_by_folder.items():
        yield with_lines(draft, "git", home + GITIGNORE, dict.fromkeys(lines))


def _nearest_ignore_folder(draft: Draft, path: str) -> str:
    """OpenCode writes an ignore file that ignores itself. No clone has that one, so it does not count."""
    for folder in PurePosixPath(path).parents[:-1]:
        rules = decode(draft.files.look(f"{folder}/{GITIGNORE}") or b"").split()
        if rules and GITIGNORE not in rules and folder.name != "node_modules":
            return f"{folder}/"
    return ""
