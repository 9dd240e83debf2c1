"""What a role may reach: the defaults, and what a person has opened."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ocrew_guard.core.files import read_text, real_paths
from ocrew_guard.core.project import Project
from ocrew_guard.core.settings import Needs
from ocrew_guard.policy import mirrors
from ocrew_guard.policy.paths import covers, expand, hidden_places
from ocrew_guard.policy.scan import Found
from ocrew_guard.policy.secrets import standins
from ocrew_guard.policy.tool_folders import locate_all
from ocrew_guard.sandbox import addresses, folders, home, opened_repositories, seatbelt, toolchains
from ocrew_guard.sandbox.confinement import Access, Confinement, Network, access_to
from ocrew_guard.tracking import tracker

SKILLS = (
    *("~/.config/opencode/skill", "~/.config/opencode/skills", "~/.opencode/skill", "~/.opencode/skills"),
    *("~/.claude/skills", "~/.agents/skills", "~/.cache/opencode/skills"),
)
# Where OpenCode puts output that is too long for a reply, plans, and the references that it clones.
OPENCODE_OUTPUT = tuple(
    f"~/.local/share/opencode/{name}" for name in ("tool-output", "shell", "plans", "repos")
)
# The folders that commands could write to in 0.1.0, which had no home folder for the crew.
OLD_DEFAULTS = {
    *("~/.cache", "~/.local/share/uv", "~/.local/share/virtualenvs", "~/.npm", "~/.local/share/pnpm"),
    *("~/.local/state/pnpm", "~/.yarn/berry", "~/.bun/install", "~/go", "~/.cargo/registry", "~/.cargo/git"),
    *("~/.m2/repository", "~/.gradle/caches"),
}
CREDENTIAL_VARIABLES = ("SSH_AUTH_SOCK", "SSH_ASKPASS", "GIT_ASKPASS", "DBUS_SESSION_BUS_ADDRESS", "BASH_ENV")


class Opened(NamedTuple):
    """The paths that a person has opened to a role."""

    readable: list[str]
    writable: list[str]


def confinement(
    project: Project, role: str, found: Found, read_only: Sequence[str] = (), hidden: Sequence[str] = ()
) -> Confinement:
    """For a command of this role. `read_only` and `hidden` add paths, counted from the project's root."""
    needs = project.settings.needs_of(role)
    around = around_the_worktree(project, role)
    secrets = standins.for_role(project, role, found.secret)
    read_only = [*found.protected, *read_only, *secrets.open_files, *tracker.read_only(project, role)]
    closed = (*around.hidden, project.saves_dir, *map(project.absolute, (*hidden, *secrets.hidden_files)))
    closed_here = real_paths(path for path in closed if covers(project.top, path))
    blanked = {project.absolute(path): copy for path, copy in secrets.blanked_files.items()}
    return around._replace(
        readable=(*around.readable, *_visible(project, read_only, closed)),
        hidden=closed,
        replaced={path: blanked[path] for path in _not_in(closed_here, blanked)},
        variables=secrets.blanked_variables,
        dropped=(*project.settings.secrets.env, *CREDENTIAL_VARIABLES, *secrets.dropped_variables),
        kept=needs.env,
    )


def opened(project: Project, role: str) -> Opened:
    needs = project.settings.needs_of(role)
    writable = (*_without_old_defaults(project.settings.sandbox.writable), *needs.writable)
    return Opened(_places(project, needs.files), _places(project, writable))


def _without_old_defaults(writable: Sequence[str]) -> Sequence[str]:
    """To add to 0.1.0's list, a person had to copy it into their own settings, which no sync changes."""
    if "~/.cache" in writable and len(OLD_DEFAULTS.intersection(writable)) > 1:
        return [path for path in writable if path not in OLD_DEFAULTS]
    return writable


def skills() -> list[str]:
    return list(locate_all(SKILLS).values())


def _places(project: Project, paths: Iterable[str]) -> list[str]:
    """Paths from the settings: where each really is, and as it is spelt, since commands will spell it so."""
    places = []
    for path in paths:
        places += [project.absolute(os.path.expanduser(path)), *expand(project, path)]
    return list(dict.fromkeys(places))


