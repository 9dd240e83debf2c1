"""Noticing what a command did to protected files and refs. Nothing is reverted: a person decides."""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
import time
from collections.abc import Iterator
from typing import NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core import generated, settings
from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.files import load_cache, read_bytes, read_text, save_cache, stamp, write_atomically
from ocrew_guard.core.git import git
from ocrew_guard.core.project import Project
from ocrew_guard.ledger.events import Contents, Pause
from ocrew_guard.ledger.state import State
from ocrew_guard.policy import reflogs, scan
from ocrew_guard.policy.paths import REWRITTEN, covers, within

WATCHED_REFS = ("refs/heads/", "refs/tags/", "refs/stash")


class Snapshot(NamedTuple):
    sandboxed: bool
    files: Contents
    refs: Contents
    protected: list[str]
    index_stamp: str  # it changes when a person checks something out


def snapshot(project: Project, found: scan.Found, sandboxed: bool, after: bool = False) -> Snapshot:
    """Under the sandbox existing files are safe, so only what appears or moves needs watching."""
    refs: Contents = {}
    files: Contents
    if sandboxed:
        files = {path: _presence(project, path) for path in found.protected if not _rewritten(path)}
    else:
        files = _save_protected_files(project, found)
        refs.update(_refs(project, trust_times=not after))
    return Snapshot(sandboxed, files, refs, found.protected, _index_stamp(project))


def _save_protected_files(project: Project, found: scan.Found) -> Contents:
    git_files = [project.relative(os.path.join(project.common_dir, name)) for name in ("config", "hooks")]
    paths = [settings.PERSONAL]
    for entry in (*found.protected, *git_files):
        paths += _files_under(project, entry)
    earlier = load_cache(project.cache("saved"), 1) or {}
    copies = dict(earlier)
    files = {path: _saved(project, path, copies) for path in paths}
    if copies != earlier:
        save_cache(project.cache("saved"), 1, {path: copies[path] for path in files if path in copies})
    return files


def inspect(project: Project, role: str, before: Snapshot, trespassed: list[str]) -> str:
    """Pause the worktree if something changed that the command must not change; returns the notice."""
    now = snapshot(project, scan.scan(project), before.sandboxed, after=True)
    files = _differences(before.files, now.files)
    files = {path: old for path, old in files.items() if not _is_harmless(project, before, path)}
    refs = _differences(before.refs, now.refs)
    if refs:
        made = ledger.read(project).refs_moved
        refs = {ref: old for ref, old in refs.items() if (ref, now.refs.get(ref)) not in made}
        refs = reflogs.moved_by_agents(project, refs, now.refs)
    if not (files or refs or trespassed):
        return ""
    with ledger.transaction(project) as tx:
        earlier = tx.state.worktree(project.worktree).pause or Pause(role, {}, {}, [])
        others = sorted({*trespassed, *earlier.others})
        pause = Pause(role, {**files, **earlier.files}, {**refs, **earlier.refs}, others)
        tx.append(pause)
    return notice(pause)


def _is_harmless(project: Project, before: Snapshot, path: str) -> bool:
    """Whether this change to a protected file needs no pause.

    A new file needs none: if the command made one that holds rules, tracking has already renamed it.
    Nor does a file that is now as git has it, since the person's checkout or pull changed that.
    """
    is_in_git_folder = covers(project.common_dir, project.absolute(path))
    if is_in_git_folder or path == settings.PERSONAL:
        return False
    if path not in before.files and not within(before.protected, path):
        return True
    if _index_stamp(project) == before.index_stamp:
        return False
    return not git(project, "status", "--porcelain", "--ignored", "--", path)


def notice(pause: Pause) -> str:
    return (
        f"The crew is paused: {listed(pause.changed)} changed while "
        f"a command of {pause.role} ran, and that role may not change them. Stop, and tell the person: "
        "`ocrew guard accept` keeps the changes, `ocrew guard restore` undoes them."
    )


def require_unpaused(project: Project, state: State) -> None:
    pause = state.worktree(project.worktree).pause
    if state.damaged:
        raise Refusal(ledger.damage(project, state))
    if pause:
        raise Refusal(notice(pause))


