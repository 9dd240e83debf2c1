"""Following each call that can change files, from its beginning to its end."""

from __future__ import annotations

import contextlib
import os
import shlex
from collections.abc import Collection, Iterator, Sequence

from ocrew_guard.core import generated, git, processes
from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.policy import changes
from ocrew_guard.policy.paths import covers, expand, outermost, overlap, within
from ocrew_guard.rules.rulebook import Rulebook
from ocrew_guard.tracking import losses, memory, saves
from ocrew_guard.tracking.calls import Findings, OpenCall
from ocrew_guard.tracking.intent import Intent
from ocrew_guard.tracking.looking import look
from ocrew_guard.tracking.memory import Memory

# Each costs a mount in every command's sandbox.
MOST_READ_ONLY_PATHS = 200


def new_call(actor: Actor, intent: Intent, rulebook: Rulebook | None = None) -> OpenCall:
    call = OpenCall(os.urandom(6).hex(), actor.role, actor.session, processes.identify(actor.pid), intent)
    if rulebook:
        call.opencode_major = rulebook.line
        call.edit_rules = rulebook.of(actor.role).for_tool("edit")
    return call


def survey(project: Project, actor: Actor) -> None:
    """At a prompt. A person's own prompt gets a look at everything, and old saves are pruned."""
    with memory.held(project) as remembered:
        # Background processes ended with their OpenCode, so what has changed since is the person's.
        remembered.calls = [
            call for call in remembered.calls if not call.ended or processes.alive(call.process)
        ]
        _look(project, remembered, thorough=not actor.parent)


@contextlib.contextmanager
def following_leftovers(project: Project, actor: Actor, running: bool) -> Iterator[None]:
    """Around a look between two runs. `running` says whether commands have left processes behind.

    Those are suspects for as long as they run, and for one look more.
    """
    yield
    if not (running or memory.load(project).calls):
        return
    with memory.held(project) as remembered:
        lingering = [call for call in remembered.calls if call.ended and call.process.pid == actor.pid]
        if not running:
            remembered.calls = [call for call in remembered.calls if call not in lingering]
        elif not lingering:  # a program went to the background by itself
            unknown = new_call(actor, Intent(opaque=True, lingers=True))
            unknown.sandboxed = unknown.ended = True
            remembered.calls.append(unknown)


def begin(project: Project, call: OpenCall) -> None:
    """Save the person's work. From now on the call is under way."""
    with memory.held(project) as remembered:
        _look(project, remembered, call.edited)
        unsaved = _read_only(project, remembered, call.role)
        named = [] if call.sandboxed else [*call.intent.written, *call.intent.removed]
        touched = [path for path in unsaved if any(overlap(path, other) for other in named)]
        if not touched:
            remembered.calls.append(call)
    if touched:
        raise Refusal(unsaved_notice(touched))


@contextlib.contextmanager
def dropped_on_error(project: Project, call: OpenCall) -> Iterator[None]:
    """A call that is refused after it began never reports its end."""
    try:
        yield
    except BaseException:
        with memory.held(project) as remembered:
            remembered.calls = [other for other in remembered.calls if other.id != call.id]
        raise


def end(project: Project, call_id: str, succeeded: bool = True) -> Findings:
    with memory.held(project) as remembered:
        call = next((call for call in remembered.calls if call.id == call_id), None)
        if call is None:
            return Findings()
        call.vague = call.is_edit and not succeeded
        only_reads = call.sandboxed and not (call.intent.opaque or call.intent.written)
        if not only_reads:
            _look(project, remembered, call.edited)
        if succeeded:
            remembered.written_builds.update(changes.digests(project, _in_builds(project, call)))
        findings, call.findings = call.findings, Findings()
        for other in remembered.calls:
            if other.ended and other.session == call.session:
                findings.absorb(other.findings)
                other.findings = Findings()
        _close(remembered, [call])
    return findings


@contextlib.contextmanager
def running(project: Project, actor: Actor, intent: Intent) -> Iterator[Findings]:
    """For work that the guard does itself. The findings are filled in when the block ends."""
    call, findings = new_call(actor, intent), Findings()
    begin(project, call)
    try:
        yield findings
    finally:
        findings.absorb(end(project, call.id))


def end_turn(project: Project, session: str) -> None:
    """A call that was interrupted never reports its end, and a background process may have written."""
    if any(call.session == session or call.ended for call in memory.load(project).calls):
        with memory.held(project) as remembered:
            left = [call for call in remembered.calls if call.session == session and not call.ended]
            look(project, remembered)
            _close(remembered, left)