def around_the_worktree(project: Project, role: str) -> Confinement:
    """All of a role's confinement that does not depend on the files in the worktree."""
    crew = folders.of(project)
    persons = opened(project, role)
    logins = hidden_places(project)
    needs = project.settings.needs_of(role)
    configured = mirrors.configured()
    tools = _not_in(logins, _tools(project, configured))

    hidden = [*logins, *toolchains.SYSTEM_SECRETS, *project.worktrees().values(), os.path.expanduser("~")]
    hidden += map(os.path.dirname, crew)  # other crews' folders
    hidden += [path for path in toolchains.repositories_in_the_system(project.top) if path not in tools]
    hidden += opened_repositories.secret_files(project, (*persons.readable, *persons.writable))
    never_hidden = {project.top, *persons.readable, *persons.writable}

    # Listing a path inside one of these as readable would take away the right to write to it.
    already_open = (project.top, crew.home, *persons.writable)
    readable = _not_in(already_open, [*toolchains.system(), *tools, *persons.readable])
    around = Confinement(
        role,
        crew.scratch,
        writable=(*_shared_temporary_folders(project), crew.home, crew.scratch, *persons.writable),
        readable=(*readable, *_git_folders(project)),
        hidden=tuple(path for path in hidden if path not in never_hidden),
        sockets=_sockets(project, needs),
        network=_network(project, needs, configured.hosts),
    )
    if role in project.settings.read_only:
        return around._replace(disposable=(project.top,))
    return around._replace(writable=(*around.writable, project.top))


def _tools(project: Project, configured: mirrors.Configured) -> list[str]:
    """What commands need to work: toolchains, package managers' settings, and OpenCode's skills."""
    paths = [*toolchains.installed(project.top), *toolchains.of_virtual_environments(project.root)]
    paths += [*configured.files, *configured.paths]
    paths += locate_all((*home.SETTINGS, *home.DEPENDENCIES, *OPENCODE_OUTPUT)).values()
    for folder in skills():
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            paths += [folder, *(entry.path for entry in entries if entry.is_symlink())]
    existing = [os.path.normpath(path) for path in dict.fromkeys(paths) if os.path.exists(path)]
    too_wide = _too_wide_to_open(project)
    return [path for path, real in zip(existing, real_paths(existing)) if real not in too_wide]


def _too_wide_to_open(project: Project) -> set[str]:
    """A tool's setting may name one of these folders, but to open it would show the person's other files."""
    persons_home = os.path.realpath(os.path.expanduser("~"))
    too_wide = {"/"}
    for folder in (project.top, f"{persons_home}/.local/share", f"{persons_home}/.config", "/tmp", "/run"):
        while folder not in too_wide:
            too_wide.add(folder)
            folder = os.path.dirname(folder)
    return too_wide


def _git_folders(project: Project) -> list[str]:
    objects = os.path.join(project.common_dir, "objects")
    borrowed = read_text(os.path.join(objects, "info", "alternates")).splitlines()
    own = [project.common_dir, os.path.join(project.top, ".git")]
    return own + [os.path.normpath(os.path.join(objects, line)) for line in borrowed if line]


def _shared_temporary_folders(project: Project) -> list[str]:
    """Only bubblewrap can give commands a /tmp of their own."""
    if seatbelt.is_this_system():
        return seatbelt.temporary_folders()
    if project.settings.sandbox.mode == "off":
        return ["/tmp", tempfile.gettempdir()]
    return []


def _visible(project: Project, paths: Iterable[str], hidden: Sequence[str]) -> list[str]:
    """Those of the paths that are open already. Making one read-only must not reveal it."""
    places = dict.fromkeys(hidden, Access.HIDE) | {project.top: Access.READ}
    real = real_paths(map(project.absolute, paths))
    return [path for path in real if access_to(places, path) is Access.READ]


def _not_in(outer: Sequence[str], paths: Iterable[str]) -> list[str]:
    """The absolute paths that lie in none of the outer ones."""
    prefixes = tuple(folder.rstrip("/") + "/" for folder in outer)
    return [path for path in paths if not f"{path}/".startswith(prefixes)]


def _sockets(project: Project, needs: Needs) -> tuple[str, ...]:
    sockets = _places(project, needs.sockets)
    if "SSH_AUTH_SOCK" in needs.env and os.environ.get("SSH_AUTH_SOCK"):
        sockets.append(os.environ["SSH_AUTH_SOCK"])
    return tuple(sockets)


def _network(project: Project, needs: Needs, mirror_hosts: tuple[str, ...]) -> Network:
    hosts, ports = list(needs.hosts), list(needs.ports)
    for text in (*mirror_hosts, *needs.hosts):
        with contextlib.suppress(ValueError):
            target = addresses.parse(text)
            if addresses.is_localhost(target.host) and target.port:
                ports.append(target.port)
            elif text in mirror_hosts and target.host.startswith("127."):
                hosts.append(text)  # Java and Go use no proxy for any loopback address
    return Network(project.settings.sandbox.public_hosts, mirror_hosts, tuple(hosts), tuple(ports))
