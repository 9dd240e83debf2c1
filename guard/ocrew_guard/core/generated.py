"""What installers and builds put into a worktree. It is nobody's work, and can be most of the tree."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable
from functools import cache

# An untracked folder with one of these names or marks is installed, whether or not git ignores it.
INSTALLED_PACKAGES = frozenset(
    ("node_modules", "bower_components", ".pnpm-store", ".venv", "site-packages", ".tox", ".nox", ".pixi")
)
INSTALLED = frozenset((*INSTALLED_PACKAGES, ".git", "__pycache__", ".next"))
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
MARKS = frozenset((*ENVIRONMENT_MARKS, "CACHEDIR.TAG"))

# The rest count only where git ignores them, since some projects commit them.
BUILT_PACKAGES = frozenset(("vendor", "Pods", ".yarn"))
BUILT = frozenset(
    {
        *(".build", "Pods", "_site", "htmlcov", ".nyc_output", "test-results", "playwright-report"),
        *("storybook-static", ".eggs", ".hypothesis", ".cache", ".gradle", ".kotlin", ".dart_tool", ".yarn"),
        *(".nuxt", ".output", ".svelte-kit", ".astro", ".angular", ".docusaurus", ".turbo", ".parcel-cache"),
        *(".stack-work", "dist-newstyle", ".zig-cache", "zig-out"),
        *(".pytest_cache", ".mypy_cache", ".ruff_cache"),
    }
)
BUILT_ENDINGS = (
    *(".egg-info", ".pyc", ".o", ".so", ".class", ".tsbuildinfo"),
    *(".log", ".coverage", "coverage.xml", ".eslintcache", ".DS_Store"),
)
# People give these names to their own folders too. So one of the patterns must match, from inside the
# folder: the build file of a tool that makes it, or something that only such a tool leaves there.
EVIDENCE = {
    "target": ("../Cargo.toml", "../pom.xml", "../build.sbt", "../project.clj", "../dbt_project.yml"),
    "build": (
        *("../build.gradle*", "../settings.gradle*", "../pubspec.yaml", "../binding.gyp"),
        *("../svelte.config.*", "../docusaurus.config.*", "../react-router.config.*", "asset-manifest.json"),
        *("CMakeCache.txt", "*/CMakeCache.txt", "build.ninja", "bdist.*", "doctrees", "*.o", "*.js.map"),
    ),
    "dist": ("../package.json", "../.goreleaser.y*ml", "../*.cabal", "*.whl", "*.js.map"),
    "out": ("_next", "*.js.map"),
    "_build": ("../mix.exs", "../rebar.config", "../dune-project", "../conf.py", "doctrees"),
    "bin": ("../*.??proj", "../.classpath"),
    "obj": ("../*.??proj", "*.o"),
    "vendor": ("modules.txt", "autoload.php", "bundle", "*/.cargo-checksum.json", "*.dist-info"),
    "deps": ("../mix.exs",),
    "coverage": ("lcov*", "coverage-*.json", "clover.xml", "cobertura*.xml", ".resultset.json"),
}


def is_installed(name: str) -> bool:
    return name in INSTALLED


def is_marked(folder: str) -> bool:
    """Whether a tool has marked the folder as a virtual environment or a cache."""
    return any(os.path.lexists(f"{folder}/{mark}") for mark in MARKS)


def installed_under(root: str) -> Callable[[str], str]:
    """A function that gives the outermost installed folder in a path from this root, or nothing."""

    @cache
    def installed_part(path: str) -> str:
        parent, _, name = path.rpartition("/")
        if parent and installed_part(parent):
            return installed_part(parent)
        return path if is_installed(name) or (name != ".." and is_marked(f"{root}/{path}")) else ""

    return installed_part


def has_build_name(name: str) -> bool:
    """Judged by the name alone, so use it only where a wrong answer loses nothing."""
    return name in BUILT or name in EVIDENCE or name.endswith(BUILT_ENDINGS)


def is_built(full: str) -> bool:
    """Whether a tool makes this ignored file or folder again."""
    name = os.path.basename(full)
    if name in EVIDENCE:
        return is_marked(full) or any(glob.glob(f"{glob.escape(full)}/{sign}") for sign in EVIDENCE[name])
    return has_build_name(name)


def is_build_output(folder: str) -> bool:
    """Whether a build fills this ignored folder, and not a package manager or a cache."""
    name = os.path.basename(folder)
    return name in EVIDENCE and name not in ("vendor", "deps") and is_built(folder)


def is_remade(full: str) -> bool:
    """Whether this ignored file or folder is installed or built."""
    return is_installed(os.path.basename(full)) or is_marked(full) or is_built(full)


def holds_packages(folder: str) -> bool:
    name = os.path.basename(folder)
    if name in INSTALLED_PACKAGES or (name in BUILT_PACKAGES and is_built(folder)):
        return True
    return any(os.path.exists(f"{folder}/{mark}") for mark in ENVIRONMENT_MARKS)
