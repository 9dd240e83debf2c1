"""The system and the person's toolchains, wherever they are installed. Commands may read and run these."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import sys
from collections.abc import Iterator
from functools import lru_cache

from ocrew_guard.core.files import change_time, read_text
from ocrew_guard.policy.paths import covers
from ocrew_guard.policy.tool_folders import locate_all

# /run and the rest of /var are left out: daemons keep their sockets and their data there.
SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys"),
    *("/nix/store", "/gnu/store", "/run/current-system", "/run/opengl-driver", "/snap"),
    *("/var/lib/dpkg", "/var/lib/ca-certificates", "/var/lib/gems", "/var/lib/texmf"),
    "/var/cache/fontconfig",
)
SYSTEM_ON_MACOS = ("/System", "/Library", "/Applications", "/private/var/db", "/private/var/select")
# Open to a person who works as root.
SYSTEM_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssl/private")
# The parts of the system in which people also keep repositories.
FOLDERS_OF_SOURCE = ("/opt", "/usr/src", "/usr/local/src")
# Version managers and their settings. Their shims on PATH do not show where the rest is.
MANAGED = (
    *("~/.pyenv", "~/.nvm", "~/.rbenv", "~/.nodenv", "~/.goenv", "~/.jenv", "~/.rvm", "~/.sdkman"),
    *("~/.asdf", "~/.asdfrc", "~/.tool-versions", "~/.volta", "~/.fnm", "~/.local/share/fnm", "~/.jdks"),
    *("~/.local/share/mise", "~/.config/mise/config.toml", "~/.local/state/mise/trusted-configs"),
    *("~/.ghcup", "~/.opam", "~/.nix-profile"),
    *("~/.rubies", "~/.gem/ruby", "~/.local/share/gem/ruby"),
)
# Commands get a folder of their own in place of each of these, so that they can install further versions.
VERSIONS = ("~/.rustup/toolchains", "~/.local/share/uv/python", "~/.cache/ms-playwright", "~/sdk")
HOME_VARIABLES = (
    *("PYENV_ROOT", "NVM_DIR", "RBENV_ROOT", "SDKMAN_DIR", "ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR"),
    *("VOLTA_HOME", "FNM_DIR", "PNPM_HOME", "CONDA_PREFIX", "VIRTUAL_ENV", "GOROOT", "JAVA_HOME"),
    *("MAVEN_HOME", "M2_HOME", "GRADLE_HOME", "DOTNET_ROOT", "ANDROID_HOME", "CUDA_HOME", "GEM_HOME"),
)
SEARCH_PATH_VARIABLES = ("LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "PKG_CONFIG_PATH", "NODE_PATH")
MARKS_OF_AN_INSTALLATION = ("lib", "lib64", "libexec", "conda-meta", "pyvenv.cfg")
MARKS_OF_A_CLONED_TOOLCHAIN = ("Cellar", "versions")  # Homebrew, and managers like pyenv
# What is opened of a folder that holds more than an installation, as ~/.local does.
PARTS_OF_AN_INSTALLATION = ("bin", "lib", "lib64", "libexec", "include")
VIRTUAL_ENVIRONMENTS = (".venv", "venv", "env")


def system() -> list[str]:
    return [*SYSTEM, *SYSTEM_ON_MACOS] if sys.platform == "darwin" else list(SYSTEM)


def installed(top: str) -> list[str]:
    """The toolchains of a person who works in the worktree `top`. Some of the paths may not exist."""
    paths = list(locate_all((*MANAGED, *VERSIONS)).values())
    paths += [os.environ.get(name, "") for name in HOME_VARIABLES]
    for name in SEARCH_PATH_VARIABLES:
        paths += os.environ.get(name, "").split(os.pathsep)
    # An agent can put a symlink into a folder of the worktree, so those open nothing.
    folders = [os.path.normpath(folder) for folder in os.get_exec_path() if os.path.isabs(folder)]
    folders = [folder for folder in (*folders, os.path.dirname(sys.executable)) if not covers(top, folder)]
    if os.path.isabs(os.environ.get("VIRTUAL_ENV", "")) and not covers(top, os.environ["VIRTUAL_ENV"]):
        folders.append(os.path.join(os.environ["VIRTUAL_ENV"], "bin"))
    paths += _of_programs(os.path.expanduser("~"), tuple((folder, change_time(folder)) for folder in folders))
    return [path for path in (*paths, sys.base_prefix) if os.path.isabs(path)]


def of_virtual_environments(root: str) -> list[str]:
    """The Pythons from which a project's own environments were made, also those of its parts."""
    environments = [os.path.join(root, name) for name in VIRTUAL_ENVIRONMENTS]
    environments += [os.path.join(part, ".venv") for part in _folders_in(root)]
    return [path for environment in environments for path in _base_python(environment)]


