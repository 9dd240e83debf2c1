"""The home folder that commands get in place of the person's.

Tools put their caches there, so they need no setting, and nothing that the person owns or later runs can
change. Symlinks in it lead to the person's toolchains and their settings, which are read-only.
"""

from __future__ import annotations

import contextlib
import glob
import os
from collections.abc import Iterable

from ocrew_guard.core.files import keep_current
from ocrew_guard.policy import mirrors
from ocrew_guard.policy.paths import covers
from ocrew_guard.policy.tool_folders import MOVABLE, locate_all
from ocrew_guard.sandbox import toolchains

SETTINGS = (
    *mirrors.GIT_FILES,
    *("~/.config/git/ignore", "~/.config/git/attributes"),
    *("~/.gitignore", "~/.gitignore_global", "~/.rustup/settings.toml"),
)
# What the person has downloaded. Commands may read it, and on most Linux systems their caches begin with it.
DEPENDENCIES = (
    *("~/.cargo/registry", "~/.cargo/git", "~/go/pkg/mod", "~/.m2/repository", "~/.m2/wrapper"),
    *("~/.gradle/caches/modules-2", "~/.gradle/wrapper", "~/.gradle/jdks", "~/.nuget/packages"),
    *("~/.cache/node/corepack", "~/.cache/huggingface/hub"),
)
# These name places that are closed to commands. Without them, tools fall back on the home folder.
DROPPED_VARIABLES = (
    *("NPM_CONFIG_CACHE", "*_CACHE_DIR", "*_CACHE_FOLDER", "CCACHE_DIR", "SCCACHE_DIR", "CARGO_TARGET_DIR"),
    *("HF_HUB_CACHE", "PRE_COMMIT_HOME", "COREPACK_HOME", "WORKON_HOME", "GOTMPDIR", "XDG_RUNTIME_DIR"),
)
FOLDERS_OF_PROGRAMS = (".local/bin", "go/bin", ".cargo/bin", ".gems/bin", ".dotnet/tools")


def variables(home: str) -> dict[str, str]:
    found = {variable: home + usual.removeprefix("~") for usual, variable in MOVABLE}
    path = [*os.get_exec_path(), *(os.path.join(home, folder) for folder in FOLDERS_OF_PROGRAMS)]
    # Gems are installed beside Ruby itself unless this says otherwise. The last colon keeps Ruby's own.
    persons_gems = filter(None, (os.environ.get("GEM_HOME"), os.environ.get("GEM_PATH")))
    found.update(GEM_HOME=f"{home}/.gems", GEM_PATH=os.pathsep.join([f"{home}/.gems", *persons_gems, ""]))
    # A build server of .NET would keep the confinement of the command that started it, and serve other roles.
    found.update(MSBUILDDISABLENODEREUSE="1", UseSharedCompilation="false")
    return {**found, "HOME": home, "PATH": os.pathsep.join(path)}


def furnish(home: str, opened: Iterable[str]) -> None:
    """Link to the person's tools, and to the opened paths, so that `~/...` finds them as it does for them."""
    persons_home = os.path.realpath(os.path.expanduser("~"))
    targets = _persons_tools() | _by_usual_path(opened, persons_home)
    for usual, target in sorted(targets.items()):
        if usual.startswith("~") and os.path.exists(target):
            with contextlib.suppress(OSError):  # another command may be starting at the same moment
                _link(home, home + usual.removeprefix("~"), target)
    _add_user_packages(home, persons_home)


def _persons_tools() -> dict[str, str]:
    """Where each toolchain and settings file is, by its usual path."""
    usual_paths = [*toolchains.MANAGED, *SETTINGS, *mirrors.CONFIG_FILES, *mirrors.CONFIG_FOLDERS]
    for usual, folder in locate_all(toolchains.VERSIONS).items():
        with contextlib.suppress(OSError):
            usual_paths += [f"{usual}/{name}" for name in os.listdir(folder) if not name.startswith(".")]
    return locate_all(usual_paths)


def _by_usual_path(paths: Iterable[str], persons_home: str) -> dict[str, str]:
    """Those of the paths that can be spelt as `~/...`, by that spelling."""
    places = locate_all(usual for usual, _ in MOVABLE) | {"~": persons_home}
    found = {}
    for path in paths:
        if path == persons_home or not os.path.exists(path):
            continue
        for usual, place in places.items():
            if covers(place, path):
                found[usual + path.removeprefix(place)] = path
    return found


def is_inside(home: str, path: str) -> bool:
    """Agents can make symlinks in their home, and the guard must not follow one out of it to write."""
    return covers(home, os.path.realpath(path))


def _link(home: str, link: str, target: str) -> None:
    if (os.path.islink(link) and os.readlink(link) == target) or not is_inside(home, os.path.dirname(link)):
        return
    if os.path.lexists(link):
        os.rename(link, f"{link}.replaced-{os.urandom(4).hex()}")
    os.makedirs(os.path.dirname(link), exist_ok=True)
    os.symlink(target, link)


def _add_user_packages(home: str, persons_home: str) -> None:
    """Python finds what the person installed with `pip install --user`, and installs beside it."""
    for packages in glob.glob(glob.escape(persons_home) + "/.local/lib/python*/site-packages"):
        path = f"{home}{packages.removeprefix(persons_home)}/ocrew.pth"
        if is_inside(home, path):
            keep_current(path, f"import site; site.addsitedir({packages!a})\n")
