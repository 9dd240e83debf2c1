"""Take out what the crew keeps in one clone: hooks, git settings and working state."""

import json
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from ocrew.forge.location import CHOSEN
from ocrew_guard.core import people
from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.project import MAIN_WORKTREE, Project
from ocrew_guard.hooks import installing
from ocrew_guard.ledger import claim_mark
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import ask_git
from ocrew_sync.merging.result import Note
from ocrew_sync.planning.guest.paths import MADE_BY_OPENCODE
from ocrew_sync.project.discovery import repository_top

# Of the guard's folder in .git, these can hold the only copy of something that a person wrote.
SAVED_WORK = ("saves", "set-aside", "patches", "ledger.jsonl", "projects")
# Of .ocrew/local, only these hold nothing of a person's.
DISPOSABLE = (".gitignore", "last-sync", "declined.json", "cache")


class Clone:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.project = Project(str(root), require_git=False)
        self.has_git = repository_top(root) is not None
        home = Path(self.project.common_dir, "ocrew-kept") if self.has_git else self.root / "ocrew-kept"
        self.kept = home / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"

    def require_person(self) -> None:
        try:
            people.require_person(self.project)
        except Refusal as refusal:
            raise OcrewError(str(refusal)) from None

    def has_traces(self) -> bool:
        in_git = self.project.prefix == "" and os.path.isdir(self.project.shared_dir)
        return in_git or (self.root / ".ocrew").is_dir()

    def other_crews(self) -> list[Path]:
        """The projects that use the same hooks. A linked worktree's crew goes when it merges the removal."""
        tops = {self.project.top, self.project.worktrees().get(MAIN_WORKTREE, self.project.top)}
        roots_file = Path(self.project.shared_dir, "roots")
        prefixes = roots_file.read_text().splitlines() if roots_file.is_file() else []
        roots = {Path(top, prefix).resolve() for top in tops for prefix in prefixes} - {self.root}
        return sorted(root for root in roots if (root / ".ocrew/guard").is_dir())

    def saved_work(self) -> list[Path]:
        places = [path for path in self.root.glob(".ocrew/local/*") if path.name not in DISPOSABLE]
        if not self.other_crews():
            places += [Path(self.project.shared_dir, name) for name in SAVED_WORK]
        return [place for place in places if place.is_file() or any(map(_is_content, place.rglob("*")))]

    def notes(self, set_aside: list[str]) -> list[Note]:
        notes = []
        shown = os.path.relpath(self.kept.parent, self.root)
        for path in set_aside:
            notes.append(Note(path, f"has your edits, so a copy is kept under {shown}"))
        for place in self.saved_work():
            notes.append(
                Note(os.path.relpath(place, self.root), f"may hold your work, so it moves to {shown}")
            )
        if others := self.other_crews():
            notes.append(
                Note(".git", f"the hooks stay, for the crew in {os.path.relpath(others[0], self.root)}")
            )
        elif os.path.isdir(self.project.shared_dir):
            notes.append(Note(".git", "ocrew's hooks and git settings go, and your own hooks stay"))
        if self.has_git and ask_git(self.root, "for-each-ref", "--count=1", "refs/ocrew"):
            notes.append(
                Note(".git", "checkpoints may hold your work, and stay; see git for-each-ref refs/ocrew")
            )
        return notes

    def keep(self, path: str, data: bytes) -> None:
        copy = self.kept / path
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(data)

    def clear(self) -> None:
        for place in self.saved_work():
            self.kept.mkdir(parents=True, exist_ok=True)
            shutil.move(place, self.kept / place.name)
        self.clear_folders()
        if not self.has_git:
            return
        if self.other_crews():
            self.leave_roots()
            return
        installing.uninstall(self.project)
        for key in CHOSEN.values():
            ask_git(self.root, "config", "--local", "--unset-all", key)
        shutil.rmtree(self.project.shared_dir, ignore_errors=True)

    def leave_roots(self) -> None:
        """The hooks check the claims of each project that this file lists."""
        own, roots_file = f"./{self.project.prefix}", Path(self.project.shared_dir, "roots")
        if self.project.worktree == MAIN_WORKTREE:
            Path(claim_mark.path_of(self.project)).unlink(missing_ok=True)
            others = [root for root in roots_file.read_text().splitlines() if root != own]
            roots_file.write_text("".join(f"{root}\n" for root in others))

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


def _is_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0
