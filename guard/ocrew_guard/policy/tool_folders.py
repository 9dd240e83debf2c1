"""Where the person's development tools keep their files."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cache

from ocrew_guard.policy.paths import covers

# A tool's usual folder, and the variable by which a person moves it. A folder precedes those around it.
MOVABLE = (
    ("~/.cargo", "CARGO_HOME"),
    ("~/.rustup", "RUSTUP_HOME"),
    ("~/go/pkg/mod", "GOMODCACHE"),
    ("~/go/bin", "GOBIN"),
    ("~/go", "GOPATH"),
    ("~/.gradle", "GRADLE_USER_HOME"),
    ("~/.nuget/packages", "NUGET_PACKAGES"),
    ("~/.npm", "npm_config_cache"),
    ("~/.cache/go-build", "GOCACHE"),
    ("~/.cache/pip", "PIP_CACHE_DIR"),
    ("~/.cache/uv", "UV_CACHE_DIR"),
    ("~/.cache/huggingface", "HF_HOME"),
    ("~/.cache/ms-playwright", "PLAYWRIGHT_BROWSERS_PATH"),
    ("~/.local/share/uv/python", "UV_PYTHON_INSTALL_DIR"),
    ("~/.local/share/uv/tools", "UV_TOOL_DIR"),
    ("~/.cache", "XDG_CACHE_HOME"),
    ("~/.config", "XDG_CONFIG_HOME"),
    ("~/.local/share", "XDG_DATA_HOME"),
    ("~/.local/state", "XDG_STATE_HOME"),
)


def locate(usual: str) -> str:
    """Where this person has what is usually at `usual`, a path that may begin with `~`."""
    return locate_all([usual])[usual]


def locate_all(usual_paths: Iterable[str]) -> dict[str, str]:
    moves = []
    for folder, variable in MOVABLE:
        moved = os.environ.get(variable, "").partition(os.pathsep)[0]
        if os.path.isabs(moved):
            moves.append((folder, moved))
    rules = (*moves, ("~", os.path.expanduser("~")))
    return {usual: _moved(usual, rules) for usual in usual_paths}


@cache
def _moved(usual: str, moves: tuple[tuple[str, str], ...]) -> str:
    for folder, moved in moves:
        if covers(folder, usual):
            return os.path.normpath(moved + usual.removeprefix(folder))
    return usual
