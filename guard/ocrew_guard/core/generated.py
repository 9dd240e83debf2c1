"""What installers and builds put into a worktree. It is nobody's work, and can be most of the tree."""

from __future__ import annotations

import os

INSTALLED = frozenset({".git", "node_modules", "__pycache__", ".next", ".tox", ".nox", "site-packages"})
MARKS = frozenset({"pyvenv.cfg", "CACHEDIR.TAG"})
# People give these names to their own folders too, so they count only where git ignores them.
BUILT = frozenset(
    {
        *("dist", "build", "_build", ".build", "target", "bin", "obj", "vendor", "deps", "Pods", "_site"),
        *("coverage", "htmlcov", ".nyc_output", "test-results", "playwright-report", "storybook-static"),
        *(".venv", "venv", ".eggs", ".hypothesis", ".cache", ".gradle", ".kotlin", ".dart_tool", ".yarn"),
        *(".nuxt", ".output", ".svelte-kit", ".astro", ".angular", ".docusaurus", ".turbo", ".parcel-cache"),
        *(".pnpm-store", "bower_components", ".stack-work", "dist-newstyle", ".zig-cache", "zig-out"),
    }
)
BUILT_ENDINGS = (
    *(".egg-info", ".pyc", ".o", ".so", ".class", ".tsbuildinfo"),
    *(".log", ".coverage", "coverage.xml", ".eslintcache", ".DS_Store"),
)


def is_installed(name: str) -> bool:
    return name in INSTALLED


def is_marked(folder: str) -> bool:
    """Whether a tool has marked the folder as a virtual environment or a cache."""
    return any(os.path.lexists(f"{folder}/{mark}") for mark in MARKS)


def is_built(name: str) -> bool:
    """For a file or folder that git ignores."""
    return name in BUILT or name.endswith(BUILT_ENDINGS)
