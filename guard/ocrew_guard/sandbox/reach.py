"""What a role may reach: the defaults, and what a person has opened."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence

from ocrew_guard.core.files import read_text
from ocrew_guard.core.project import Project
from ocrew_guard.core.settings import Needs
from ocrew_guard.policy import mirrors
from ocrew_guard.policy.paths import covers, expand, hidden_places, is_personal_config, named_secret
from ocrew_guard.policy.scan import Found
from ocrew_guard.policy.secrets import standins
from ocrew_guard.policy.tool_folders import locate, locate_all
from ocrew_guard.sandbox import addresses, folders, home, seatbelt, toolchains
from ocrew_guard.sandbox.bubblewrap import scratch_path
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
OLD_DEFAULTS = {
    *("~/.cache", "~/.local/share/uv", "~/.local/share/virtualenvs", "~/.npm", "~/.local/share/pnpm"),
    *("~/.local/state/pnpm", "~/.yarn/berry", "~/.bun/install", "~/go", "~/.cargo/registry", "~/.cargo/git"),
    *("~/.m2/repository", "~/.gradle/caches"),
}
CREDENTIAL_VARIABLES = ("SSH_AUTH_SOCK", "SSH_ASKPASS", "GIT_ASKPASS", "DBUS_SESSION_BUS_ADDRESS", "BASH_ENV")


def confinement(
    project: Project, role: str, found: Found, read_only: Sequence[str] = (), hidden: Sequence[str] = ()
) -> Confinement:
    """For a command of this role. `read_only` and `hidden` add paths, counted from the project's root."""
    needs = project.settings.needs_of(role)
    around = _around_the_worktree(project, role)
    secrets = standins.for_role(project, role, found.secret)
    read_only = [*found.protected, *read_only, *secrets.open_files, *tracker.read_only(project, role)]
    closed = (*around.hidden, project.saves_dir, *map(project.absolute, (*hidden, *secrets.hidden_files)))
    closed_here = [project.relative(path) for path in closed if covers(project.top, path)]
    blanked = _not_in(closed_here, secrets.blanked_files)
    return around._replace(
        readable=(*around.readable, *_already_open(project, read_only, closed)),
        hidden=closed,
        replaced={project.absolute(path): secrets.blanked_files[path] for path in blanked},
        network=_network(project, needs),
        variables=secrets.blanked_variables,
        dropped=(*project.settings.secrets.env, *CREDENTIAL_VARIABLES, *secrets.dropped_variables),
        kept=needs.env,
    )


def may_read(project: Project, role: str, path: str) -> bool:
    """Whether the read and search tools may have an absolute path outside the worktree, and all below it."""
    around = _around_the_worktree(project, role)
    # These are open even before they exist, so that a wrong guess reads as a missing file.
    around = around._replace(readable=(*around.readable, *locate_all(home.DEPENDENCIES).values()))
    # Package managers need their logins, and agents do not.
    places = around._replace(hidden=(*around.hidden, *mirrors.configured().files)).places()
    real = os.path.realpath(path)
    if access_to(places, real) is Access.HIDE or covers(real, project.top):
        return False
    closed = (place for place, access in places.items() if access is Access.HIDE)
    return not any(covers(real, place) and os.path.exists(place) for place in closed)


def may_write(project: Project, role: str, path: str) -> bool:
    """Whether the edit tools may change an absolute path outside the worktree. Caches are for commands."""
    around = _around_the_worktree(project, role)
    places = around._replace(readable=(*around.readable, folders.of(project).home)).places()
    return access_to(places, os.path.realpath(path)) is Access.WRITE


def outside_path(project: Project, path: str) -> str:
    """Where the tools, which run outside the sandbox, find the file that a command knows by this path."""
    if covers(project.top, path) or project.settings.sandbox.mode == "off":
        return path
    crew = folders.of(project)
    for usual in home.DEPENDENCIES:
        cache = crew.home + usual[1:]
        if covers(cache, path) and not os.path.lexists(path):
            return locate(usual) + path.removeprefix(cache)
    if seatbelt.is_this_system() or any(covers(folder, path) for folder in crew):
        return path
    if is_personal_config(project, path):  # in a home folder under /tmp, it is still the person's
        return path
    in_scratch = scratch_path(crew.scratch, path)
    if os.path.lexists(path) and (not os.path.lexists(in_scratch) or _is_mounted(project, path)):
        return path
    return in_scratch


def opened(project: Project, role: str) -> tuple[list[str], list[str]]:
    """The paths that a person has opened to this role for reading, and those for writing."""
    needs = project.settings.needs_of(role)
    readable = [place for path in needs.files for place in _places(project, path)]
    names = (*_without_old_defaults(project.settings.sandbox.writable), *needs.writable)
    return readable, [place for path in names for place in _places(project, path)]


def _without_old_defaults(writable: Sequence[str]) -> Sequence[str]:
    """To add to 0.1.0's list, a person had to copy it into their own settings, which no sync changes."""
    if "~/.cache" in writable and len(OLD_DEFAULTS.intersection(writable)) > 1:
        return [path for path in writable if path not in OLD_DEFAULTS]
    return writable


def skills() -> list[str]:
    return list(locate_all(SKILLS).values())


def _places(project: Project, path: str) -> list[str]:
    """As the person spelt it too, because commands will spell it so."""
    return list(dict.fromkeys([project.absolute(os.path.expanduser(path)), *expand(project, path)]))