@lru_cache(maxsize=1)
def _of_programs(home: str, stamps: tuple[tuple[str, int], ...]) -> list[str]:
    """The installations to which the folders on PATH, and the symlinks in them, belong."""
    paths, folders = [], set()
    for folder, _ in stamps:
        paths.append(folder)
        folders.add(os.path.realpath(folder))
        for link in _links_out_of(folder):
            paths += [os.path.normpath(os.path.join(folder, os.readlink(link))), os.path.realpath(link)]
            folders.add(os.path.dirname(paths[-1]))
    for folder in sorted(folders):
        paths += _installation(home, folder)
    always_open = tuple(f"{place}/" for place in system() if place not in FOLDERS_OF_SOURCE)
    return [path for path in dict.fromkeys(paths) if not path.startswith(always_open)]


def _links_out_of(folder: str) -> list[str]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return [entry.path for entry in entries if entry.is_symlink() and "/" in os.readlink(entry.path)]
    return []


def _installation(home: str, folder: str) -> list[str]:
    """What the programs in this folder need around them."""
    if "/node_modules/" in folder:
        return [folder[: folder.index("/node_modules/")] + "/node_modules"]
    prefix, name = os.path.split(folder)
    if name not in ("bin", "sbin", "condabin", "shims"):
        return []
    is_shared = covers(prefix, os.path.realpath(os.path.join(home, ".local")))
    if name == "shims" and not is_shared:
        return [prefix]
    if not _has_any(prefix, MARKS_OF_AN_INSTALLATION):
        return [folder]
    if is_shared or (_is_repository(prefix) and not _has_any(prefix, MARKS_OF_A_CLONED_TOOLCHAIN)):
        return [os.path.join(prefix, part) for part in PARTS_OF_AN_INSTALLATION]
    return [prefix, *_base_python(prefix)]


def _has_any(folder: str, names: tuple[str, ...]) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in names)


def _base_python(environment: str) -> list[str]:
    """An agent can write pyvenv.cfg, so what it names has to be a Python."""
    with contextlib.suppress(OSError):
        settings = read_text(os.path.join(environment, "pyvenv.cfg"), 10_000)
        for folder in re.findall(r"(?m)^home *= *(/.*?)\s*$", settings):
            for prefix in (os.path.dirname(folder), os.path.dirname(os.path.realpath(f"{folder}/python3"))):
                prefix = prefix.removesuffix("/bin")
                if glob.glob(glob.escape(prefix) + "/lib*/py*3*/os.py"):
                    return [folder, prefix]
    return []


def _is_repository(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git"))


def repositories_in_the_system(top: str) -> Iterator[str]:
    """Those that lie beside the worktree, or up to two levels deep where people keep source."""
    for folder in FOLDERS_OF_SOURCE:
        for child in _folders_in(folder):
            yield from [child] if _is_repository(child) else filter(_is_repository, _folders_in(child))
    if any(covers(place, top) for place in system()):
        yield from filter(_is_repository, _folders_in(os.path.dirname(top)))


def _folders_in(folder: str) -> list[str]:
    return _listed(folder, change_time(folder))


@lru_cache(maxsize=1000)
def _listed(folder: str, changed: int) -> list[str]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    return []