def abandon(project: Project, requests: Collection[str]) -> None:
    """The guard failed during these calls, each given as `SESSION ID`.

    Left open, they would claim whatever the person saves next.
    """
    with memory.held(project) as remembered:
        left = [call for call in remembered.calls if f"{call.session} {call.request}" in requests]
        for call in left:
            call.vague = True
        look(project, remembered)
        _close(remembered, left)


def read_only(project: Project, role: str) -> list[str]:
    """The person's data of which there is no copy."""
    return _read_only(project, memory.load(project), role)


def ignored_by_crew(project: Project) -> list[str]:
    """The ignored or installed files that the crew changed last, by an edit or a command that names them."""
    written = memory.load(project).written_builds
    paths = [path for path, digest in written.items() if changes.digest(project, path) == digest]
    installed = list(filter(generated.installed_under(project.root), paths))
    if installed:
        installed = git.git(project, "ls-files", "-z", "--others", "--", *installed).split("\0")
    for path, seen in memory.load_files(project).items():
        if seen.kind == "data" and (seen.changer or not (seen.persons or seen.doubt)):
            paths.append(path)
    existing = git.nul_separated(path for path in paths if os.path.isfile(project.absolute(path)))
    env = {"GIT_LITERAL_PATHSPECS": "0"}
    ignored = git.git(project, "check-ignore", "-z", "--stdin", stdin=existing, env=env, check=False)
    return sorted({*ignored.split("\0"), *installed} - {""})


def persons_versions(project: Project, paths: Sequence[str]) -> dict[str, bytes]:
    """For those of these files that were the person's, the last version of theirs that was saved."""
    files = memory.load_files(project, paths)
    lost = {loss.path: loss.digest for loss in losses.load(project)}
    versions = {}
    for path in paths:
        seen = files.get(path)
        if seen and seen.persons and (digest := seen.precious or lost.get(path)):
            versions[path] = saves.read(project, digest)
    return versions


def _in_builds(project: Project, call: OpenCall) -> Iterator[str]:
    """The files that a call wrote by name where the guard does not look."""
    installed_part = generated.installed_under(project.root)
    for path in call.intent.written:
        # A command's own log is no source.
        names = path.split("/") if call.is_edit else path.split("/")[:-1]
        is_unwatched = installed_part(path) or any(map(generated.has_build_name, names))
        if is_unwatched and covers(".", path) and os.path.isfile(project.absolute(path)):
            yield path


def _look(project: Project, remembered: Memory, edited: Sequence[str] = (), thorough: bool = False) -> None:
    """The calls of an OpenCode that died count for this one look, as suspects only."""
    dead = [call for call in remembered.calls if not processes.alive(call.process)]
    for call in dead:
        call.vague = True
    look(project, remembered, edited, thorough)
    remembered.calls = [call for call in remembered.calls if call not in dead]


def _close(remembered: Memory, calls: list[OpenCall]) -> None:
    for call in calls:
        call.ended = True
        if call.intent.lingers:
            call.intent = Intent(opaque=True, lingers=True)
    lingering = {call.session: call for call in remembered.calls if call.ended and call.intent.lingers}
    remembered.calls = [call for call in remembered.calls if not call.ended] + list(lingering.values())


def _read_only(project: Project, remembered: Memory, role: str) -> list[str]:
    settings = project.settings
    names = (*settings.sandbox.writable, *settings.needs_of(role).writable)
    unsaved = [*remembered.unsaved_folders, *remembered.unsaved_files]
    opened = [place for name in names for place in expand(project, name)] if unsaved else []
    unsaved = outermost(path for path in unsaved if not within(opened, project.absolute(path)))
    while len(unsaved) > MOST_READ_ONLY_PATHS:
        deepest = max(path.count("/") for path in unsaved)
        unsaved = outermost(
            (os.path.dirname(path) or ".") if path.count("/") == deepest else path for path in unsaved
        )
    return unsaved


def unsaved_notice(paths: list[str]) -> str:
    return (
        f"{listed(paths)} is read-only: it is the person's, and has no saved copy (it is too large or holds "
        f"keys, or the disk is full). Work on a copy in /tmp, or ask them to run "
        f"`ocrew guard open path {shlex.quote(paths[0])} --write`."
    )
