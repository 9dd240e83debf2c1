"""Take out what the crew keeps in one clone: hooks, git settings and working state."""

import json
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from ocrew.forge.location import SERVER_SETTINGS
from ocrew_guard.core import people
from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.files import read_text
from ocrew_guard.core.project import MAIN_WORKTREE, Project
from ocrew_guard.hooks import installing
from ocrew_guard.ledger import claim_mark
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import ask_git, git
from ocrew_sync.merging.result import Note
from ocrew_sync.planning.guest.paths import MADE_BY_OPENCODE
from ocrew_sync.project.discovery import repository_top

# Of the guard's folder in .git, these can hold the only copy of something that a person wrote.
SAVED_WORK = ("saves", "saved", "set-aside", "patches", "ledger.jsonl", "projects")
# Of .ocrew/local, only these hold nothing of a person's.
DISPOSABLE = (".gitignore", "last-sync", "declined.json", "cache")
CHECKPOINTS = "checkpoints.bundle"


class Clone:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.project = Project(str(root), require_git=False)
        self.has_git = repository_top(root) is not None
        home = self.root
        if self.has_git:
            home = Path(self.project.common_dir)
        self.kept = home / "ocrew-kept" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"

    def require_person(self) -> None:
        try:
            people.require_person(self.project)
        except Refusal as refusal:
            raise OcrewError(str(refusal)) from None

    def has_traces(self) -> bool:
        in_git = self.project.prefix == "" and os.path.isdir(self.project.shared_dir)
        if in_git or (self.root / ".ocrew").is_dir():
            return True
        return self.project.prefix == "" and bool(self.checkpoint_refs())

    def other_crews(self) -> list[Path]:
        """The projects that use the same hooks. A linked worktree's crew goes when it merges the removal."""
        tops = {self.project.top, self.project.worktrees().get(MAIN_WORKTREE, self.project.top)}
        roots: set[Path] = set()
        for prefix in self.registered_prefixes():
            roots.update(Path(top, prefix).resolve() for top in tops)
        return sorted(root for root in roots - {self.root} if (root / ".ocrew/guard").is_dir())

    def registered_prefixes(self) -> list[str]:
        """The folders of the projects whose claims the hooks check."""
        return read_text(os.path.join(self.project.shared_dir, "roots")).splitlines()

    def saved_work(self) -> list[Path]:
        places = [path for path in self.root.glob(".ocrew/local/*") if path.name not in DISPOSABLE]
        if not self.other_crews():
            places += [Path(self.project.shared_dir, name) for name in SAVED_WORK]
        return list(filter(_has_content, places))

    def checkpoint_refs(self) -> list[str]:
        if not self.has_git:
            return []
        return git(self.root, "for-each-ref", "--format=%(refname)", "refs/ocrew").split()

    def notes(self, set_aside: list[str]) -> list[Note]:
        notes = []
        shown = os.path.relpath(self.kept.parent, self.root)
        for path in set_aside:
            notes.append(Note(path, f"has your edits, so a copy is kept under {shown}"))
        for place in self.saved_work():
            path = os.path.relpath(place, self.root)
            notes.append(Note(path, f"may hold your work, so it moves to {shown}"))
        if others := self.other_crews():
            other = os.path.relpath(others[0], self.root)
            return [*notes, Note(".git", f"the hooks stay, for the crew in {other}")]
        if os.path.isdir(self.project.shared_dir):
            notes.append(Note(".git", "ocrew's hooks and git settings go, and your own hooks stay"))
        if self.checkpoint_refs():
            cause = f"checkpoints may hold your work, so they move to a {CHECKPOINTS} under {shown}"
            notes.append(Note(".git", cause))
        return notes

    def keep(self, path: str, data: bytes) -> None:
        """The copy is closed to others, since the file may have been."""
        copy = self.kept / path
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.touch(mode=0o600)
        copy.write_bytes(data)

    def clear(self) -> None:
        for place in self.saved_work():
            self.kept.mkdir(parents=True, exist_ok=True)
            shutil.move(place, self.kept / place.name)
        self.clear_folders()
        if not self.has_git:
            return
        if self.other_crews():
            self.unregister()
            return
        self.bundle_checkpoints()
        installing.uninstall(self.project)
        for key in SERVER_SETTINGS.values():
            ask_git(self.root, "config", "--local", "--unset-all", key)
        shutil.rmtree(self.project.shared_dir, ignore_errors=True)

    def bundle_checkpoints(self) -> None:
        """Move them from the repository's refs into one file, from which git can fetch them again."""
        refs = self.checkpoint_refs()
        if not refs:
            return
        self.kept.mkdir(parents=True, exist_ok=True)
        git(self.root, "bundle", "create", "--quiet", str(self.kept / CHECKPOINTS), "--glob=refs/ocrew/*")
        deletions = "".join(f"delete {ref}\n" for ref in refs)
        git(self.root, "update-ref", "--stdin", stdin=os.fsencode(deletions))

    def unregister(self) -> None:
        """Stop the hooks, which stay for other projects, from checking this one's claims."""
        if self.project.worktree != MAIN_WORKTREE:
            return
        Path(claim_mark.path_of(self.project)).unlink(missing_ok=True)
        others = [prefix for prefix in self.registered_prefixes() if prefix != f"./{self.project.prefix}"]
        Path(self.project.shared_dir, "roots").write_text("".join(f"{prefix}\n" for prefix in others))

    def clear_folders(self) -> None:
        for pattern in (".ocrew/local", ".ocrew/*/__pycache__"):
            for folder in self.root.glob(pattern):
                shutil.rmtree(folder, ignore_errors=True)
        opencode = self.root / ".opencode"
        if self.holds_only_opencodes_install(opencode):
            shutil.rmtree(opencode)
        maybe_empty = list(self.root.glob(".ocrew/*/"))
        maybe_empty += [self.root / ".ocrew", opencode / "node_modules", opencode]
        for folder in maybe_empty:
            with suppress(OSError):
                folder.rmdir()

    def holds_only_opencodes_install(self, folder: Path) -> bool:
        """OpenCode installs its plugin library in any .opencode/ that it finds."""
        if folder.is_symlink() or not folder.is_dir() or not set(os.listdir(folder)) <= set(MADE_BY_OPENCODE):
            return False
        try:
            packages = json.loads((folder / "package.json").read_text()).get("dependencies", {})
        except FileNotFoundError:
            packages = {}
        except (ValueError, AttributeError):
            return False
        tracked = ask_git(folder, "ls-files") or ""
        committed = set(tracked.splitlines()).intersection(MADE_BY_OPENCODE)
        return not committed and all(name.startswith("@opencode") for name in packages)


def _has_content(place: Path) -> bool:
    if place.is_file():
        return True
    return any(path.is_file() and path.stat().st_size > 0 for path in place.rglob("*"))