def restore(project: Project, pause: Pause) -> str:
    """Put files and refs back. What they held is kept in the folder that this returns."""
    aside = os.path.join(project.state_dir, "set-aside", f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}")
    for path, old in pause.files.items():
        full = project.absolute(path)
        if old == "present":
            continue
        if os.path.lexists(full):
            kept = os.path.join(aside, path.replace("../", "up/"))
            os.makedirs(os.path.dirname(kept), exist_ok=True)
            shutil.move(full, kept)
        kind, _, value = (old or "").partition(":")
        if kind == "link":
            os.makedirs(os.path.dirname(full), exist_ok=True)
            os.symlink(value, full)
        elif kind:
            write_atomically(full, read_bytes(os.path.join(project.state_dir, "saved", value)), int(kind, 8))
    now = _refs(project)
    if pause.refs:
        write_atomically(os.path.join(aside, "refs"), "".join(f"{now.get(r)} {r}\n" for r in pause.refs))
    for ref, old in reflogs.moved_by_agents(project, pause.refs, now).items():
        if old and old.startswith("ref: "):
            git(project, "symbolic-ref", ref, old.removeprefix("ref: "))
        elif old:
            git(project, "update-ref", "--no-deref", ref, old)
        else:
            git(project, "update-ref", "--no-deref", "-d", ref)
    return aside


def _index_stamp(project: Project) -> str:
    return stamp(os.path.join(project.git_dir, "index"))


def _differences(before: Contents, now: Contents) -> Contents:
    return {key: before.get(key) for key in {*before, *now} if before.get(key) != now.get(key)}


def _rewritten(path: str) -> bool:
    return any(covers(own, path) for own in REWRITTEN)


def _files_under(project: Project, path: str) -> Iterator[str]:
    full = project.absolute(path)
    if _rewritten(path):
        return
    if os.path.islink(full):
        yield path
        if os.path.isfile(full):
            yield project.relative(path)
    elif os.path.isdir(full):
        for name in os.listdir(full):
            if not generated.is_installed(name) and not name.endswith(".sample"):
                yield from _files_under(project, f"{path}/{name}")
    else:
        yield path


def _presence(project: Project, path: str) -> str:
    full = project.absolute(path)
    return f"link:{os.readlink(full)}" if os.path.islink(full) else "present"


def _saved(project: Project, path: str, copies: dict[str, tuple[object, str]]) -> str | None:
    """Keep a copy of a file, and return its mode and the copy's name. An unchanged file is not read again."""
    full = os.path.join(project.root, path)
    try:
        status = os.lstat(full)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if not stat.S_ISREG(status.st_mode):
        return _presence(project, path)
    current = stamp(full)
    if path in copies and copies[path][0] == current:
        return copies[path][1]

    content = read_bytes(full)
    name = hashlib.sha256(content).hexdigest()[:32]
    copy = os.path.join(project.state_dir, "saved", name)
    if not os.path.exists(copy):
        write_atomically(copy, content, 0o600)
    saved = f"{status.st_mode & 0o777:o}:{name}"
    if scan.settled(status.st_ctime_ns):
        copies[path] = (current, saved)
    return saved


def _refs(project: Project, trust_times: bool = False) -> dict[str, str]:
    """With `trust_times`, asks git only if a folder of refs changed: git moves a ref by replacing a file."""
    places = [os.path.join(project.common_dir, name) for name in ("", "reftable", "refs")]
    for name in ("heads", "tags"):
        places += [folder for folder, _, _ in os.walk(os.path.join(project.common_dir, "refs", name))]
    stamps = [os.stat(place).st_mtime_ns for place in places if os.path.isdir(place)]
    refs: dict[str, str] | None = load_cache(project.cache("refs"), stamps) if trust_times else None
    if refs is None:
        lines = git(project, "for-each-ref", "--format=%(refname) %(objectname)", *WATCHED_REFS).splitlines()
        refs = {}
        for line in lines:
            name, _, target = line.partition(" ")
            refs[name] = target
        if scan.settled(max(stamps)):
            save_cache(project.cache("refs"), stamps, refs)
    return {**refs, "HEAD": read_text(os.path.join(project.git_dir, "HEAD")).strip()}