def _is_mounted(project: Project, path: str) -> bool:
    """What is mounted under a command's /tmp leaves an empty stand-in in scratch space."""
    roles = ("", *project.settings.needs)
    places = (_around_the_worktree(project, role).places() for role in roles)
    return any(access_to(of_role, os.path.realpath(path)) is not Access.HIDE for of_role in places)


def _around_the_worktree(project: Project, role: str) -> Confinement:
    crew = folders.of(project)
    readable, writable = opened(project, role)
    worktree = (project.top,)
    is_read_only = role in project.settings.read_only
    shared = _shared_temporary_folders(project)
    # A path inside one of these already has its access, and must not lose the right to be written.
    settled = (*worktree, crew.home, *writable)
    logins = hidden_places(project)
    tools = _not_in(logins, _tools(project))
    hidden = [*logins, *toolchains.SYSTEM_SECRETS, *project.worktrees().values()]
    hidden += [os.path.expanduser("~"), os.path.dirname(crew.lasting), os.path.dirname(crew.temporary)]
    hidden += [path for path in toolchains.repositories_in_the_system(project.top) if path not in tools]
    hidden += _secrets_of_repositories(project, (*readable, *writable))
    visible = [*toolchains.system(), *tools, *readable]
    return Confinement(
        role,
        crew.scratch,
        writable=(*shared, crew.home, crew.scratch, *writable, *(() if is_read_only else worktree)),
        disposable=worktree if is_read_only else (),
        readable=(*_not_in(settled, visible), *_git_folders(project)),
        hidden=tuple(path for path in hidden if path not in (*worktree, *readable, *writable)),
        sockets=_sockets(project, project.settings.needs_of(role)),
    )


def _tools(project: Project) -> list[str]:
    """What commands need to work. Settings that name a folder around the person's files open nothing."""
    configured = mirrors.configured()
    paths = [*toolchains.installed(project.top), *toolchains.of_virtual_environments(project.root)]
    paths += [*configured.files, *configured.paths]
    paths += locate_all((*home.SETTINGS, *home.DEPENDENCIES, *OPENCODE_OUTPUT)).values()
    for folder in skills():
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            paths += [folder, *(entry.path for entry in entries if entry.is_symlink())]
    persons_home = os.path.realpath(os.path.expanduser("~"))
    private = (project.top, f"{persons_home}/.local/share", f"{persons_home}/.config", "/tmp", "/run")
    too_wide = {"/", *(folder for path in private for folder in _with_folders_above(path))}
    existing = (os.path.normpath(path) for path in dict.fromkeys(paths) if os.path.exists(path))
    return [path for path in existing if os.path.realpath(path) not in too_wide]


def _with_folders_above(path: str) -> Iterator[str]:
    while path != "/":
        yield path
        path = os.path.dirname(path)


def _secrets_of_repositories(project: Project, opened_paths: Iterable[str]) -> Iterator[str]:
    """Whoever opens another repository means its code, and not the .env at its top."""
    for folder in opened_paths:
        if folder != project.top and os.path.exists(os.path.join(folder, ".git")):
            for name in os.listdir(folder):
                if named_secret(project, name) and os.path.isfile(os.path.join(folder, name)):
                    yield os.path.join(folder, name)


def _git_folders(project: Project) -> list[str]:
    objects = os.path.join(project.common_dir, "objects")
    borrowed = read_text(os.path.join(objects, "info", "alternates")).splitlines()
    own = [project.common_dir, os.path.join(project.top, ".git")]
    return own + [os.path.normpath(os.path.join(objects, line)) for line in borrowed if line]


def _shared_temporary_folders(project: Project) -> list[str]:
    """Only bubblewrap can give commands a /tmp of their own."""
    if seatbelt.is_this_system():
        return seatbelt.temporary_folders()
    return ["/tmp", tempfile.gettempdir()] if project.settings.sandbox.mode == "off" else []


def _already_open(project: Project, paths: Iterable[str], hidden: Sequence[str]) -> list[str]:
    """Making a path read-only must not open one that lies in a hidden folder or leads out."""
    places = dict.fromkeys(hidden, Access.HIDE) | {project.top: Access.READ}
    real = (os.path.realpath(project.absolute(path)) for path in paths)
    return [path for path in real if access_to(places, path) is Access.READ]


def _not_in(outer: Sequence[str], paths: Iterable[str]) -> list[str]:
    return [path for path in paths if not any(covers(folder, path) for folder in outer)]


def _sockets(project: Project, needs: Needs) -> tuple[str, ...]:
    sockets = [place for path in needs.sockets for place in _places(project, path)]
    if "SSH_AUTH_SOCK" in needs.env and os.environ.get("SSH_AUTH_SOCK"):
        sockets.append(os.environ["SSH_AUTH_SOCK"])
    return tuple(sockets)


def _network(project: Project, needs: Needs) -> Network:
    configured = mirrors.configured().hosts
    hosts, ports = list(needs.hosts), list(needs.ports)
    for text in (*configured, *needs.hosts):
        with contextlib.suppress(ValueError):
            target = addresses.parse(text)
            if addresses.is_localhost(target.host) and target.port:
                ports.append(target.port)
            elif text in configured and target.host.startswith("127."):
                hosts.append(text)  # Java and Go use no proxy for any loopback address
    return Network(project.settings.sandbox.public_hosts, configured, tuple(hosts), tuple(ports))
